"""The SQLite file: connections, locking and migrations."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiosqlite

from store.database import Conflict, Row, StoreError

MIGRATIONS = Path(__file__).with_name("migrations")
BUSY_SECONDS = 5

Clock = Callable[[], int]


def wall_clock() -> int:
    return time.time_ns() // 1_000_000


class Sqlite:
    """Two connections, so that a read neither waits for a write nor sees one that has not committed."""

    def __init__(self, writer: aiosqlite.Connection, reader: aiosqlite.Connection, clock: Clock) -> None:
        self._writer = writer
        self._reader = reader
        self.now = clock

    async def read(self, sql: str, values: Sequence[object] = ()) -> Sequence[Row]:
        return await _run(self._reader, sql, values)

    async def write(self, sql: str, values: Sequence[object] = ()) -> Sequence[Row]:
        """Run one statement. Outside `locked` it commits by itself."""
        return await _run(self._writer, sql, values)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        """A transaction during which no other process writes."""
        try:
            await self.write("BEGIN IMMEDIATE")
            yield
            await self.write("COMMIT")
        except BaseException:
            await self._writer.rollback()
            raise


@asynccontextmanager
async def open_sqlite(path: Path, clock: Clock) -> AsyncIterator[Sqlite]:
    async with AsyncExitStack() as stack:
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not path.exists():
                path.touch(mode=0o600)
            writer, reader = [
                await stack.enter_async_context(aiosqlite.connect(path, isolation_level=None, timeout=BUSY_SECONDS))
                for _ in range(2)
            ]
            await _use_wal(writer)
            await writer.executescript("PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA foreign_keys=ON")
            await _migrate(writer)
        except (OSError, sqlite3.Error, StoreError) as error:
            raise StoreError(f"cannot open the store {path}: {error}") from error
        yield Sqlite(writer, reader, clock)


async def _run(connection: aiosqlite.Connection, sql: str, values: Sequence[object] = ()) -> Sequence[Row]:
    try:
        return list(await connection.execute_fetchall(sql, values))
    except sqlite3.IntegrityError as error:
        raise Conflict(str(error)) from error
    except sqlite3.Error as error:
        raise StoreError(str(error)) from error


async def _use_wal(connection: aiosqlite.Connection) -> None:
    # SQLite's own busy timeout does not cover two processes that switch a new file to WAL at once.
    deadline = time.monotonic() + BUSY_SECONDS
    while True:
        try:
            await connection.execute_fetchall("PRAGMA journal_mode=WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            await asyncio.sleep(0.01)


async def _migrate(connection: aiosqlite.Connection) -> None:
    scripts: dict[int, str] = {}
    for file in sorted(MIGRATIONS.glob("*.sql")):
        number = int(file.name.partition("_")[0])
        scripts[number] = scripts.get(number, "") + file.read_text(encoding="utf-8")
    await _run(connection, "CREATE TABLE IF NOT EXISTS migrations (number INTEGER PRIMARY KEY)")
    applied = {row[0] for row in await _run(connection, "SELECT number FROM migrations")}
    if applied - scripts.keys():
        raise StoreError(f"it has format {max(applied)}, from a newer Second Key; upgrade this one")
    for number in sorted(scripts.keys() - applied):
        try:
            await connection.executescript(
                f"BEGIN IMMEDIATE; INSERT INTO migrations VALUES ({number}); {scripts[number]} COMMIT"
            )
        except sqlite3.IntegrityError:
            await connection.rollback()
            if not await _run(connection, "SELECT 1 FROM migrations WHERE number = ?", [number]):
                raise  # otherwise another process applied it first
