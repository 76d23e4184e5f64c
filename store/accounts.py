"""Reviewers who have signed in at the provider, kept so that any process can tell which roles they hold."""

from typing import NamedTuple

import msgspec

from store.audit import Event
from store.canonical import canonical
from store.database import Reader
from store.journal import Transaction


class Account(NamedTuple):
    name: str
    subject: str
    roles: list[str]
    until: int


async def put(tx: Transaction, provider: str, account: Account) -> None:
    await tx.rows(
        """INSERT INTO accounts (tenant, provider, name, subject, roles, until, signed_in_at)
           VALUES (?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT (tenant, provider, name) DO UPDATE SET subject = excluded.subject, roles = excluded.roles,
               until = excluded.until, signed_in_at = excluded.signed_in_at""",
        *(tx.tenant, provider, account.name, account.subject, canonical(account.roles).decode(), account.until, tx.now),
    )
    tx.record(Event("roles_stated", actor=account.name, detail={"roles": account.roles, "until": account.until}))


async def of(reader: Reader, provider: str) -> list[Account]:
    """Newest first."""
    rows = await reader.rows(
        "SELECT name, subject, roles, until FROM accounts WHERE tenant = ? AND provider = ? ORDER BY signed_in_at DESC",
        *(reader.tenant, provider),
    )
    return [Account(name, subject, msgspec.json.decode(roles), until) for name, subject, roles, until in rows]
