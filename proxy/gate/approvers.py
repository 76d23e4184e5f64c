"""Whose approval counts. It is asked when a vote is cast, and again before the send."""

from collections.abc import Iterable

from policy_rules import Terms
from policy_rules.people import People
from proxy.config import Config
from store import accounts
from store.database import Reader
from store.packets import Packet
from store.votes import Vote


async def read_people(reader: Reader, config: Config, now: int) -> People:
    """The one source of who holds which role. It needs neither the provider nor its secret."""
    if not (config.oidc and config.oidc.reviewers):
        return People(config.policy.spec)
    signed_in = await accounts.of(reader, config.oidc.fingerprint)
    return People(config.policy.spec, signed_in, now, config.oidc.reviewers.barred)


def is_requester(people: People, packet: Packet, person: str) -> bool:
    return people.is_requester(person, packet.agent, packet.on_behalf_of)


def has_role(people: People, packet: Packet, person: str) -> bool:
    roles = people.roles(person)
    return roles is not None and Terms.from_json(packet.terms).admits(roles)


def approvers(people: People, packet: Packet, votes: Iterable[Vote]) -> dict[str, set[str]]:
    """The distinct people whose votes count, with the roles that they hold now."""
    return people.holding(
        (vote.reviewer, vote.at)
        for vote in votes
        if vote.digest == packet.digest and not is_requester(people, packet, vote.reviewer)
    )


def quorum_met(people: People, packet: Packet, votes: Iterable[Vote]) -> bool:
    return Terms.from_json(packet.terms).met_by(approvers(people, packet, votes))
