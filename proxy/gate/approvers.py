"""Whose approval counts. It is asked when a vote is cast, and again before the send."""

from collections.abc import Iterable

from policy_rules import Terms
from proxy.config import Config
from store.packets import Packet
from store.votes import Vote


def is_requester(config: Config, packet: Packet, person: str) -> bool:
    agent = config.policy.spec.agents.get(packet.agent)
    return person in (packet.on_behalf_of, agent and agent.on_behalf_of)


def has_role(config: Config, packet: Packet, person: str) -> bool:
    reviewer = config.policy.spec.reviewers.get(person)
    return reviewer is not None and Terms.from_json(packet.terms).admits(reviewer.roles)


def quorum_met(config: Config, packet: Packet, votes: Iterable[Vote]) -> bool:
    """By the roles that the voters hold now."""
    reviewers = config.policy.spec.reviewers
    people = {
        vote.reviewer: reviewers[vote.reviewer].roles
        for vote in votes
        if vote.digest == packet.digest
        and vote.reviewer in reviewers
        and not is_requester(config, packet, vote.reviewer)
    }
    return Terms.from_json(packet.terms).met_by(people)
