"""A tool's `idempotency_key`: an argument that the proxy fills, hides and refuses from the agent."""

from policy_rules import Plan
from proxy.wire.messages import Json, object_at


def with_key(plan: Plan, arguments: Json, value: str) -> Json:
    name = plan.entry.idempotency_key
    return {**arguments, name: value} if name else arguments


def supplied_by_agent(plan: Plan, arguments: Json) -> bool:
    name = plan.entry.idempotency_key
    return name is not None and name.casefold() in map(str.casefold, arguments)


def honoured(plan: Plan, definition: Json) -> bool:
    """Whether the tool declares the key. One that does not would ignore it, and act twice on a resend."""
    return plan.entry.idempotency_key in object_at(object_at(definition, "inputSchema"), "properties")


def hidden(plan: Plan, definition: Json) -> Json:
    """The tool's definition as the agent sees it."""
    if not honoured(plan, definition):
        return definition
    name, schema = plan.entry.idempotency_key, dict(definition["inputSchema"])
    schema["properties"] = {key: value for key, value in schema["properties"].items() if key != name}
    if isinstance(schema.get("required"), list):
        schema["required"] = [key for key in schema["required"] if key != name]
    return {**definition, "inputSchema": schema}
