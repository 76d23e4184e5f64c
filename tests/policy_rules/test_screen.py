"""Asking conditions together changes no decision."""

import random
from types import SimpleNamespace

from policy_rules import screen
from tests.policy_rules.building import decide, plan_of

CONDITIONS = [
    "false",
    "input.a",
    "input.a == 1",
    "input.a > 1 // why",
    "input.b * 2 > 3",
    "has(input.a)",
    "has(input.a.b)",
    "input.a.b == 1",
    "'b' in input.a",
    "input.a == 1 || input.b == 1",
    "input.b == 1 ? input.a : false",
    "input.b.exists(x, x == 1)",
    "input.b.startsWith('x')",
    "path_within(input.b, '/x')",
]
VALUES = [0, 1, 2, True, False, None, "x", "/x", "\0", 2**70, [], [1], ["b"], {}, {"b": 1}, {"b": 0, "c": "\0"}]


def test_a_decision_is_that_of_asking_each_rule(monkeypatch):
    monkeypatch.setattr(screen, "_TOGETHER", 2)
    chance = random.Random(0)

    def rule():
        parts = chance.choice([["when"], ["when"], ["unless"], ["when", "unless"]])
        effect = chance.choice(["allow", "review", "deny"])
        terms = {"review": {"quorum": chance.randint(1, 3)}} if effect == "review" else {}
        conditions = {part: chance.choice(CONDITIONS) for part in parts}
        return {"effect": effect, "priority": chance.randrange(2), **conditions, **terms}

    for _ in range(150):
        rules, risk = [rule() for _ in range(chance.randint(1, 4))], chance.choice(["read", "write"])
        screened, plain = plan_of(*rules, risk=risk), plan_of(*rules, risk=risk)
        plain._screen = SimpleNamespace(remaining=lambda *_, rules=plain.rules: rules)
        for _ in range(30):
            arguments = {name: chance.choice(VALUES) for name in "ab" if chance.random() < 0.9}
            assert decide(screened, **arguments) == decide(plain, **arguments), (rules, arguments)


def test_a_condition_that_is_too_deep_to_be_joined_is_asked_alone():
    deep = "[1].exists(x, " * 22 + "input.n == 99" + ")" * 22
    conditions = [deep, *(f"input.n == {n}" for n in range(49))]
    plan = plan_of(*({"effect": "deny", "when": when} for when in conditions), risk="read")
    assert [decide(plan, n=n).rule for n in (-1, 99, 0, -1)] == [None, "r0", "r1", None]


def test_no_call_compiles_much_and_nothing_is_compiled_twice(monkeypatch):
    compiled, join = [], screen._any
    monkeypatch.setattr(screen, "_any", lambda *parts: compiled.append(parts) or join(*parts))
    conditions = [f"input.n == {n} && tool != '{'x' * n * 3}'" for n in range(100)] + [f"tool == '{'x' * 9000}'"]
    plan = plan_of(*({"effect": "deny", "when": when} for when in conditions), risk="read")

    for calls in range(1, 20):
        assert decide(plan, n=-1).effect == "allow"
        assert len(compiled) <= calls

    assert sum(map(len, compiled)) == 100
    assert max(len("".join(parts)) for parts in compiled) <= screen._CHARACTERS
    assert [decide(plan, n=n).rule for n in range(100)] == [f"r{n}" for n in range(100)]
