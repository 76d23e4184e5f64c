"""The payloads of allowed and blocked calls, kept for replay.

Nothing depends on them, so they are written in bulk a moment later, and a crash or an outage may lose some.
"""

import asyncio
from typing import Any

import msgspec

from store.database import placeholders
from store.journal import Journal, Transaction

LARGEST_BYTES = 2**16
FLUSH_SECONDS = 0.25
_BATCH = 500
_BATCH_BYTES = 2**19


class CallLog:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._waiting: list[tuple[int, dict[str, Any], dict[str, Any]]] = []
        self._bytes = 0

    def add(self, seq: int, arguments: dict[str, Any], size: int, context: dict[str, Any]) -> None:
        if size > LARGEST_BYTES:
            return
        if not self._waiting:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        self._waiting.append((seq, arguments, context))
        self._bytes += size
        if len(self._waiting) == _BATCH or self._bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        calls, self._waiting, self._bytes = self._waiting, [], 0

        async def insert(tx: Transaction) -> None:
            encode = msgspec.json.encode
            values: list[object] = []
            for seq, arguments, context in calls:
                values += (tx.tenant, seq, tx.now, encode(arguments).decode(), encode(context).decode())
            sql = f"INSERT INTO calls (tenant, seq, at, arguments, context) VALUES {placeholders(len(calls), 5)}"
            await tx.rows(sql, *values)

        if calls:
            self._journal.write(insert).add_done_callback(asyncio.Future.exception)  # the journal logs a failure
