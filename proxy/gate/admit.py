"""The only way in for a call."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from policy_rules import Plan
from proxy.config import Config
from proxy.gate import join
from proxy.gate.call import PAUSED, POLICY_STALE, UNCLASSIFIED, Blocked, Call, Judgement, Parts, unavailable
from proxy.gate.hold import hold
from proxy.gate.idempotency import with_key
from proxy.gate.judge import judge
from proxy.gate.results import outcome_of, without_own_keys
from proxy.wire.messages import Json
from proxy.wire.peer import Lost, NotSent
from store import packets, pauses, queries
from store.audit import Event
from store.canonical import call_key
from store.journal import Journal, Transaction
from store.packets import Packet
from store.states import State

Relay = Callable[[Json], Awaitable[Json]]  # sends the call with these arguments


class Held(NamedTuple):
    packet: Packet
    joined: bool


Admission = Json | Blocked | Held | Lost


class Gate:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._journal = parts.journal
        # The call keys that may have a packet to join, so that other calls need no read of the store.
        self._held: set[str] = set()

    async def start(self) -> None:
        self._journal.listeners.append(lambda event: self._held.add(event.call_key or ""))
        now = self._journal.now()
        self._held |= await queries.joinable_call_keys(self._journal, now, now - join.REPLAY_MS)

    async def admit(self, call: Call, relay: Relay, *, can_hold: bool = True) -> Admission:
        """Decide a call and act on that. It is decided again if the store moved on while it was being decided."""
        for _ in range(3):
            if (admission := await self._admit(self._parts.live.config, call, relay, can_hold)) is not None:
                return admission
            if not await self._parts.live.reconcile():
                break
        await self.refuse(call.agent, call.tool.key, POLICY_STALE)
        return POLICY_STALE

    async def refuse(self, agent: str, tool: str, blocked: Blocked) -> None:
        """Record a call that never got as far as a decision."""
        self._journal.note(Event("proposed", agent, tool, None, {"effect": "deny", "reason": blocked.reason}))
        await self._journal.append(Event("blocked", agent, tool, None, {"reason": blocked.reason}))

    async def _admit(self, config: Config, call: Call, relay: Relay, can_hold: bool) -> Admission | None:
        journal = self._journal
        if call.upstream.retired:  # by a reload since the call was routed
            return unavailable(call.upstream.name, "its configuration has just changed")
        plan = config.policy.plan(call.agent, call.tool.key)
        key = call_key(journal.tenant, call.agent, call.tool.key, call.arguments, plan.entry.unordered if plan else ())

        looked = key in self._held
        if looked and (packet := (await join.earlier(journal, call, key, journal.now())).joined):
            journal.note(packet.event("joined", {}, acts=True))
            return Held(packet, joined=True)

        paused = _paused(journal, plan)
        verdict = UNCLASSIFIED if plan is None else PAUSED if paused else await judge(self._parts, config, plan, call)
        if isinstance(verdict, Judgement) and verdict.decision.effect == "review" and can_hold:
            return await journal.write(lambda tx: _hold(tx, call, key, verdict))

        proposed = _proposed(call, key, plan, verdict)
        seq = await journal.append(
            proposed,
            lambda: (
                journal.policy.hash == config.hash
                and _paused(journal, plan) == paused
                and (looked or key not in self._held)
            ),
        )
        if seq is None:
            return None
        if isinstance(verdict, Judgement) and verdict.decision.effect == "allow":
            return await self._relay(call, verdict, relay, proposed, seq)
        blocked = verdict if isinstance(verdict, Blocked) else _blocked_by(verdict)
        self._ended(proposed, seq, "blocked", blocked.reason)
        return blocked

    async def _relay(self, call: Call, verdict: Judgement, relay: Relay, proposed: Event, seq: int) -> Admission:
        plan = verdict.plan
        arguments = with_key(plan, call.arguments, packets.new_id()) if plan.entry.idempotency_key else call.arguments
        try:
            reply = without_own_keys(await relay(arguments))
        except NotSent as error:
            self._ended(proposed, seq, "blocked", "upstream_unavailable")
            return unavailable(call.upstream.name, error)
        except Lost as lost:
            self._ended(proposed, seq, State.EFFECT_UNKNOWN.value, "no_reply")
            return lost
        except asyncio.CancelledError:
            self._ended(proposed, seq, State.EFFECT_UNKNOWN.value, "client_cancelled")
            raise
        state, reason = outcome_of(plan, verdict.scope, reply)
        self._ended(proposed, seq, reason if reason == "input_required" else state.value, reason)
        return reply

    def _ended(self, proposed: Event, seq: int, event: str, reason: str) -> None:
        self._journal.note(_ending(proposed, seq, event, reason))


def _paused(view: Journal | Transaction, plan: Plan | None) -> bool:
    return plan is not None and pauses.covers(view.pauses, plan.agent, plan.tool, plan.risk)


def _ending(proposed: Event, seq: int, event: str, reason: str) -> Event:
    return Event(event, proposed.agent, proposed.tool, proposed.call_key, {"proposed": seq, "reason": reason})


async def _hold(tx: Transaction, call: Call, key: str, verdict: Judgement) -> Held | Blocked | None:
    if tx.policy.hash != verdict.config.hash or _paused(tx, verdict.plan):
        return None
    earlier = await join.earlier(tx, call, key, tx.now)  # again, now that no other call can get in between
    if earlier.joined:
        tx.record(earlier.joined.event("joined", {}, acts=True))
        return Held(earlier.joined, joined=True)
    proposed = _proposed(call, key, verdict.plan, verdict)
    most = verdict.config.policy.spec.agents[call.agent].max_open
    if await queries.count_unsent(tx, call.agent) >= most:
        tx.record(proposed)
        tx.record(_ending(proposed, tx.last_seq, "blocked", "queue_full"))
        return Blocked("queue_full", f"This agent has {most} calls waiting, which is its limit.")
    proposed.packet = packets.new_id()
    tx.record(proposed)
    assert verdict.decision.terms is not None
    packet = await hold(tx, call, verdict, verdict.decision.terms, earlier=earlier.latest, packet_id=proposed.packet)
    return Held(packet, joined=False)


def _proposed(call: Call, key: str, plan: Plan | None, verdict: Judgement | Blocked) -> Event:
    if isinstance(verdict, Blocked):
        detail = {"effect": "deny", "reason": verdict.reason, "rule": None, **verdict.detail}
    else:
        detail = {"effect": verdict.decision.effect, "reason": verdict.decision.reason, "rule": verdict.decision.rule}
    if call.run:
        detail["run"] = call.run
    return Event("proposed", call.agent, call.tool.key, key, detail, risk=plan.risk if plan else None)


def _blocked_by(verdict: Judgement) -> Blocked:
    decision = verdict.decision
    cannot_wait = " Only a tool call can wait for one." if decision.effect == "review" else ""
    return Blocked(decision.reason, decision.message + cannot_wait, {"rule": decision.rule} if decision.rule else {})
