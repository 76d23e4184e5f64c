"""Small policies around one tool, `a.t`."""

from policy_rules import Policy, PolicySpec


def policy_of(**document):
    return Policy(PolicySpec.model_validate(document))


def plan_of(*rules, tighten=None, **entry):
    return policy_of(
        agents={"bot": {"tighten": tighten or {}}},
        tools={"a.t": {"risk": "write", **entry}, "a.get": {"risk": "read"}},
        rules=[{"id": f"r{number}", **rule} for number, rule in enumerate(rules)],
    ).plan("bot", "a.t")


def scope_of(plan, **arguments):
    return plan.scope(arguments, "/work")


def decide(plan, facts=None, /, **arguments):
    return plan.decide(scope_of(plan, **arguments), facts or {})
