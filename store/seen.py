"""The labelled results that an agent has been given."""

from collections.abc import Iterable
from typing import NamedTuple

from store.database import placeholders
from store.journal import Transaction

MEMORY_MS = 24 * 3_600_000


class Sight(NamedTuple):
    label: str
    tool: str
    at: int


async def add(tx: Transaction, agent: str, run: str, tool: str, labels: Iterable[str]) -> None:
    """Once for the run and once for all runs, so that a reading takes no longer as runs pile up."""
    rows = [(tx.tenant, agent, _scope(it), label, tool, tx.now) for label in set(labels) for it in (run, None)]
    if rows:
        await tx.rows(
            f"""INSERT INTO seen (tenant, agent, scope, label, tool, at) VALUES {placeholders(len(rows), 6)}
                ON CONFLICT (tenant, agent, scope, label, tool) DO UPDATE SET at = excluded.at""",
            *(value for row in rows for value in row),
        )


async def by(tx: Transaction, agent: str, run: str | None) -> list[Sight]:
    """Newest first; in one run, or with None in any."""
    rows = await tx.rows(
        """SELECT label, tool, at FROM seen WHERE tenant = ? AND agent = ? AND scope = ? AND at > ?
           ORDER BY at DESC, label, tool""",
        *(tx.tenant, agent, _scope(run), tx.now - MEMORY_MS),
    )
    return [Sight(*row) for row in rows]


def _scope(run: str | None) -> str:
    return "all" if run is None else f"run:{run}"
