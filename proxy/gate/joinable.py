"""The call keys that may have a packet to join, so that other calls need no read of the store."""

import asyncio
from contextlib import suppress

from proxy.gate.join import REPLAY_MS
from store import queries
from store.audit import Event
from store.database import StoreError
from store.journal import Journal

PRUNE_SECONDS = 60
FEW = 1000


class Joinable:
    """It may hold a key too many, which costs a read, and never one too few."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._read: set[str] = set()
        self._heard: set[str] = set()  # since that read began

    def __contains__(self, key: str) -> bool:
        return key in self._read or key in self._heard

    async def start(self) -> None:
        self._journal.listeners.append(self._hear)
        await self.reread()

    async def reread(self) -> None:
        self._read |= self._heard
        self._heard = set()
        now = self._journal.now()
        self._read = await queries.joinable_call_keys(self._journal, now, now - REPLAY_MS)

    async def prune(self) -> None:
        """Forget ended calls, until cancelled. The read takes in every open packet, so it waits for much to gain."""
        while True:
            await asyncio.sleep(PRUNE_SECONDS)
            if len(self._heard) > max(FEW, len(self._read)):
                with suppress(StoreError):
                    await self.reread()

    def _hear(self, event: Event) -> None:
        self._heard.add(event.call_key or "")
