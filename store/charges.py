"""What has been used of each limit.

A packet's charge is never written again. Whether it counts is read from the packet's state, so every way of
ending unsent releases it, and no crash can lose a release.
"""

from decimal import ROUND_CEILING, Decimal

from store.journal import Transaction

NANO = 10**9
_LARGEST = 10**14 + 1  # past any limit, and small enough to add up in 64 bits


async def used(tx: Transaction, bucket: str, window_ms: int, *, but: str = "") -> Decimal:
    """`but` leaves out a packet that is being replaced."""
    since = tx.now - window_ms
    ((units, nanos),) = await tx.rows(
        """SELECT coalesce(sum(units), 0), coalesce(sum(nanos), 0)
           FROM charges LEFT JOIN packets ON packets.id = packet
           WHERE charges.tenant = ? AND bucket = ? AND at > ? AND (packet IS NULL OR (packet <> ? AND (
               (state IN ('pending_review', 'approved') AND reserved = 1 AND expires_at > ?)
               OR state = 'effect_started'
               OR (state IN ('effect_succeeded', 'effect_failed', 'effect_unknown') AND changed_at > ?))))""",
        *(tx.tenant, bucket, since, but, tx.now, since),
    )
    return Decimal(units) + Decimal(nanos) / NANO


async def add(
    tx: Transaction, bucket: str, amount: Decimal, at: int, packet: str | None = None, reserved: bool = True
) -> None:
    """Charge the call of the event that was recorded last."""
    units, nanos = divmod(int((min(amount, Decimal(_LARGEST)) * NANO).to_integral_value(ROUND_CEILING)), NANO)
    await tx.rows(
        "INSERT INTO charges (tenant, bucket, at, seq, packet, reserved, units, nanos) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        *(tx.tenant, bucket, at, tx.last_seq, packet, int(reserved), units, nanos),
    )


async def release(tx: Transaction, bucket: str, seq: int) -> None:
    await tx.rows("DELETE FROM charges WHERE tenant = ? AND bucket = ? AND seq = ?", tx.tenant, bucket, seq)
