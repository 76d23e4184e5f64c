"""The kinds of value that a configuration is made of."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
DURATION = re.compile(r"([0-9]+(?:\.[0-9]+)?) ?(ms|s|m|h|d)")
PLACEHOLDER = re.compile(r"\{([\w-]+(?:\.[\w-]+)*)\}")  # in a tool's summary
_YEAR = 365 * 86400

T = TypeVar("T")


class Section(BaseModel):
    # Building a validator for each model at import would slow every command's start.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _empty_when_bare(cls, value: Any) -> Any:
        """YAML reads `research:` with nothing under it as null."""
        return {} if value is None else value


def seconds(value: object) -> float:
    if isinstance(value, str) and (match := DURATION.fullmatch(value)):
        value = float(match[1]) * _UNITS[match[2]]
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _YEAR:
        raise ValueError("write a duration of at most 365d, such as 500ms, 30s, 30m, 24h or 7d")
    return float(value)


def _token_hash(value: str) -> str:
    if not re.fullmatch(r"[0-9a-fA-F]{64}", value):
        raise ValueError("write the token's SHA-256 as 64 hex digits, never the token; `second-key token` prints both")
    return value.lower()


def one_or_many(value: object) -> object:
    if isinstance(value, str) and "," in value:
        raise ValueError("put several values in brackets, as [a, b]")  # as one name it would silently match nothing
    return value if isinstance(value, list | tuple) else [value]


def _visible(value: str) -> str:
    if not value.isprintable() or value != value.strip():
        raise ValueError(f"{value!a} has an invisible character or a stray space; type it again")
    return value


Duration = Annotated[float, BeforeValidator(seconds, json_schema_input_type=str | float)]
TokenHash = Annotated[str, AfterValidator(_token_hash)]
Text = Annotated[str, Field(min_length=1)]
Key = Annotated[Text, AfterValidator(_visible)]
OneOrMany = Annotated[tuple[T, ...], BeforeValidator(one_or_many)]
