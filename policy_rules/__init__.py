"""What should happen to a call. Pure: no I/O and no clock.

A `PolicySpec` is the policy as written, and a `Policy` is the same thing compiled. For one agent and one tool the
policy gives a `Plan`: the tool's entry and the few rules that could apply, worked out once and then reused.

A call's arguments must first fit the tool's `ArgumentSchema`. They then become a `Scope`, which is all that a
condition may read apart from facts, or a `Refusal`. Facts are values that the proxy reads from an upstream itself,
so that the agent cannot lie about them: a `FactPlan` says what to ask for, and the caller does the asking.

`Plan.decide` turns a scope and its facts into a `Decision`: allow, review or deny, with the reason. A review carries
`Terms`: who must approve, and by when. A condition that cannot be evaluated never loosens a decision.

What has happened before comes in as plain values: the labels `seen`, and how much is `used` of each limit. The plan
says what a call would add to a limit (`Charge`), and whether a reviewer may allow calls like it (`Offer`).
"""

from policy_rules.decision import TOOL_CHANGED, Decision, Offer, Reason, Refusal, granted
from policy_rules.errors import ExpressionError, KeyPath, PolicyError, Problem
from policy_rules.facts import FactPlan
from policy_rules.limits import Charge
from policy_rules.plan import Plan
from policy_rules.policy import Policy
from policy_rules.schema import ArgumentSchema
from policy_rules.scope import Scope
from policy_rules.spec import Agent, Effect, Mode, PolicySpec, Reviewer, Risk, Rule, ToolEntry
from policy_rules.supposing import Supposed, suppose
from policy_rules.terms import Demand, Terms

__all__ = [
    "TOOL_CHANGED",
    "Agent",
    "ArgumentSchema",
    "Charge",
    "Decision",
    "Demand",
    "Effect",
    "ExpressionError",
    "FactPlan",
    "KeyPath",
    "Mode",
    "Offer",
    "Plan",
    "Policy",
    "PolicyError",
    "PolicySpec",
    "Problem",
    "Reason",
    "Refusal",
    "Reviewer",
    "Risk",
    "Rule",
    "Scope",
    "Supposed",
    "Terms",
    "ToolEntry",
    "granted",
    "suppose",
]
