"""Applying `retention` while a proxy runs."""

import asyncio
from contextlib import suppress
from math import isinf

from proxy.gate.call import Parts
from store import retention
from store.database import StoreError
from store.journal import Transaction

LOOK_SECONDS = 600
BETWEEN_BATCHES_SECONDS = 0.02  # so that other processes get the write lock
SCRUB_AGAIN_SECONDS = 5


async def keep_purging(parts: Parts) -> None:
    """Until cancelled."""
    reloaded = asyncio.Event()
    parts.live.listeners.append(lambda _: reloaded.set())
    scrubbed = True
    while True:
        reloaded.clear()
        with suppress(StoreError):
            while await _purge_a_batch(parts):
                scrubbed = False
                await asyncio.sleep(BETWEEN_BATCHES_SECONDS)
            scrubbed = scrubbed or await parts.journal.scrub()
        with suppress(TimeoutError):
            async with asyncio.timeout(
                min(parts.live.config.retention, LOOK_SECONDS if scrubbed else SCRUB_AGAIN_SECONDS)
            ):
                await reloaded.wait()


async def _purge_a_batch(parts: Parts) -> bool:
    journal, config = parts.journal, parts.live.config
    if isinf(config.retention):
        return False
    keep = round(config.retention * 1000)

    async def work(tx: Transaction) -> bool:
        # A process with an outdated file must not remove what the policy in force keeps.
        if in_force := tx.policy.hash == config.hash:
            await retention.purge(tx, keep)
        return in_force

    return await retention.is_due(journal, journal.now(), keep) and await journal.write(work)
