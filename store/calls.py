"""The payloads of allowed and blocked calls, kept for replay.

Nothing depends on them, so they are written in bulk a moment later, and a crash or an outage may lose some.
"""

import asyncio
from typing import Any

import msgspec

from store.database import placeholders
from store.journal import Journal

LARGEST_BYTES = 2**16
FLUSH_SECONDS = 0.25
_BATCH = 500
_BATCH_BYTES = 2**19
_WIDTH = 5
_encode = msgspec.json.Encoder().encode


class CallLog:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._values: list[object] = []  # row after row
        self._bytes = 0

    def add(self, seq: int, arguments: dict[str, Any], context: dict[str, Any]) -> None:
        try:
            given, known = _encode(arguments).decode(), _encode(context).decode()
        except (UnicodeEncodeError, RecursionError):  # such as a path whose name on disk is not UTF-8
            return
        if not self._values:
            asyncio.get_running_loop().call_later(FLUSH_SECONDS, self.flush)
        self._values += (self._journal.tenant, seq, self._journal.now(), given, known)
        self._bytes += len(given) + len(known)
        if len(self._values) == _BATCH * _WIDTH or self._bytes > _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        values, self._values, self._bytes = self._values, [], 0
        if values:
            rows = placeholders(len(values) // _WIDTH, _WIDTH)
            sql = f"INSERT INTO calls (tenant, seq, at, arguments, context) VALUES {rows}"
            written = self._journal.write(lambda tx: tx.rows(sql, *values))
            written.add_done_callback(asyncio.Future.exception)  # the journal logs a failure
