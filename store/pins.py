"""Pins: the definitions with which each tool may be used."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from store.audit import Event
from store.database import SCAN_ROWS, Reader, placeholders
from store.journal import Transaction

PinState = Literal["accepted", "waiting", "rejected"]

MOST_WAITING = 5  # per tool, since a description may hold the time of day


class Sighting(NamedTuple):
    tool: str  # its key
    hash: str
    definition: dict[str, Any]


class Pin(NamedTuple):
    upstream: str
    tool: str
    hash: str
    state: PinState
    at: int
    replaces: str | None  # the hash that was accepted last before it


class Change(NamedTuple):
    pin: Pin
    definition: dict[str, Any]
    before: dict[str, Any] | None


_PINS = """SELECT upstream, tool, hash, state, at, (
               SELECT hash FROM pins AS old
               WHERE old.tenant = pins.tenant AND old.upstream = pins.upstream AND old.tool = pins.tool
               AND old.state = 'accepted' AND (pins.state <> 'accepted' OR old.at < pins.at)
               ORDER BY old.at DESC LIMIT 1) AS replaces
           FROM pins WHERE tenant = ?"""


async def states(reader: Reader, upstream: str) -> dict[tuple[str, str], PinState]:
    """By tool and hash. Empty only if the upstream has never been seen."""
    sql = "SELECT tool, hash, state FROM pins WHERE tenant = ? AND upstream = ?"
    return {(tool, digest): state for tool, digest, state in await reader.rows(sql, reader.tenant, upstream)}


async def pin(tx: Transaction, upstream: str, sightings: Sequence[Sighting], *, first: bool) -> None:
    """At `first` sight a nameless row goes in too, so that an upstream with no tools yet counts as seen."""
    await _insert(tx, upstream, [Sighting("", "", {}), *sightings] if first else sightings, "accepted")
    tx.record(Event("tools_pinned", detail={"upstream": upstream, "tools": {it.tool: it.hash for it in sightings}}))


async def hold(tx: Transaction, upstream: str, sighting: Sighting) -> None:
    waiting = "tenant = ? AND upstream = ? AND tool = ? AND state = 'waiting'"
    await tx.rows(
        f"""DELETE FROM pins WHERE {waiting}
            AND hash NOT IN (SELECT hash FROM pins WHERE {waiting} ORDER BY at DESC LIMIT {MOST_WAITING - 1})""",
        *(tx.tenant, upstream, sighting.tool) * 2,
    )
    await _insert(tx, upstream, [sighting], "waiting")
    tx.record(Event("tool_changed", tool=sighting.tool, detail={"hash": sighting.hash}))


async def unaccepted(reader: Reader) -> list[Pin]:
    rows = await reader.rows(f"{_PINS} AND state <> 'accepted' ORDER BY tool, at DESC, hash", reader.tenant)
    return [Pin(*row) for row in rows]


async def change(reader: Reader, upstream: str, digest: str) -> Change | None:
    """A definition holds its tool's name, so within an upstream its hash is enough."""
    for row in await reader.rows(f"{_PINS} AND upstream = ? AND hash = ?", reader.tenant, upstream, digest):
        found = Pin(*row)
        sql = "SELECT hash, definition FROM pins WHERE tenant = ? AND upstream = ? AND tool = ? AND hash IN (?, ?)"
        rows = await reader.rows(sql, reader.tenant, upstream, found.tool, digest, found.replaces or digest)
        definitions = {key: msgspec.json.decode(text) for key, text in rows}
        if digest in definitions:  # unless a newer one has pushed it out just now
            return Change(found, definitions[digest], definitions.get(found.replaces))
    return None


async def decide(tx: Transaction, found: Pin, state: Literal["accepted", "rejected"], actor: str) -> bool:
    """False if it is not open to that decision. An accepted definition stays accepted."""
    if not await tx.rows(
        """UPDATE pins SET state = ?, at = ? WHERE tenant = ? AND upstream = ? AND tool = ? AND hash = ?
           AND state NOT IN ('accepted', ?) RETURNING hash""",
        *(state, tx.now, tx.tenant, found.upstream, found.tool, found.hash, state),
    ):
        return False
    tx.record(Event(f"tool_{state}", tool=found.tool, detail={"hash": found.hash}, actor=actor))
    return True


async def _insert(tx: Transaction, upstream: str, sightings: Sequence[Sighting], state: PinState) -> None:
    for start in range(0, len(sightings), SCAN_ROWS):
        rows = [
            (tx.tenant, upstream, it.tool, it.hash, msgspec.json.encode(it.definition).decode(), state, tx.now)
            for it in sightings[start : start + SCAN_ROWS]
        ]
        await tx.rows(
            "INSERT INTO pins (tenant, upstream, tool, hash, definition, state, at) VALUES "
            + placeholders(len(rows), 7),
            *(value for row in rows for value in row),
        )
