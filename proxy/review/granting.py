"""Giving a grant with an approval, and revoking one."""

from policy_rules import Terms
from proxy.config import Config
from proxy.gate.checks import check_digest
from proxy.review.actions import Approve, Rejection
from store import grants, payloads
from store.grants import Grant
from store.journal import Journal, Transaction
from store.packets import Packet


async def objection(
    tx: Transaction, config: Config, packet: Packet, reviewer: str, action: Approve
) -> Rejection | None:
    assert action.grant is not None
    payload = await payloads.of(tx, packet.id)
    offer = payload.context.get("grant")
    if not offer or action.patch or check_digest(packet, payload, []):
        return Rejection(422, "no_grant", "The policy offers no grant for this call, and never for an edited one.")
    if not Terms.from_json(packet.terms).met_by({reviewer: config.policy.spec.reviewers[reviewer].roles}):
        return Rejection(403, "reviewer_unauthorized", "Only someone whose approval is enough alone can give a grant.")
    seconds, count = action.grant.seconds, action.grant.count
    if not (seconds is None or 0 < seconds <= offer["max"]) or not (count is None or 0 < count < 2**31):
        return Rejection(422, "invalid_grant", f"A grant is for 1 or more calls, and at most {offer['max']:g} seconds.")
    return None


async def give(tx: Transaction, packet: Packet, reviewer: str, action: Approve) -> None:
    assert action.grant is not None
    offer = (await payloads.of(tx, packet.id)).context["grant"]
    seconds = action.grant.seconds or offer["max"]
    await grants.create(tx, packet, offer["rule"], offer["key"], reviewer, seconds, action.grant.count)


async def revoke(journal: Journal, reviewer: str, grant_id: str) -> Grant | Rejection:
    """Any reviewer may, since it only brings reviews back."""

    async def work(tx: Transaction) -> Grant | Rejection:
        for grant in await grants.in_force(tx, tx.now):
            if grant.id == grant_id:
                await grants.end(tx, grant, "revoked", reviewer)
                return grant._replace(ended="revoked")
        return Rejection(404, "unknown_grant", "No such grant is in force.")

    return await journal.write(work)
