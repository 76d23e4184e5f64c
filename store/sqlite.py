"""A store in a SQLite file, shared by the processes of one host."""

import asyncio
import sqlite3
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

import aiosqlite

from store import schema
from store.database import BUSY_SECONDS, SCAN_ROWS, Clock, Conflict, Missing, Row, Scan, StoreError

POLL_WATCHED_SECONDS = 0.04
POLL_IDLE_SECONDS = 0.5
SCRUB_WAIT_MS = 50
LARGEST_REBUILT_BYTES = 16 * 2**20  # calls wait while a file is rebuilt


class Sqlite:
    """Two connections, so that a read neither waits for a write nor sees one that has not committed."""

    def __init__(self, writer: aiosqlite.Connection, reader: aiosqlite.Connection, clock: Clock) -> None:
        self._writer = writer
        self._reader = reader
        self._clock = clock

    def now(self) -> int:
        return self._clock()

    async def read(self, sql: str, values: Sequence[object] = ()) -> Sequence[Row]:
        return await _run(self._reader, sql, values)

    async def write(self, sql: str, values: Sequence[object] = ()) -> Sequence[Row]:
        return await _run(self._writer, sql, values)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        try:
            await self.write("BEGIN IMMEDIATE")
            yield
            await self.write("COMMIT")
        except BaseException:
            await self._writer.rollback()
            raise

    @asynccontextmanager
    async def snapshot(self) -> AsyncIterator[Scan]:
        async def scan(sql: str, values: Sequence[object]) -> AsyncIterator[tuple[list[str], Sequence[Row]]]:
            async with self._reader.execute(sql, values) as cursor:
                while rows := list(await cursor.fetchmany(SCAN_ROWS)):
                    yield [column[0] for column in cursor.description], rows

        await self.read("BEGIN")
        try:
            yield scan
        except sqlite3.Error as error:
            raise StoreError(str(error)) from error
        finally:
            await self._reader.rollback()

    async def scrub(self) -> bool:
        """`secure_delete` zeroed the pages, but their old versions are in the file and the log until a checkpoint."""
        # It keeps writers out while it waits for readers, so it must not wait long.
        await self.write(f"PRAGMA busy_timeout={SCRUB_WAIT_MS}")
        try:
            # Nor does it zero the copy that a row can leave behind when it is moved. Only a rebuild drops those.
            [(size,)] = await self.write("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
            if size <= LARGEST_REBUILT_BYTES:
                await self.write("VACUUM")
            busy = (await self.write("PRAGMA wal_checkpoint(TRUNCATE)"))[0][0]
        finally:
            await self.write(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
        return not busy

    async def changed(self, watched: bool) -> None:
        """SQLite cannot tell one process of another's commit, so it is asked at intervals."""
        await asyncio.sleep(POLL_WATCHED_SECONDS if watched else POLL_IDLE_SECONDS)


@asynccontextmanager
async def open_sqlite(path: Path, clock: Clock, *, create: bool) -> AsyncIterator[Sqlite]:
    if not create and not path.exists():
        raise Missing(path)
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
            await writer.executescript("PRAGMA secure_delete=ON; PRAGMA temp_store=MEMORY")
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
    await _run(connection, schema.BOOKKEEPING)
    applied = [row[0] for row in await _run(connection, "SELECT number FROM migrations")]
    for number, script in schema.pending("sqlite", applied).items():
        try:
            await connection.executescript(f"BEGIN IMMEDIATE; {script} COMMIT")
        except sqlite3.IntegrityError:
            await connection.rollback()
            if not await _run(connection, "SELECT 1 FROM migrations WHERE number = ?", [number]):
                raise  # otherwise another process applied it first
