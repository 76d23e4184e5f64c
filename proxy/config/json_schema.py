"""The JSON Schema of the file, made from the models so that it cannot fall behind them."""

from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from policy_rules.fields import DURATION, one_or_many, seconds
from proxy.config.settings import Settings

# Where `Document` takes a number or a boolean as the text that was written.
_AS_WRITTEN = {
    *("policy_version", "tenant", "token_sha256", "on_behalf_of", "args", "env", "headers"),
    *("id", "when", "unless", "client_id", "client_secret", "input", "from", "to", "audience"),
}


class _AsWritten(GenerateJsonSchema):
    """Describes what a person may write, where the models describe what it becomes."""

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> JsonSchemaValue:
        function = schema["function"]["function"]
        if function is seconds:
            return {"type": ["string", "number"], "pattern": f"^{DURATION.pattern}$", "minimum": 0}
        found = super().function_before_schema(schema)
        return {"anyOf": [found["items"], found]} if function is one_or_many else found

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # an optional key is left out, not left blank

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        found = super().default_schema(schema)
        return {key: value for key, value in found.items() if (key, value) != ("default", None)}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def json_schema() -> dict[str, Any]:
    schema = Settings.model_json_schema(schema_generator=_AsWritten)
    for section in (schema, *schema["$defs"].values()):
        if section is not schema and section.get("type") == "object" and not section.get("required"):
            section["type"] = ["object", "null"]  # a name with nothing under it
        for name in _AS_WRITTEN & section.get("properties", {}).keys():
            field = section["properties"][name]
            value = field.get("items") or field.get("additionalProperties") or field
            if isinstance(value, dict) and value.get("type") == "string":
                value["type"] = ["string", "number", "boolean"]
    return {"$schema": _AsWritten.schema_dialect, **schema, "title": "Second Key configuration"}
