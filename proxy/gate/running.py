"""Putting a proxy together, and stopping it in the right order."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, NamedTuple

from proxy.config import Config, local_url
from proxy.gate import approval_tools
from proxy.gate.admit import Gate
from proxy.gate.call import Parts
from proxy.gate.front import Front
from proxy.gate.live import LivePolicy
from proxy.gate.purging import keep_purging
from proxy.gate.replies import PacketReplies
from proxy.gate.resume import Resumer
from proxy.gate.send import Sender
from proxy.gate.sweep import Sweeper
from proxy.observe.meters import Meters
from proxy.upstreams.pool import IDLE_SECONDS, Pool
from store import outbox
from store.journal import open_journal

if TYPE_CHECKING:
    from proxy.observe.tracing import Tracing


class Placement(NamedTuple):
    """What the command line says of where a proxy runs."""

    workspace: str
    listen: tuple[str, int]
    run: str | None = None  # overrides what a request says
    default_run: str = ""
    idle: float | None = IDLE_SECONDS  # when an unused upstream is stopped, unless its own `idle` says


class Proxy(NamedTuple):
    parts: Parts
    front: Front


@asynccontextmanager
async def open_parts(
    config: Config, workspace: str, vet: Callable[[Config], None] | None = None, idle: float | None = None
) -> AsyncIterator[Parts]:
    async with open_journal(config.store, config.tenant) as journal:
        live = LivePolicy(config, journal, vet)
        pool = Pool(config, workspace, approval_tools.SCHEMAS, idle)
        live.listeners.append(pool.reconfigure)
        journal.riders.append(lambda tx: outbox.add(tx, live.config.notify))
        meters = Meters(journal.head.seq)
        journal.count = meters.count
        try:
            yield Parts(journal, live, pool, meters)
        finally:
            await pool.close()


@asynccontextmanager
async def open_proxy(config: Config, placement: Placement, tracing: "Tracing | None" = None) -> AsyncIterator[Proxy]:
    def vet(candidate: Config) -> None:
        for name in candidate.upstream_names:
            candidate.upstream(name, placement.workspace)
        candidate.targets()
        candidate.signing()
        candidate.provider()

    vet(config)
    async with open_parts(config, placement.workspace, vet, placement.idle) as parts:
        parts = parts._replace(tracing=tracing)
        await parts.live.activate(config)
        gate, sender = Gate(parts), Sender(parts)
        await gate.joinable.start()
        resumer = Resumer(parts, sender)
        packet_replies = PacketReplies(lambda: parts.live.config.public_url or local_url(placement.listen))
        front = Front(parts, gate, resumer, packet_replies, placement.run, placement.default_run)
        chores = [
            parts.journal.follow(),
            parts.live.watch(),
            gate.joinable.prune(),
            Sweeper(parts, sender).run(),
            keep_purging(parts),
        ]
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(chore) for chore in chores]
                yield Proxy(parts, front)
                for task in tasks:
                    task.cancel()
        finally:
            gate.calls.flush()
            await sender.drain()
