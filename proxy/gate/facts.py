"""Facts: what the proxy reads for itself, so that the agent cannot lie about it."""

import asyncio
from collections.abc import Sequence
from typing import Any, NamedTuple

from policy_rules import ExpressionError, FactPlan, Refusal, Scope
from proxy.config import Config
from proxy.gate.call import Blocked, Parts
from proxy.gate.history import sights_of, with_seen
from proxy.gate.results import outcome_of, value_of
from proxy.wire.connection import Outbound
from proxy.wire.messages import Json, object_at
from proxy.wire.peer import UpstreamError
from store.audit import Event
from store.canonical import call_key
from store.states import State


class _Unreadable(NamedTuple):
    why: str
    answered: bool = True  # False where the upstream never said, so that the fact may be there all the same


class FactReader:
    def __init__(self, parts: Parts, config: Config, agent: str, run: str, scope: Scope) -> None:
        self._parts = parts
        self._config = config
        self._agent = agent
        self._run = run
        self._scope = scope

    async def read(self, facts: Sequence[FactPlan], *, recheck: bool = False) -> Json | Blocked:
        """At a recheck an unanswered optional fact blocks too: null would claim to know that it is absent."""
        values: Json = {}
        for fact, value in zip(facts, await asyncio.gather(*map(self._fact, facts)), strict=True):
            if not isinstance(value, _Unreadable):
                values[fact.name] = value
            elif fact.optional and (value.answered or not recheck):
                values[fact.name] = None
            else:
                message = f'The fact "{fact.name}" could not be read from {fact.tool}: {value.why}.'
                return Blocked("fact_unavailable", message, {"fact": fact.name})
        return values

    async def _fact(self, fact: FactPlan) -> Any:
        try:
            results = await asyncio.gather(*(self._ask(fact, it) for it in fact.inputs(self._scope)))
            if failures := [result for result in results if isinstance(result, _Unreadable)]:
                return min(failures, key=lambda failure: failure.answered)
            kept = [fact.keep(self._scope, result) for result in results]
        except ExpressionError as error:
            return _Unreadable(str(error))
        return kept if fact.each else kept[0]

    async def _ask(self, fact: FactPlan, arguments: Json) -> Any:
        journal, config, workspace = self._parts.journal, self._config, self._scope.workspace
        upstream_name, _, name = fact.tool.partition(".")
        plan = config.policy.plan(self._agent, fact.tool)
        if plan is None or upstream_name not in config.upstream_names:
            return _Unreadable("the policy has no such tool")
        scope = config.scope(plan, arguments, workspace)
        if plan.reads_seen and isinstance(scope, Scope):
            scope = with_seen(scope, await journal.write(lambda tx: sights_of(tx, config, self._agent, self._run)))
        if isinstance(scope, Refusal) or plan.decide(scope, {}).effect == "deny":
            return _Unreadable("the policy denies that read")
        upstream = self._parts.pool.upstream(self._agent, upstream_name, workspace)
        try:
            if (tool := await upstream.tool(name)) is None:
                return _Unreadable("the upstream has no such tool", answered=False)
            if tool.schema.problem(arguments):
                return _Unreadable("its input does not fit that tool's schema")
            key = call_key(journal.tenant, self._agent, fact.tool, arguments)
            event = Event("fact_read", self._agent, fact.tool, key, {"fact": fact.name})
            if not await journal.append(event, lambda: journal.policy.hash == config.hash):
                return _Unreadable("the policy changed meanwhile", answered=False)
            outbound = Outbound("tools/call", {"name": name, "arguments": arguments}, headers=tool.headers(arguments))
            reply = await upstream.request(outbound, upstream.spec.timeout)
        except UpstreamError as error:
            return _Unreadable(str(error), answered=False)
        # The error's own text stays here: the agent may not be allowed to read this tool unreviewed.
        if outcome_of(plan, scope, reply)[0] is not State.EFFECT_SUCCEEDED:
            # An error made from an HTTP status, as for an expired credential, is not the tool's own answer.
            turned_away = "http_status" in object_at(object_at(reply, "error"), "data")
            return _Unreadable("it answered with an error", answered=not turned_away)
        return value_of(reply["result"])
