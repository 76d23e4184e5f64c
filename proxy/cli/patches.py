"""An edit as a reviewer types it, turned into JSON Patch."""

from typing import Any

import msgspec

from proxy.text import json_pointer


def parse_patch(text: str) -> list[dict[str, Any]]:
    """Raises ValueError."""
    operations: list[dict[str, Any]] = _json(text, list[dict[str, Any]], "takes a JSON Patch")
    return operations


def parse_assignment(text: str) -> dict[str, Any]:
    """`FIELD=JSON`, or `/json/pointer=JSON`. Raises ValueError."""
    field, equals, written = text.partition("=")
    if not field or not equals:
        raise ValueError(f"takes FIELD=JSON, not {text}")
    value = _json(written, Any, f'takes JSON, so text needs quotes, as in {field}="text"')
    if field.startswith("/"):  # `add` would insert into a list
        return {"op": "replace", "path": field, "value": value}
    return {"op": "add", "path": json_pointer([field]), "value": value}


def _json(text: str, kind: Any, advice: str) -> Any:
    try:
        return msgspec.json.decode(text, type=kind)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"{advice}: {error}") from None


def parse_duration(text: str) -> float:
    from policy_rules.fields import DURATION, seconds

    if not DURATION.fullmatch(text):
        raise ValueError("needs a number and a unit, such as 90s, 15m or 2h")
    return seconds(text)
