"""One tool of an upstream."""

from functools import cached_property

from policy_rules import ArgumentSchema
from proxy.config import UpstreamSpec
from proxy.wire import sdk
from proxy.wire.messages import Json
from store.canonical import sha256


class Tool:
    def __init__(self, upstream: str, definition: Json, *, accepted: bool = False) -> None:
        self.upstream = upstream
        self.name: str = definition["name"]
        self.key = f"{upstream}.{self.name}"
        self.definition = definition
        self.schema = ArgumentSchema(definition.get("inputSchema", {}))
        self.accepted = accepted  # once the gate has found this definition among the tool's pins

    @cached_property
    def digest(self) -> str:
        return sha256(self.definition)

    @cached_property
    def mirrored(self) -> dict[tuple[str, ...], str]:
        """The arguments that HTTP requests repeat in Mcp-Param-* headers."""
        schema = self.definition.get("inputSchema")
        return {} if sdk.inbound.find_invalid_x_mcp_header(schema) else sdk.inbound.x_mcp_header_map(schema)

    def headers(self, arguments: Json) -> dict[str, str] | None:
        return sdk.inbound.mcp_param_headers(self.mirrored, arguments) if self.mirrored else None


def fingerprint(definition: Json, spec: UpstreamSpec) -> str:
    """What a tool is and where it lives. `env` and `headers` are left out, so that rotating a secret voids nothing."""
    return sha256([definition, spec.url or [spec.command, spec.args, spec.cwd]])
