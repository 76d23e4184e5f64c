"""What the table modules need from a database. Statements are plain SQL with `?` placeholders."""

from collections.abc import Sequence
from typing import Any, Protocol

Row = Sequence[Any]


class StoreError(Exception):
    """The store could not be opened, read or written."""


class Conflict(StoreError):
    """A constraint refused the write."""


class Reader(Protocol):
    """One tenant's view of the store."""

    tenant: str

    async def rows(self, sql: str, *values: object) -> Sequence[Row]: ...


def placeholders(rows: int, columns: int) -> str:
    return ",".join(["(" + ",".join("?" * columns) + ")"] * rows)
