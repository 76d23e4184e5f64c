"""The labelled results that an agent has been given."""

from collections.abc import Iterable
from typing import NamedTuple

from store.journal import Transaction

MEMORY_MS = 24 * 3_600_000


class Sight(NamedTuple):
    label: str
    tool: str
    at: int


async def add(tx: Transaction, agent: str, run: str, tool: str, labels: Iterable[str]) -> None:
    for label in labels:
        await tx.rows(
            """INSERT INTO seen (tenant, agent, run, label, tool, at) VALUES (?, ?, ?, ?, ?, ?)
               ON CONFLICT (tenant, agent, run, label, tool) DO UPDATE SET at = excluded.at""",
            *(tx.tenant, agent, run, label, tool, tx.now),
        )


async def by(tx: Transaction, agent: str, run: str | None) -> list[Sight]:
    """Newest first; in one run, or with None in any."""
    in_run = {} if run is None else {"AND run = ?": run}
    rows = await tx.rows(
        f"""SELECT label, tool, max(at) FROM seen WHERE tenant = ? AND agent = ? AND at > ? {"".join(in_run)}
            GROUP BY label, tool ORDER BY 3 DESC, 1, 2""",
        *(tx.tenant, agent, tx.now - MEMORY_MS, *in_run.values()),
    )
    return [Sight(*row) for row in rows]
