"""Ways to find packets."""

from collections.abc import Sequence
from typing import NamedTuple

from store.database import Reader, Row, placeholders
from store.packets import Packet, reread, select
from store.states import State

_AS_OF = {
    State.PENDING_REVIEW: "state = 'pending_review' AND expires_at > ?",
    State.APPROVED: "state = 'approved' AND expires_at > ?",
    State.EXPIRED: "(state = 'expired' OR (state IN ('pending_review', 'approved') AND expires_at <= ?))",
    State.EFFECT_STARTED: "state = 'effect_started' AND lease_until > ?",
    State.EFFECT_UNKNOWN: "(state = 'effect_unknown' OR (state = 'effect_started' AND lease_until <= ?))",
}


class Page(NamedTuple):
    packets: list[Packet]
    next: str | None


async def page(
    reader: Reader,
    *,
    state: State | None = None,
    agent: str | None = None,
    tool: str | None = None,
    limit: int = 50,
    cursor: str | None = None,
    now: int = 0,
) -> Page:
    """Packets, newest first. The cursor is the id of the last packet on the page before.

    A packet that is overdue at `now` is found under the state that the sweep will give it.
    """
    wanted = {"tenant": reader.tenant, "state": state and state.value, "agent": agent, "tool": tool}
    clauses: dict[str, object] = {f"{column} = ?": value for column, value in wanted.items() if value is not None}
    if state in _AS_OF:
        del clauses["state = ?"]
        clauses[_AS_OF[state]] = now
    if cursor is not None:
        clauses["(created_at, id) < (SELECT created_at, id FROM packets WHERE id = ?)"] = cursor
    where = " AND ".join(clauses) + " ORDER BY created_at DESC, id DESC LIMIT ?"
    found = await select(reader, where, *clauses.values(), limit + 1)
    return Page(found[:limit], found[limit - 1].id if len(found) > limit else None)


async def ids_starting(reader: Reader, prefix: str, limit: int) -> list[str]:
    # The `||` keeps the database from searching by tenant.
    sql = "SELECT id FROM packets WHERE id >= ? AND id < ? AND tenant || '' = ? ORDER BY id LIMIT ?"
    return [packet_id for (packet_id,) in await reader.rows(sql, prefix, prefix + "z", reader.tenant, limit)]


async def bodies(reader: Reader, ids: list[str], kind: str) -> dict[str, str]:
    """One kind of payload for many packets, undecoded."""
    if not ids:
        return {}
    sql = f"SELECT packet, body FROM payloads WHERE kind = ? AND packet IN {placeholders(1, len(ids))}"
    return {row[0]: row[1] for row in await reader.rows(sql, kind, *ids)}


async def lineage(reader: Reader, packet: Packet) -> list[Packet]:
    """The packet and each successor that an edit gave it, in order."""
    line = [packet]
    while line[-1].state is State.SUPERSEDED:
        line.append(await reread(reader, line[-1].detail["successor"]))
    return line


async def for_call(reader: Reader, call_key: str, run: str, now: int) -> list[Packet]:
    """The packets that an identical call could join, and the latest one in any case; newest first."""
    return await select(
        reader,
        """call_key = ? AND (
               state IN ('effect_unknown', 'superseded') OR (state = 'denied' AND expires_at > ?)
               OR (run = ? AND collected_at IS NULL)
               OR id = (SELECT id FROM packets WHERE call_key = ? AND run = ? ORDER BY created_at DESC LIMIT 1)
               OR id = (SELECT id FROM packets WHERE call_key = ? ORDER BY created_at DESC LIMIT 1)
           ) ORDER BY created_at DESC""",
        *(call_key, now, run, call_key, run, call_key),
    )


async def joinable_call_keys(reader: Reader, now: int, collected_after: int) -> set[str]:
    rows = await reader.rows(
        """SELECT call_key FROM packets WHERE tenant = ? AND collected_at IS NULL
           UNION ALL SELECT call_key FROM packets WHERE tenant = ? AND collected_at > ?
           UNION ALL SELECT call_key FROM packets WHERE tenant = ? AND state = 'denied' AND expires_at > ?""",
        *(reader.tenant, reader.tenant, collected_after, reader.tenant, now),
    )
    return {call_key for (call_key,) in rows}


async def open_duplicate(reader: Reader, call_key: str, run: str) -> Packet | None:
    where = "call_key = ? AND run = ? AND state IN ('pending_review', 'approved', 'effect_started', 'effect_unknown')"
    return next(iter(await select(reader, where, call_key, run)), None)


async def count_unsent(reader: Reader, agent: str) -> int:
    sql = "SELECT count(*) FROM packets WHERE tenant = ? AND agent = ? AND state IN ('pending_review', 'approved')"
    return int((await reader.rows(sql, reader.tenant, agent))[0][0])


async def uncollected(reader: Reader, agent: str, holder: str, run: str, limit: int) -> list[Packet]:
    where = "tenant = ? AND agent = ? AND holder = ? AND run = ? AND collected_at IS NULL AND state <> 'superseded'"
    return await select(reader, where + " ORDER BY created_at DESC LIMIT ?", reader.tenant, agent, holder, run, limit)


async def sending_beside(reader: Reader, packet: Packet) -> Packet | None:
    """The packet that holds the one claim on this packet's tool and subject."""
    if packet.subject_key is None:
        return None
    where = "tenant = ? AND tool = ? AND subject_key = ? AND state = 'effect_started'"
    return next(iter(await select(reader, where, reader.tenant, packet.tool, packet.subject_key)), None)


async def on_same_subject(reader: Reader, packet: Packet, limit: int) -> list[Packet]:
    where = "tenant = ? AND subject_key = ? AND id <> ? ORDER BY created_at DESC LIMIT ?"
    return await select(reader, where, reader.tenant, packet.subject_key, packet.id, limit)


async def overdue_ids(reader: Reader, now: int, limit: int) -> list[str]:
    rows = await reader.rows(
        """SELECT id FROM packets WHERE tenant = ? AND state IN ('pending_review', 'approved') AND expires_at <= ?
           UNION ALL
           SELECT id FROM packets WHERE tenant = ? AND state = 'effect_started' AND lease_until <= ? LIMIT ?""",
        *(reader.tenant, now, reader.tenant, now, limit),
    )
    return [packet_id for (packet_id,) in rows]


async def sendable_on_approval(reader: Reader) -> list[Packet]:
    where = "tenant = ? AND state = 'approved' AND send = 'on_approval' ORDER BY created_at"
    return await select(reader, where, reader.tenant)


async def unsent_fingerprints(reader: Reader) -> Sequence[Row]:
    """The id, agent, tool and policy fingerprint of every packet that a change of policy could void."""
    return await reader.rows(
        """SELECT id, agent, tool, policy_fingerprint FROM packets
           WHERE tenant = ? AND state IN ('pending_review', 'approved')""",
        reader.tenant,
    )
