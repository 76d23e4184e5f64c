"""Reading an upstream's reply."""

from typing import Any

from policy_rules import Plan, Scope
from proxy.wire.messages import Json, object_at
from store.states import State

OWN_PREFIX = "second-key/"
_OUTCOMES = {"succeeded": State.EFFECT_SUCCEEDED, "failed": State.EFFECT_FAILED, "unknown": State.EFFECT_UNKNOWN}


def without_own_keys(reply: Json) -> Json:
    """The reply with nothing in it that could pass for the proxy's word."""
    meta = object_at(reply["result"], "_meta") if "result" in reply else object_at(reply["error"], "data")
    for key in list(meta):
        if key.lower().startswith(OWN_PREFIX):
            del meta[key]
    return reply


def value_of(result: Json) -> Any:
    """What conditions get as `result`: the structured content, else the text."""
    if result.get("structuredContent") is not None:
        return result["structuredContent"]
    content = result.get("content")
    blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
    texts = [block.get("text", object_at(block, "resource").get("text")) for block in blocks]
    return "\n".join(text for text in texts if isinstance(text, str))


def outcome_of(plan: Plan, scope: Scope, reply: Json) -> tuple[State, str]:
    """What a reply says of the call's effect, and the check that says so."""
    if "error" in reply:
        return State.EFFECT_FAILED, "upstream_error"
    result = reply["result"]
    if result.get("resultType", "complete") != "complete":
        return State.EFFECT_UNKNOWN, "input_required"
    outcome = "succeeded"
    if plan.entry.failed_when or plan.entry.unknown_when:
        outcome = plan.outcome(scope, value_of(result))
    if outcome != "unknown" and result.get("isError"):
        return State.EFFECT_FAILED, "upstream_error"
    return _OUTCOMES[outcome], "result" if outcome == "succeeded" else f"{outcome}_when"
