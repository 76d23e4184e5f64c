"""A decision on a call that is not really made, for policy tests, `explain` and replay."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from policy_rules.decision import TOOL_CHANGED, Decision, granted
from policy_rules.plan import Plan
from policy_rules.scope import Scope


@dataclass(frozen=True, slots=True)
class Supposed:
    """What the gate would have read from the upstreams and the store."""

    facts: dict[str, Any] = field(default_factory=dict)
    used: Mapping[str, Decimal] = field(default_factory=dict)  # by rule
    granted: bool = False  # a reviewer has granted calls like this one, if the policy lets them
    changed: bool = False  # the tool is pinned, and differs from its pin

    def facts_for(self, plan: Plan) -> dict[str, Any]:
        """An optional fact that is not given is one that could not be read."""
        return {fact.name: None for fact in plan.facts if fact.optional} | self.facts


def suppose(plan: Plan, scope: Scope, given: Supposed) -> Decision:
    if given.changed:
        return TOOL_CHANGED
    if denial := plan.denial_without_facts(scope):
        return denial
    facts = given.facts_for(plan)
    if given.granted and (offer := plan.offer(scope, facts, given.used)):
        return granted(offer.rule)
    return plan.decide(scope, facts, given.used)
