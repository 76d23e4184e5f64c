"""Giving a grant with an approval, listing those in force, and ending one."""

from typing import Any

import msgspec

from policy_rules import Terms
from policy_rules.people import People
from proxy.config import Config
from proxy.gate.checks import check_digest
from proxy.review.actions import Approve, Rejection
from proxy.review.card import read_card
from proxy.review.masking import Masked
from proxy.text import span, timestamp
from store import grants, payloads
from store.grants import Grant
from store.journal import Journal, Transaction
from store.packets import Packet


class GrantBrief(msgspec.Struct):
    """A grant. `same` is as on its packet's card, and null once that is purged. `count` is the most uses, if any."""

    id: str
    agent: str
    run: str
    tool: str
    same: dict[str, Any] | None
    masked: list[Masked]
    rule: str
    reviewer: str
    packet: str
    created_at: str
    expires_at: str
    used: int
    count: int | None


class GrantListing(msgspec.Struct):
    grants: list[GrantBrief]


async def objection(
    tx: Transaction, people: People, packet: Packet, reviewer: str, action: Approve
) -> Rejection | None:
    assert action.grant is not None
    payload = await payloads.of(tx, packet.id)
    offer = payload.context.get("grant")
    if not offer or action.patch or check_digest(packet, payload, []):
        return Rejection(422, "no_grant", "The policy offers no grant for this call, and never for an edited one.")
    if not Terms.from_json(packet.terms).met_by(people.holding([(reviewer, tx.now)])):
        return Rejection(403, "reviewer_unauthorized", "Only someone whose approval is enough alone can give a grant.")
    seconds, count = action.grant.seconds, action.grant.count
    if not (seconds is None or 0 < seconds <= offer["max"]) or not (count is None or 0 < count < 2**31):
        return Rejection(422, "invalid_grant", f"A grant is for 1 or more calls, and at most {span(offer['max'])}.")
    return None


async def give(tx: Transaction, packet: Packet, reviewer: str, action: Approve) -> None:
    assert action.grant is not None
    offer = (await payloads.of(tx, packet.id)).context["grant"]
    seconds = action.grant.seconds or offer["max"]
    await grants.create(tx, packet, offer["rule"], offer["key"], reviewer, seconds, action.grant.count)


async def withdraw(tx: Transaction, packet: Packet, reviewer: str) -> None:
    """Taking back an approval takes back the grant that was given with it."""
    for grant in await grants.in_force(tx, tx.now):
        if grant.packet == packet.id:
            await grants.end(tx, grant, "revoked", reviewer)


async def in_force(journal: Journal, config: Config) -> GrantListing:
    return GrantListing([await _brief(journal, config, it) for it in await grants.in_force(journal, journal.now())])


async def revoke(journal: Journal, reviewer: str, grant_id: str) -> Grant | Rejection:
    """Any reviewer may, since it only brings reviews back."""

    async def work(tx: Transaction) -> Grant | Rejection:
        for grant in await grants.in_force(tx, tx.now):
            if grant.id == grant_id:
                await grants.end(tx, grant, "revoked", reviewer)
                return grant._replace(ended="revoked")
        return Rejection(404, "unknown_grant", "No such grant is in force.")

    return await journal.write(work)


async def _brief(journal: Journal, config: Config, grant: Grant) -> GrantBrief:
    # From the card, since what is secret in a value can depend on the arguments around it.
    card = await read_card(journal, config, grant.packet)
    assert card is not None
    inside = [it for it in card.masked if it.path.startswith("/grant/")]
    return GrantBrief(
        id=grant.id,
        agent=grant.agent,
        run=card.requester.run,
        tool=grant.tool,
        same=card.grant.same if card.grant else None,
        masked=[Masked(it.path.removeprefix("/grant"), it.characters) for it in inside],
        rule=grant.rule,
        reviewer=grant.reviewer,
        packet=grant.packet,
        created_at=timestamp(grant.created_at),
        expires_at=timestamp(grant.expires_at),
        used=grant.used,
        count=grant.most,
    )
