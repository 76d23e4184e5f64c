"""Where a packet stands: its quorum, what it waits for, and what a reviewer can still do."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from policy_rules import Terms
from proxy.text import plural
from store.packets import Packet
from store.states import State

ACTIONS = {
    State.PENDING_REVIEW: ["approve", "deny", "cancel"],
    State.APPROVED: ["cancel"],
    State.EFFECT_UNKNOWN: ["resolve"],
}

_SENTENCES = {
    State.DENIED: "A reviewer denied it. It was not sent.",
    State.EXPIRED: "It expired, and was not sent.",
    State.CANCELLED: "It was cancelled, and was not sent.",
    State.SUPERSEDED: "A reviewer edited it, and its successor took its place.",
    State.APPROVAL_INVALID: "It is void, and was not sent.",
    State.EFFECT_STARTED: "It is being sent, and waits for the upstream's reply.",
    State.EFFECT_SUCCEEDED: "It was sent, and succeeded.",
    State.EFFECT_FAILED: "It was sent, and failed.",
    State.EFFECT_UNKNOWN: "It may or may not have taken effect. It waits for a reviewer to check and resolve it.",
}


class Progress(msgspec.Struct):
    """One demand of the review's terms: `needed` people, each with one of `roles`, or any if that is empty."""

    needed: int
    roles: list[str]
    approved_by: list[str]


def progress(terms: dict[str, Any], approvers: Mapping[str, set[str]]) -> list[Progress]:
    """`approvers` are those who voted and are still reviewers, with their present roles."""
    return [
        Progress(
            demand.quorum,
            sorted(demand.roles),
            [name for name, roles in approvers.items() if demand.admits(roles)],
        )
        for demand in Terms.from_json(terms).demands
    ]


def sentence(packet: Packet, quorum: list[Progress], paused: Sequence[str] = ()) -> str:
    """`paused` names what is paused that the packet's send needs."""
    if paused:
        before = "It is approved." if packet.state is State.APPROVED else sentence(packet, quorum)
        return f"{before} It cannot be sent until {' and '.join(paused)} {'are' if paused[1:] else 'is'} unpaused."
    if packet.state is State.APPROVED:
        if packet.send == "on_resume":
            return "It is approved, and waits for the agent to come back for it. Until then nothing is sent."
        return "It is approved, and waits for a running proxy to send it."
    if packet.state is State.PENDING_REVIEW:
        lacking = [_lacking(demand) for demand in quorum if len(demand.approved_by) < demand.needed]
        return f"It waits for {' and '.join(lacking) or 'a decision'}."
    return _SENTENCES[packet.state]


def _lacking(demand: Progress) -> str:
    count = demand.needed - len(demand.approved_by)
    who = f"the role {' or '.join(demand.roles)}" if demand.roles else "any reviewer"
    return f"{plural(count, 'more approval' if demand.approved_by else 'approval', 'd')} from {who}"
