"""The answers that a policy gives."""

from dataclasses import dataclass
from typing import Literal

from policy_rules.spec import Effect
from policy_rules.terms import Terms

Reason = Literal["rule", "mode", "risk_default", "agent_tightened", "rule_error", "edited"]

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
