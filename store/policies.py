"""The active policy. Admitting, voting and claiming are guarded by its hash."""

from store.audit import Event
from store.journal import ActivePolicy, Transaction


async def activate(tx: Transaction, policy: ActivePolicy, version: str | None) -> bool:
    """False if it was the active one already."""
    if tx.policy.hash == policy.hash:
        return False
    await tx.rows(
        """INSERT INTO policies (tenant, hash, source) VALUES (?, ?, ?)
           ON CONFLICT (tenant) DO UPDATE SET hash = excluded.hash, source = excluded.source""",
        tx.tenant,
        *policy,
    )
    detail = {"hash": policy.hash, "previous": tx.policy.hash or None, "policy_version": version}
    tx.record(Event("policy_loaded", detail=detail))
    tx.policy = policy
    return True
