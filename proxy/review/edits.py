"""A reviewer's edit: applying the patch, and judging the result like any other call."""

from typing import Any, NamedTuple

import jsonpatch
import jsonpointer

from proxy.config import Config, ConfigError
from proxy.gate.call import Blocked, Call, Judgement, Parts
from proxy.gate.checks import check_digest, check_tool
from proxy.gate.judge import judge
from proxy.review.actions import Rejection
from proxy.text import json_pointer
from proxy.wire.messages import too_deep
from proxy.wire.peer import UpstreamError
from store import packets, payloads
from store.canonical import canonical
from store.database import Reader
from store.packets import Packet
from store.payloads import Payload

# `copy`, `move` and `test` would let a reviewer read a masked value.
_OPERATIONS = ("add", "replace", "remove")


class Edit(NamedTuple):
    call: Call
    call_key: str
    judgement: Judgement
    fields: list[str]  # JSON pointers to all that differs from what the agent asked for


async def prepare(parts: Parts, config: Config, packet: Packet, patch: list[dict[str, Any]]) -> Edit | Rejection | None:
    """None for a patch that changes nothing. This reads facts, and writes nothing to the packet."""
    payload = await payloads.of(parts.journal, packet.id)
    if check_digest(packet, payload, []):
        return Rejection(409, "digest_mismatch", "The stored call no longer matches its digest.")
    arguments = _patched(payload.arguments, patch)
    if isinstance(arguments, Rejection):
        return arguments
    key = packet.call_key_with(arguments)
    if key == packet.call_key:
        return None
    upstream_name, _, name = packet.tool.partition(".")
    plan = config.policy.plan(packet.agent, packet.tool)
    if plan is None or upstream_name not in config.upstream_names:
        return Rejection(409, "policy_changed", "The policy no longer has this tool.")
    try:
        upstream = parts.pool.upstream(packet.agent, upstream_name, packet.workspace)
        tool = await upstream.tool(name, fresh=True)
    except (UpstreamError, ConfigError) as error:
        return Rejection(503, "upstream_unavailable", f"An edit is checked against {upstream_name}, but: {error}")
    if tool is None or check_tool(packet, payload, upstream, tool):
        return Rejection(409, "tool_changed", "The tool has changed since this call was held.")
    call = Call(
        packet.agent, packet.run, packet.workspace, upstream, tool, arguments, packet.holder, packet.on_behalf_of
    )
    verdict = await judge(parts, config, plan, call)
    if isinstance(verdict, Blocked):
        return Rejection(422, verdict.reason, verdict.message)
    return Edit(call, key, verdict, _differences(await _asked_for(parts.journal, packet, payload), arguments, []))


async def _asked_for(reader: Reader, packet: Packet, payload: Payload) -> dict[str, Any]:
    """The agent's own arguments, from before every edit."""
    while payload.context.get("edited") and packet.earlier:
        packet = await packets.reread(reader, packet.earlier)
        payload = await payloads.of(reader, packet.id)
    return payload.arguments


def _patched(arguments: dict[str, Any], patch: list[dict[str, Any]]) -> dict[str, Any] | Rejection:
    edited: Any = arguments
    for number, step in enumerate(patch, 1):
        if step.get("op") not in _OPERATIONS:
            return Rejection(422, "invalid_patch", f"Step {number} of the patch must be add, replace or remove.")
        try:
            edited = jsonpatch.apply_patch(edited, [step])
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError, ValueError, RecursionError):
            # The library's message would quote the arguments, secrets and all.
            return Rejection(
                422, "invalid_patch", f"Step {number} of the patch does not fit: check its path and value."
            )
        if too_deep(edited):
            return Rejection(422, "invalid_patch", f"Step {number} of the patch nests the arguments too deeply.")
    return edited if isinstance(edited, dict) else Rejection(422, "invalid_patch", "The arguments must stay an object.")


def _differences(old: Any, new: Any, path: list[str]) -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            pointer
            for key in old | new
            for pointer in (
                _differences(old[key], new[key], [*path, key])
                if key in old and key in new
                else [json_pointer([*path, key])]
            )
        ]
    return [] if canonical(old) == canonical(new) else [json_pointer(path)]
