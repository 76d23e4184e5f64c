"""`decide` against a model that shares no code with it."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.policy_rules.building import policy_of, scope_of

ORDER = ["allow", "review", "deny"]
PATTERNS = {"a.*": True, "*": True, "?.t": True, "b.*": False, "a.other": False}
FIELDS = ["input.x", "input.y", "facts.f"]
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


@st.composite
def cases(draw):
    def pick(*choices):
        return draw(st.sampled_from(choices))

    def terms():
        stated = {"expires": pick(None, 60, 200_000), "quorum": pick(None, 2, 3), "roles": pick(None, ["p"], ["q"])}
        return {
            key: value for key, value in (stated | {"send": pick(None, "on_resume", "on_approval")}).items() if value
        }

    risk = pick("write", "read", "destructive")
    entry = {"risk": risk, "mode": pick(None, "policy", "always", *["never"] * (risk == "read")), "review": terms()}
    rules = []
    for number in range(draw(st.integers(0, 6))):
        rule = {"id": f"r{number}", "effect": pick(*ORDER), "priority": pick(0, 1, 2), "tool": pick(*PATTERNS)}
        rule |= {"when": pick(*FIELDS, None), "unless": pick(None, None, *FIELDS)}
        rule |= pick({}, {}, {}, {"risk": "read"}, {"agent": "other"}, {"agent": "bot"})
        rules.append(rule | ({"review": terms()} if rule["effect"] == "review" else {}))
    values = {field: pick(True, False, None) for field in FIELDS}  # None is a missing field, so an error
    return entry, rules, pick(None, None, None, "review", "deny"), values


def real(entry, rules, tighten, values):
    agents = {"bot": {"tighten": {"a.*": tighten} if tighten else {}}, "other": {}}
    plan = policy_of(agents=agents, tools={"a.t": entry}, rules=rules).plan("bot", "a.t")
    present = {field: value for field, value in values.items() if value is not None}
    scope = scope_of(plan, **{field[6:]: value for field, value in present.items() if field.startswith("input.")})
    return plan, scope, plan.decide(scope, {"f": present["facts.f"]} if "facts.f" in present else {})


def model(entry, rules, tighten, values):
    mode = entry["mode"] or ("always" if entry["risk"] == "destructive" else "policy")
    matching, broken = [], []
    for rule in rules:
        applies = PATTERNS[rule["tool"]] and rule.get("risk", entry["risk"]) == entry["risk"]
        if not applies or rule.get("agent") == "other":
            continue
        if (mode, rule["effect"]) in (("always", "allow"), ("never", "review")):
            continue
        when, unless = values.get(rule["when"], True), values.get(rule["unless"], False)
        if when is not False and unless is not True:
            (broken if None in (when, unless) else matching).append(rule)
    top = max((rule["priority"] for rule in matching), default=-1)
    effects = [rule["effect"] for rule in matching if rule["priority"] == top]
    effects = effects or ["allow" if entry["risk"] == "read" and mode != "always" else "review"]
    effects += [rule["effect"] for rule in broken if rule["priority"] >= top]
    effect = max([*effects, tighten or "allow"], key=ORDER.index)
    if effect != "review":
        return effect, None
    stated = [entry["review"], *(rule["review"] for rule in matching + broken if "review" in rule)]
    sends = [terms["send"] for terms in stated if "send" in terms]
    demands = {(it.get("quorum", 1), tuple(it.get("roles", ()))) for it in stated if "quorum" in it or "roles" in it}
    expires = min([terms["expires"] for terms in stated if "expires" in terms] or [86400])
    return effect, (expires, "on_resume" if not sends or "on_resume" in sends else "on_approval", demands or {(1, ())})


@seeded
@given(cases(), st.randoms(use_true_random=False))
def test_decisions_agree_with_the_model_in_any_rule_order(case, random):
    entry, rules, tighten, values = case
    plan, _, decision = real(*case)
    terms = decision.terms
    got = terms and (terms.expires, terms.send, {(demand.quorum, demand.roles) for demand in terms.demands})
    assert (decision.effect, got) == model(*case)

    shuffled, _, again = real(entry, random.sample(rules, len(rules)), tighten, values)
    assert again == decision
    assert shuffled.fingerprint == plan.fingerprint


@seeded
@given(cases())
def test_tighten_and_errors_never_loosen(case):
    entry, rules, tighten, values = case
    strictness = ORDER.index(real(*case)[2].effect)
    assert strictness >= ORDER.index(real(entry, rules, None, values)[2].effect)

    # One more rule that cannot be evaluated is never looser than having no such rule, or than its matching.
    for effect in ORDER:
        extra = {"id": "extra", "effect": effect, "priority": 1}
        broken = real(entry, [*rules, extra | {"when": "input.absent"}], tighten, values)[2]
        assert ORDER.index(broken.effect) >= strictness
        assert ORDER.index(broken.effect) >= ORDER.index(real(entry, [*rules, extra], tighten, values)[2].effect)


@seeded
@given(cases())
def test_a_call_is_denied_early_exactly_when_that_is_safe(case):
    entry, rules, tighten, values = case
    plan, scope, _ = real(*case)
    effects = {model(entry, rules, tighten, values | {"facts.f": fact})[0] for fact in (True, False, None)}
    early = plan.denial_without_facts(scope)
    if early or plan.only_denied:
        assert effects == {"deny"}
    if not any("facts.f" in (rule["when"], rule["unless"]) for rule in rules):
        assert bool(early) == (effects == {"deny"})
