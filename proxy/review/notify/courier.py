"""Delivering one target's notices, one at a time. Each target has its own courier, so none waits for another."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

from proxy.config import Config, local_url
from proxy.config.targets import TargetSpec
from proxy.gate.call import Parts
from proxy.review.notify.channel import Channel, open_channel
from proxy.review.notify.routing import message_for
from store import outbox
from store.database import StoreError
from store.outbox import Notice

log = logging.getLogger(__name__)

POLL_SECONDS = 1.0
RENEW_SECONDS = 3
LONGEST_BACKOFF_SECONDS = 300


def backoff(attempts: int) -> int:
    """Seconds until the next attempt."""
    return min(1 << min(attempts - 1, 16), LONGEST_BACKOFF_SECONDS)


class Courier:
    def __init__(self, parts: Parts, listen: tuple[str, int], name: str, spec: TargetSpec) -> None:
        self._journal = parts.journal
        self._live = parts.live
        self._listen = listen
        self._name = name
        self._spec = spec
        self._news = asyncio.Event()
        self._finishing = False

    def wake(self) -> None:
        self._news.set()

    def finish(self) -> None:
        """End once nothing is due."""
        self._finishing = True
        self._news.set()

    async def run(self) -> None:
        channel = await open_channel(self._spec)
        if channel.problem:
            log.error("%s cannot be notified: %s", self._name, channel.problem)
        while True:
            self._news.clear()
            last, pause = self._finishing, POLL_SECONDS
            with suppress(StoreError):
                pause = await self._step(channel)
            if pause and last:
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self._news.wait(), pause)

    async def _step(self, channel: Channel) -> float:
        """Deal with one notice, if one is due. Gives how long to wait before the next look."""
        due_at, config = await outbox.next_due(self._journal, self._name), self._live.config
        # A process with an outdated file would route by the old roles, or write to the old address.
        current = config.hash == self._journal.policy.hash and config.targets().get(self._name) == self._spec
        if due_at is None or not current:
            return POLL_SECONDS
        if (early := due_at - self._journal.now()) > 0:
            return min(early / 1000, POLL_SECONDS)
        if (notice := await self._journal.write(partial(outbox.claim, target=self._name))) is None:
            return 0
        if (failure := await self._while_claimed(notice, self._deliver(channel, config, notice))) is None:
            return 0
        seconds = backoff(notice.attempts)
        log.warning("%s was not told of %s: %s; trying again in %d s", self._name, notice.packet, failure, seconds)
        await self._journal.write(lambda tx: outbox.put_off(tx, notice, seconds * 1000))
        return POLL_SECONDS  # the next would most likely fail too

    async def _deliver(self, channel: Channel, config: Config, notice: Notice) -> str | None:
        message = await message_for(self._journal, config, notice, config.public_url or local_url(self._listen))
        if message is None:
            await self._journal.write(lambda tx: outbox.drop(tx, notice))
        elif failure := await channel.send(message):
            return failure
        else:
            remind = config.notify[self._name].remind
            again_in = round(remind * 1000) if remind and not notice.sent else None
            await self._journal.write(lambda tx: outbox.delivered(tx, notice, again_in))
        return None

    async def _while_claimed(self, notice: Notice, work: Coroutine[Any, Any, str | None]) -> str | None:
        task = asyncio.create_task(work)
        try:
            while not (await asyncio.wait([task], timeout=RENEW_SECONDS))[0]:
                with suppress(StoreError):
                    await self._journal.write(lambda tx: outbox.put_off(tx, notice, outbox.LEASE_MS))
            return task.result()
        except Exception as error:
            # One damaged packet or faulty plugin must not end the courier. The error's text may quote the URL.
            return f"an unexpected {type(error).__name__}"
        finally:
            task.cancel()
