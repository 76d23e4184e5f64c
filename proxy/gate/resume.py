"""An agent coming for its packet. Every way of resuming waits here."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from proxy.gate import idempotency
from proxy.gate.call import Blocked, Parts
from proxy.gate.send import Obstacle, Sender, Turn
from proxy.wire.messages import Json
from store import packets, payloads
from store.database import StoreError
from store.packets import Packet
from store.states import ENDED, State

PROGRESS_SECONDS = 2
SENDING_SECONDS = 25  # how long a resume waits for a send that is under way, if its own wait is shorter


class Standing(NamedTuple):
    """Where a packet stands, with all that its agent is told."""

    packet: Packet
    context: Json
    reply: Json | None = None  # the upstream's
    obstacle: Blocked | None = None
    replayed: bool = False
    can_resend: bool = False


class Resumer:
    def __init__(self, parts: Parts, sender: Sender) -> None:
        self._parts = parts
        self._journal = parts.journal
        self._sender = sender
        self._waiting: set[asyncio.Event] = set()
        self._leaving = False

    async def resume(
        self,
        packet: Packet,
        run: str,
        seconds: float,
        progress: Callable[[Packet], None] | None = None,
        sending_seconds: float = SENDING_SECONDS,
    ) -> Standing:
        """Wait up to `seconds` for a decision, send the call if it is approved, and collect the ending."""
        obstacle = None
        if packet.run == run:  # another run may learn of a denial or an unknown outcome, and no more
            packet, obstacle = await self._follow(packet, seconds, sending_seconds, progress)
        return await self.standing(packet, obstacle, collect=packet.run == run)

    async def standing(self, packet: Packet, obstacle: Blocked | None = None, *, collect: bool) -> Standing:
        context = await payloads.part(self._journal, packet.id, "context") or {}
        if packet.state not in ENDED:
            return Standing(
                packet, context, obstacle=obstacle, can_resend=collect and self._resendable(packet, context)
            )
        reply = await payloads.result(self._journal, packet.id)
        if collect and packet.collected_at is None:
            with suppress(StoreError):  # uncollected, it is only given once more
                await self._journal.write(lambda tx: packets.collect(tx, packet))
        return Standing(packet, context, reply, replayed=packet.collected_at is not None)

    def stop_waiting(self) -> None:
        """The client has gone or the proxy is stopping, so a decision that comes now must send nothing."""
        self._leaving = True
        for changed in self._waiting:
            changed.set()

    async def _follow(
        self, packet: Packet, seconds: float, sending_seconds: float, progress: Callable[[Packet], None] | None
    ) -> tuple[Packet, Blocked | None]:
        clock = asyncio.get_running_loop().time
        decided_by, sent_by = clock() + seconds, clock() + max(seconds, sending_seconds)
        # Only a resume that finds the outcome unknown resends, so one lost reply never causes a loop.
        resend = packet.state is State.EFFECT_UNKNOWN
        resend = resend and self._resendable(packet, await payloads.part(self._journal, packet.id, "context") or {})
        packet_id, waited = packet.id, False
        while True:
            with self._journal.watch(packet_id) as changed:
                packet = await self._current(packet_id)
                if packet.state is State.SUPERSEDED:
                    packet_id = packet.detail["successor"]
                    continue
                if waited and self._leaving and packet.state is not State.EFFECT_STARTED:
                    return packet, None
                if packet.state is State.APPROVED or (resend and packet.state is State.EFFECT_UNKNOWN):
                    obstacle = await self._send(packet, sent_by, progress)
                    resend = resend and isinstance(obstacle, Turn)
                    if isinstance(obstacle, Blocked):
                        return await self._current(packet_id), obstacle
                    if clock() >= sent_by:
                        return await self._current(packet_id), None
                    continue
                until = {State.PENDING_REVIEW: decided_by, State.EFFECT_STARTED: sent_by}.get(packet.state, 0)
                if clock() >= until or (self._leaving and packet.state is State.PENDING_REVIEW):
                    return packet, None
                resend, waited = False, True
                await self._until(changed, packet, until, progress)

    async def _send(self, packet: Packet, until: float, progress: Callable[[Packet], None] | None) -> Obstacle:
        sending, done = self._sender.send(packet), asyncio.Event()
        sending.add_done_callback(lambda _: done.set())
        clock = asyncio.get_running_loop().time
        while not sending.done() and clock() < until:
            done.clear()
            await self._until(done, packet, until, progress, at_once=False)
        obstacle = sending.result() if sending.done() else None
        if isinstance(obstacle, Turn):
            with self._journal.watch(obstacle.after) as changed:
                if (await self._current(obstacle.after)).state is State.EFFECT_STARTED:
                    await self._until(changed, packet, until, progress)
            if self._leaving:
                return Blocked("shutting_down", "The proxy is stopping.")
        return obstacle

    async def _until(
        self,
        flag: asyncio.Event,
        packet: Packet,
        until: float,
        progress: Callable[[Packet], None] | None,
        at_once: bool = True,
    ) -> None:
        clock = asyncio.get_running_loop().time
        self._waiting.add(flag)
        try:
            while not flag.is_set() and clock() < until:
                if progress and at_once:
                    progress(packet)
                at_once = True
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(min(until, clock() + PROGRESS_SECONDS) if progress else until):
                        await flag.wait()
        finally:
            self._waiting.discard(flag)

    async def _current(self, packet_id: str) -> Packet:
        packet = await packets.reread(self._journal, packet_id)
        if packets.overdue(packet, self._journal.now()):
            return await self._journal.write(lambda tx: packets.current(tx, packet_id))
        return packet

    def _resendable(self, packet: Packet, context: dict[str, Any]) -> bool:
        plan = self._parts.live.config.policy.plan(packet.agent, packet.tool)
        return (
            packet.state is State.EFFECT_UNKNOWN
            and packet.expires_at > self._journal.now()
            and plan is not None
            and plan.fingerprint == packet.policy_fingerprint
            and idempotency.honoured(plan, context.get("definition", {}))
        )
