"""The open packets as one reviewer sees them: what they can do to each, and which come first."""

from typing import NamedTuple

from policy_rules.people import People
from proxy.config import Config
from proxy.gate.approvers import has_role, is_requester, read_people
from proxy.review.listing import as_of
from store import queries, votes
from store.journal import Journal
from store.packets import Packet
from store.states import State

PAGE = 500
_OPEN = (State.PENDING_REVIEW, State.EFFECT_UNKNOWN, State.APPROVED)


class Item(NamedTuple):
    packet: Packet
    needs_me: bool


def choices(people: People, packet: Packet, reviewer: str, voters: list[str]) -> list[str]:
    """What is worth offering. `Desk.decide` has the last word."""
    own = is_requester(people, packet, reviewer)
    decides = not own and has_role(people, packet, reviewer)
    stops, voted = own or decides, people.one(reviewer) in map(people.one, voters)
    offers = {
        State.PENDING_REVIEW: {
            "approve": decides and not voted,
            "edit": decides,
            "deny": stops,
            "take back": stops and voted,
        },
        State.APPROVED: {"take back": stops},
        State.EFFECT_UNKNOWN: {"resolve": decides},
    }
    return [choice for choice, offered in offers.get(packet.state, {}).items() if offered]


async def agenda(journal: Journal, config: Config, reviewer: str) -> list[Item]:
    """Those that need this reviewer first; then by state, and by how soon they expire."""
    now = journal.now()
    people = await read_people(journal, config, now)
    items: list[Item] = []
    for state in _OPEN:
        cursor = None
        while True:
            page = await queries.page(journal, state=state, limit=PAGE, cursor=cursor, now=now)
            voters = await votes.reviewers_of(journal, [packet.id for packet in page.packets])
            for packet in (as_of(it, now) for it in page.packets):
                offered = choices(people, packet, reviewer, voters.get(packet.id, []))
                items.append(Item(packet, "approve" in offered or "resolve" in offered))
            if (cursor := page.next) is None:
                break
    return sorted(items, key=lambda it: (not it.needs_me, _OPEN.index(it.packet.state), it.packet.expires_at))
