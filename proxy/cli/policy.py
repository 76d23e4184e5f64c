"""`check` and `explain`: look at a policy without sending a call."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from policy_rules import Decision, Plan, Problem, Refusal, Scope
from policy_rules.errors import suggest
from policy_rules.helpers import without_duplicates
from proxy.cli.common import (
    BAD_INPUT,
    REFUSED,
    ConfigOption,
    JsonOption,
    WorkspaceOption,
    fail,
    load_config,
    print_json,
    run,
    say,
    workspace_of,
)
from proxy.config import Config, ConfigError, PolicyTestError, find_config, load
from proxy.review.notify.checking import notify_problems


def check(
    config: ConfigOption = None,
    offline: Annotated[bool, typer.Option("--offline", help="Do not start or contact the upstreams.")] = False,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Validate the configuration, run its tests, and compare it with the upstreams' tools."""
    try:
        loaded, problems = load(find_config(config)), []
    except PolicyTestError as error:
        loaded, problems = error.config, list(error.problems)
    except ConfigError as error:
        fail(str(error), BAD_INPUT)
    listings, unreachable = _listings(loaded, workspace_of(workspace), offline)
    problems += [*unreachable, *loaded.lint(listings)]
    problems += notify_problems(loaded)
    document = loaded.document
    problems.sort(key=lambda problem: document.line(problem.path))
    failures = sum(not problem.warning for problem in problems)
    if as_json:
        findings = [
            {"file": str(loaded.path), "line": document.line(it.path), "level": _level(it), "message": it.message}
            for it in problems
        ]
        print_json({"ok": not failures, "findings": findings})
    else:
        for problem in problems:
            say(f"{document.locate(problem.path)}: {_level(problem)}: {' '.join(problem.message.splitlines())}")
        spec, tools = loaded.policy.spec, sum(len(found or ()) for found in listings.values())
        against = "offline" if offline else f"against {_count(tools, 'tool')}"
        say(
            f"{'Failed' if failures else 'OK'}: {_count(len(spec.rules), 'rule')} and {_count(len(spec.tests), 'test')}"
            f" checked {against}; {_count(failures, 'error')}, {_count(len(problems) - failures, 'warning')}."
        )
    if failures:
        raise typer.Exit(REFUSED)


def _listings(
    config: Config, workspace: str, offline: bool
) -> tuple[dict[str, list[dict[str, Any]] | None], list[Problem]]:
    listings: dict[str, list[dict[str, Any]] | None] = dict.fromkeys(config.upstream_names)
    problems = config.upstream_problems(workspace)
    if offline or problems:
        return listings, problems
    from proxy.upstreams.survey import survey

    for name, found in run(survey(config, workspace)).items():
        if isinstance(found, str):
            message = f"the tools of {name} could not be listed: {found.rstrip('.')}; fix that, or use --offline"
            problems.append(Problem(("upstreams", name), message))
        else:
            listings[name] = found
    return listings, problems


def _level(problem: Problem) -> str:
    return "warning" if problem.warning else "error"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def explain(
    tool: Annotated[str, typer.Argument(metavar="TOOL", help="The tool's key, as <upstream>.<tool>.")],
    arguments: Annotated[str, typer.Argument(metavar="[JSON]", help="The call's arguments.")] = "{}",
    agent: Annotated[str | None, typer.Option(metavar="NAME", help="Needed if there are several agents.")] = None,
    facts: Annotated[str, typer.Option(metavar="JSON", help="The facts, as if they had been read.")] = "{}",
    config: ConfigOption = None,
    workspace: WorkspaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Show what the policy decides for one call. Nothing is sent, so no schema is checked and no fact is read."""
    values, given = _json_object(arguments, "The arguments"), _json_object(facts, "--facts")
    loaded = load_config(config)
    agents = loaded.policy.spec.agents
    if agent is None and len(agents) > 1:
        fail(f"There are several agents; choose one with --agent: {', '.join(agents)}", BAD_INPUT)
    agent = next(iter(agents)) if agent is None else agent
    if agent not in agents:
        fail(f'There is no agent "{agent}"; {suggest(agent, agents)}', BAD_INPUT)
    answer: dict[str, Any] = {"effect": "deny", "reason": "tool_unclassified", "rule": None, "tool": tool}
    answer |= {"agent": agent, "risk": None, "mode": None, "terms": None, "facts_not_given": []}
    decision = None
    if (plan := loaded.policy.plan(agent, tool)) is None:
        answer["message"] = f"No entry under tools classifies {tool}; {suggest(tool, loaded.policy.spec.tools)}"
    else:
        if unknown := sorted(given.keys() - plan.entry.facts.keys()):
            fail(f'{tool} has no fact "{unknown[0]}"; {suggest(unknown[0], plan.entry.facts)}', BAD_INPUT)
        answer |= {"risk": plan.risk, "mode": plan.entry.effective_mode}
        scope = loaded.scope(plan, values, workspace_of(workspace))
        if isinstance(scope, Refusal):
            answer |= {"reason": scope.reason, "message": scope.message}
        else:
            decision, missing = _decide(plan, scope, given)
            answer |= {"effect": decision.effect, "reason": decision.reason, "rule": decision.rule}
            answer |= {"message": decision.message, "terms": decision.terms and decision.terms.to_json()}
            answer |= {"facts_not_given": missing, "paths": scope.paths, "recipients": scope.recipients}
    if as_json:
        print_json(answer)
    else:
        say("\n".join(_lines(answer, decision)))


def _decide(plan: Plan, scope: Scope, given: dict[str, Any]) -> tuple[Decision, list[str]]:
    """The decision as the gate would reach it, and the facts that it would have read."""
    if denial := plan.denial_without_facts(scope):
        return denial, []
    facts = {fact.name: None for fact in plan.facts if fact.optional} | given
    return plan.decide(scope, facts), [fact.name for fact in plan.facts if fact.name not in given]


def _lines(answer: dict[str, Any], decision: Decision | None) -> Iterator[str]:
    yield f"{answer['effect']}: {answer['message']}"
    for name in ("reason", "rule", "tool", "agent", "risk", "mode", "paths", "recipients"):
        if value := answer.get(name):
            yield f"  {name:<11}{', '.join(value) if isinstance(value, list) else value}"
    if decision and (terms := decision.terms):
        yield f"  {'needs':<11}{' and '.join(map(str, terms.demands))}"
        yield f"  {'expires':<11}{_duration(terms.expires)}"
        yield f"  {'send':<11}{terms.send}"
    if missing := answer["facts_not_given"]:
        yield f"Facts not given: {', '.join(missing)}. A real call reads them and may end otherwise; use --facts."


def _duration(seconds: float) -> str:
    whole = (f"{seconds / size:g}{unit}" for unit, size in (("h", 3600), ("m", 60)) if seconds % size == 0)
    return next(whole, f"{seconds:g}s")


def _json_object(text: str, what: str) -> dict[str, Any]:
    remedy = """write a JSON object in single quotes, such as '{"name": "value"}'"""
    try:
        value = json.loads(text, object_pairs_hook=without_duplicates)
        json.dumps(value, allow_nan=False)
    except (ValueError, RecursionError) as error:
        fail(f"{what} could not be read ({error}); {remedy}", BAD_INPUT)
    if not isinstance(value, dict):
        fail(f"{what} must be an object; {remedy}", BAD_INPUT)
    return value
