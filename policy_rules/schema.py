"""Checks a call's arguments against the tool's input schema, which is the upstream's text and so untrusted."""

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from policy_rules.errors import KeyPath, dotted
from policy_rules.shapes import Shape, fold

if TYPE_CHECKING:
    import jsonschema_rs

_BACKTRACK_LIMIT = 100_000


class ArgumentSchema:
    def __init__(self, schema: Any) -> None:
        self._schema = schema

    @property
    def defect(self) -> str | None:
        """Why the schema does not compile, if it does not."""
        return self._validator if isinstance(self._validator, str) else None

    @cached_property
    def shape(self) -> Shape:
        return Shape(self._schema, [self._schema])

    def problem(self, arguments: Any) -> str | None:
        """Why the arguments do not fit. It names the field and never quotes the value."""
        validator = self._validator
        if isinstance(validator, str):
            return f"The tool's input schema cannot be used: {validator}."
        try:
            if not validator.is_valid(arguments):
                error = next(validator.iter_errors(arguments))
                return f"{_place(error.instance_path)}: {_shorten(error.message, 300)}."
            return _case_clash(arguments, self.shape, ())
        except (ValueError, RecursionError):
            return "The arguments are nested too deeply, or hold text that is not valid Unicode."

    @cached_property
    def _validator(self) -> "jsonschema_rs.Validator | str":
        import jsonschema_rs  # slow to import, and most commands check no call

        if not isinstance(self._schema, dict | bool):
            return "it is not a JSON object"
        try:
            return jsonschema_rs.validator_for(
                self._schema,
                offline=True,
                validate_formats=False,
                mask="the value",
                pattern_options=jsonschema_rs.FancyRegexOptions(backtrack_limit=_BACKTRACK_LIMIT),
            )
        except (ValueError, jsonschema_rs.ReferencingError) as error:
            return _shorten(str(error).partition("\n")[0], 300)


def _case_clash(value: Any, shape: Shape, path: KeyPath) -> str | None:
    """Some servers match keys without regard to case, and would read `Amount` where the policy read `amount`."""
    if type(value) is dict:
        fields = shape.fields
        for key, item in value.items():
            if key in fields:
                inner = fields[key]
            elif declared := shape.folded.get(fold(key)):
                return f'{_place((*path, key))}: differs from "{_shorten(declared, 80)}" only by case; use that name.'
            else:
                inner = shape.others
            if inner and (clash := _case_clash(item, inner, (*path, key))):
                return clash
    elif type(value) is list and shape.items:
        for index, item in enumerate(value):
            if clash := _case_clash(item, shape.items, (*path, index)):
                return clash
    return None


def _place(path: Iterable[str | int]) -> str:
    return f'Argument "{_shorten(name, 120)}"' if (name := dotted(path)) else "Arguments"


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}..."
