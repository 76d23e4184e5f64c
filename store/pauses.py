"""Pauses. While one covers a call that is not a read, the call is neither admitted nor sent."""

from typing import Any

from store.audit import Event
from store.canonical import canonical
from store.journal import Transaction

EVERYTHING = "all"


def scope(agent: str | None = None, upstream: str | None = None) -> str:
    return f"agent:{agent}" if agent else f"upstream:{upstream}" if upstream else EVERYTHING


def covering(pauses: dict[str, Any], agent: str, tool: str, risk: str) -> dict[str, Any]:
    scopes = () if risk == "read" else (EVERYTHING, scope(agent), scope(upstream=tool.partition(".")[0]))
    return {name: pauses[name] for name in scopes if name in pauses}


async def switch(tx: Transaction, name: str, paused: bool, actor: str, note: str | None) -> bool:
    """False if that is how it was already."""
    if (name in tx.pauses) == paused:
        return False
    others = {key: value for key, value in tx.pauses.items() if key != name}
    tx.pauses = others | {name: {"actor": actor, "note": note, "at": tx.now}} if paused else others
    await tx.rows(
        """INSERT INTO policies (tenant, hash, source, pauses) VALUES (?, '', '', ?)
           ON CONFLICT (tenant) DO UPDATE SET pauses = excluded.pauses""",
        tx.tenant,
        canonical(tx.pauses).decode(),
    )
    detail = {"scope": name} | ({"note": note} if note else {})
    tx.record(Event("paused" if paused else "unpaused", detail=detail, actor=actor))
    return True
