"""A tool's `summary` template, filled in with a call's arguments."""

import re
from typing import Any

import msgspec

from policy_rules.fields import PLACEHOLDER
from proxy.review.masking import Masker

_PLAIN = re.compile(r"[^\s,]+")  # so that a list of these reads in only one way
LONGEST_FIELD = 200
# Far enough past what is shown that a secret which starts there is seen whole.
SCANNED = 32_000


def summarise(template: str | None, tool: str, arguments: dict[str, Any]) -> str:
    """One masked line. A long value is cut here only: the card has the arguments whole."""
    if not template:
        return f"Call {tool}"
    # `name` and `key` can say that the `value` beside them is a secret.
    named = {field.partition(".")[0] for field in PLACEHOLDER.findall(template)} | {"name", "key"}
    needed = {key: value[:SCANNED] if isinstance(value, str) else value for key, value in arguments.items()}
    masked = Masker().value({key: needed[key] for key in named & needed.keys()}, "")
    return PLACEHOLDER.sub(lambda match: _field(masked, match[1]), template)


def _field(value: Any, field: str) -> str:
    for step in field.split("."):
        if isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        elif isinstance(value, dict) and step in value:
            value = value[step]
        else:
            return f"(no {field})"
    if isinstance(value, list) and value and all(isinstance(it, str) and _PLAIN.fullmatch(it) for it in value):
        value = ", ".join(value)
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    return text if len(text) <= LONGEST_FIELD else text[:LONGEST_FIELD] + "[...]"
