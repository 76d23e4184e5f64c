"""JSON-RPC messages as plain dicts."""

from importlib.metadata import version
from typing import Any

import msgspec
from mcp_types import INVALID_REQUEST, PARSE_ERROR

Json = dict[str, Any]

MAX_MESSAGE_BYTES = 32 * 2**20
TOO_LARGE = f"it is over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB"
IMPLEMENTATION = {"name": "second-key", "version": version("second-key")}

encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder().decode


class Malformed(Exception):
    """The bytes are not one JSON-RPC message."""

    def __init__(self, code: int, why: str, message_id: object = None) -> None:
        super().__init__(why)
        self.response = response(message_id, failure(code, f"The message was refused: {why}."))


def decode(raw: bytes) -> Json:
    try:
        message = _decode(raw)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise Malformed(PARSE_ERROR, f"it is not readable JSON ({error})") from None
    if not isinstance(message, dict):
        raise Malformed(INVALID_REQUEST, "it must be one JSON object, and batches are not supported")
    message_id = message.get("id")
    valid_id = message_id if type(message_id) in (int, str) else None
    if message.get("jsonrpc") != "2.0":
        raise Malformed(INVALID_REQUEST, '"jsonrpc" must be "2.0"', valid_id)
    if "method" in message:
        if valid_id is None and "id" in message:
            raise Malformed(INVALID_REQUEST, '"id" must be a string or an integer')
        if not isinstance(message["method"], str):
            raise Malformed(INVALID_REQUEST, '"method" must be a string', valid_id)
        params = message.get("params")
        if params is not None and not isinstance(params, dict):
            raise Malformed(INVALID_REQUEST, '"params" must be an object', valid_id)
    elif valid_id != message_id or not isinstance(next(iter(reply_of(message).values())), dict):
        raise Malformed(INVALID_REQUEST, 'it needs a "method", or an id and an object as "result" or "error"', valid_id)
    return message


def reply_of(message: Json) -> Json:
    """The reply in a decoded response."""
    if (error := message.get("error")) is not None:
        return {"error": error}
    return {"result": message.get("result")}


def failure(code: int, text: str, data: object = None) -> Json:
    error: Json = {"code": code, "message": text}
    if data is not None:
        error["data"] = data
    return {"error": error}


def response(message_id: object, reply: Json) -> Json:
    return {"jsonrpc": "2.0", "id": message_id, **reply}


def notification(method: str, params: Json | None = None) -> Json:
    message: Json = {"jsonrpc": "2.0", "method": method}
    if params is not None:
        message["params"] = params
    return message


def object_at(value: Json, key: str) -> Json:
    """The object under a key of someone else's JSON; an empty one if anything else is there."""
    found = value.get(key)
    return found if isinstance(found, dict) else {}
