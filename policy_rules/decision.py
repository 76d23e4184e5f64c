"""The answers that a policy gives."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from policy_rules.spec import Effect
from policy_rules.terms import Terms

Reason = Literal["rule", "mode", "risk_default", "agent_tightened", "rule_error", "edited", "grant", "tool_changed"]

STRICTNESS: dict[Effect, int] = {"allow": 0, "review": 1, "deny": 2}


@dataclass(frozen=True, slots=True)
class Decision:
    """`message` is for the agent and the reviewer, and never quotes an argument. A review has `terms`."""

    effect: Effect
    reason: Reason
    rule: str | None
    message: str
    terms: Terms | None = None


@dataclass(frozen=True, slots=True)
class Refusal:
    """The arguments are unfit to be decided on."""

    reason: Literal["invalid_arguments", "own_files"]
    message: str


class Offer(NamedTuple):
    """The grant that a reviewer may give with their approval of a call."""

    rule: str
    same: dict[str, Any]  # the value of each expression
    max: float


TOOL_CHANGED = Decision(
    "deny", "tool_changed", None, "This tool is new or has changed, and no reviewer has accepted it."
)


def granted(rule: str) -> Decision:
    return Decision("allow", "grant", rule, "A reviewer has allowed calls like this one for now.")
