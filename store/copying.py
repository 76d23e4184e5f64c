"""Copying one tenant's records to another store, as they stand at one moment."""

from store import schema
from store.database import Database, StoreError, placeholders


async def copy(source: Database, target: Database, tenant: str) -> dict[str, int]:
    """All of it or none, while proxies go on writing to the source. Gives the rows copied of each table."""
    counts = dict.fromkeys(schema.tables(), 0)
    async with source.snapshot() as scan, target.locked():
        if await target.write("SELECT 1 FROM events WHERE tenant = ? LIMIT 1", [tenant]):
            raise StoreError(f'the target already has records of the tenant "{tenant}"; copy to an empty store')
        for table in counts:
            own = "packet IN (SELECT id FROM packets WHERE tenant = ?)" if table in _BY_PACKET else "tenant = ?"
            async for columns, rows in scan(f"SELECT * FROM {table} WHERE {own}", [tenant]):
                sql = f"INSERT INTO {table} ({', '.join(columns)}) VALUES {placeholders(len(rows), len(columns))}"
                await target.write(sql, [value for row in rows for value in row])
                counts[table] += len(rows)
    return counts


_BY_PACKET = ("payloads", "votes")  # every other table has a `tenant`
