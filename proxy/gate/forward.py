"""What an upstream is sent for a client's request."""

from mcp_types import CLIENT_CAPABILITIES_META_KEY

from proxy.gate.results import OWN_PREFIX
from proxy.upstreams.upstream import Upstream
from proxy.wire.connection import Outbound
from proxy.wire.inbound import Request
from proxy.wire.messages import Json

_READ_BY_THE_GATE = ("name", "arguments", "uri", "_meta")


def ambiguous_key(params: Json) -> str | None:
    """A key that a server which ignores letter case would read in place of the one that the gate judged."""
    for key in params:
        if key not in _READ_BY_THE_GATE and key.casefold() in _READ_BY_THE_GATE:
            return key
    return None


class ClientCaller:
    """The client behind a relayed request."""

    __slots__ = ("client", "notify")

    def __init__(self, request: Request) -> None:
        self.client: object = request.session or request
        self.notify = request.notify

    async def ask(self, method: str, params: Json | None) -> Json:
        raise NotImplementedError


async def forward(request: Request, upstream: Upstream, params: Json, headers: dict[str, str] | None = None) -> Json:
    meta = {key: value for key, value in request.meta.items() if not key.startswith(OWN_PREFIX)}
    meta[CLIENT_CAPABILITIES_META_KEY] = {}
    params["_meta"] = meta
    params.pop("task", None)
    return await upstream.request(
        Outbound(request.method, params, ClientCaller(request), headers), upstream.spec.timeout
    )
