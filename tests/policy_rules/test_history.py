"""Properties of limits, labels, pins and grants, over small random policies."""

from decimal import Decimal

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from policy_rules import Supposed, suppose
from policy_rules.decision import STRICTNESS
from tests.policy_rules.building import plan_of, scope_of

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
CONDITIONS = {None: True, "true": True, "false": False, "input.absent > 1": "error"}


@st.composite
def rule(draw):
    effect = draw(st.sampled_from(["allow", "review", "review", "deny"]))
    made = {"effect": effect, "priority": draw(st.integers(0, 1))}
    if when := draw(st.sampled_from(list(CONDITIONS))):
        made["when"] = when
    if effect != "deny" and draw(st.booleans()):
        made["limit"] = {"max": 10, "sum": "input.n", "else": draw(st.sampled_from([None, "deny"]))}
        made["limit"] = {key: value for key, value in made["limit"].items() if value}
    if effect == "review":
        made |= draw(
            st.sampled_from([{}, {"review": {"quorum": 2}}, *[{"grant": {"max": "1h", "same": "input.n"}}] * 3])
        )
    return made


rules = st.lists(rule(), max_size=3)
entries = st.fixed_dictionaries(
    {
        "risk": st.sampled_from(["read", "write"]),
        "mode": st.sampled_from(["policy", "policy", "always"]),
        "tighten": st.sampled_from([None, None, {"a.t": "review"}]),
    }
)
amounts = st.sampled_from([0, 5, 10, 11, -1, "5"])
spent = st.dictionaries(st.sampled_from(["r0", "r1", "r2"]), st.sampled_from([Decimal(5), Decimal(10)]))


def effect(rules, entry, n, seen=(), **given):
    plan = plan_of(*rules, **entry)
    return STRICTNESS[suppose(plan, replace(scope_of(plan, n=n), seen=seen), Supposed(**given)).effect]


def without(key, rules):
    return [{name: value for name, value in it.items() if name != key} for it in rules]


@seeded
@given(rules, entries, amounts, spent)
def test_a_limit_never_loosens_and_using_more_never_does(rules, entry, n, used):
    assert effect(without("limit", rules), entry, n) <= effect(rules, entry, n) <= effect(rules, entry, n, used=used)


@seeded
@given(rules, entries, amounts, st.booleans())
def test_a_label_changes_only_what_the_rule_that_reads_it_says(rules, entry, n, tainted):
    seen, reading = ["untrusted"] * tainted, {"effect": "allow", "unless": "'untrusted' in seen"}
    assert effect(rules, {**entry, "labels": ["untrusted"]}, n, seen) == effect(rules, entry, n)
    assert effect([*rules, reading], entry, n, seen) == effect(rules + [{"effect": "allow"}] * (not tainted), entry, n)


@seeded
@given(rules, entries, amounts, st.booleans())
def test_a_changed_tool_is_denied_whatever_else_holds(rules, entry, n, granted):
    assert effect(rules, entry, n, changed=True, granted=granted) == STRICTNESS["deny"]


@settings(seeded, max_examples=500)
@given(rules, entries, amounts, spent)
def test_a_grant_waives_one_persons_review_by_one_rule_that_opted_in_and_nothing_else(rules, entry, n, used):
    plain, granted = (effect(rules, entry, n, used=used, granted=it) for it in (False, True))
    if granted == plain:
        return
    assert (plain, granted) == (STRICTNESS["review"], STRICTNESS["allow"])
    assert entry["mode"] == "policy" and not entry["tighten"]
    live = {f"r{number}": it for number, it in enumerate(rules) if CONDITIONS[it.get("when")]}
    ((name, asking),) = ((name, it) for name, it in live.items() if it["effect"] == "review")
    assert "grant" in asking and CONDITIONS[asking.get("when")] is True
    assert "limit" not in asking or 0 <= n <= 10 - used.get(name, 0)
    assert all(it["priority"] < asking["priority"] for it in live.values() if it["effect"] == "deny")
    plan = plan_of(*rules, **entry)
    assert plan.offer(scope_of(plan, n=n), {}, used).same == {"input.n": n}


def test_a_number_has_one_bucket_however_it_is_written_and_however_deep_it_lies():
    plan = plan_of({"effect": "allow", "limit": {"max": 1, "per": "input.to"}})

    def buckets(*values):
        return len({plan.charges(scope_of(plan, to=it), {})[0].per for it in values})

    assert buckets(7, 7.0, "7") == buckets([7], [7.0], ["7"]) == 1
    assert buckets({"id": [7], "of": "a"}, {"of": "a", "id": [7.0]}) == 1
    assert buckets(7, [7], [7, 7], [[7]], {"id": 7}, 7.5, 2**53, 2**53 + 1) == 8
