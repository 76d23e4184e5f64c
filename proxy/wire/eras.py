"""What differs between the eras in a reply, so that either era of client can use either era of upstream."""

from mcp_types import INVALID_PARAMS, SERVER_INFO_META_KEY

from proxy.wire.messages import Json, object_at

CACHEABLE = frozenset(
    ["server/discover", "tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read"]
)
RESOURCE_NOT_FOUND = -32002


def to_modern(method: str, reply: Json) -> Json:
    result = reply.get("result")
    if result is None:
        if method == "resources/read" and reply["error"].get("code") == RESOURCE_NOT_FOUND:
            reply["error"]["code"] = INVALID_PARAMS
    elif result.setdefault("resultType", "complete") == "complete" and method in CACHEABLE:
        result.setdefault("ttlMs", 0)
        result["cacheScope"] = "private"  # what one agent may see says nothing of what another may
    return reply


def to_handshake(reply: Json) -> Json:
    result = reply.get("result")
    if result is None:
        return reply
    if "resultType" in result:
        for key in ("resultType", "ttlMs", "cacheScope"):
            result.pop(key, None)
        if object_at(result, "_meta").pop(SERVER_INFO_META_KEY, None) and not result["_meta"]:
            del result["_meta"]
        # Only the modern era allows other JSON here, and older clients throw on it. The text has the same data.
        if not isinstance(result.get("structuredContent", {}), dict):
            del result["structuredContent"]
    return reply


def tool_for_handshake(definition: Json) -> Json:
    if "outputSchema" not in definition or object_at(definition, "outputSchema").get("type") == "object":
        return definition
    return {key: value for key, value in definition.items() if key != "outputSchema"}
