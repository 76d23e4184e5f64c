"""How a claim ends. It may have lapsed meanwhile, and a reviewer may have resolved the packet."""

from proxy.gate.call import Blocked
from proxy.gate.checks import Invalid
from proxy.wire.messages import Json
from store import packets, payloads
from store.canonical import sha256
from store.journal import Transaction
from store.packets import Packet
from store.states import State


async def settle(tx: Transaction, claimed: Packet, state: State, reason: str, reply: Json | None = None) -> None:
    """End a claim under which the call may have left."""
    packet = await packets.reread(tx, claimed.id)
    ours = packet.claim == claimed.claim
    in_time = ours and packet.state is State.EFFECT_STARTED
    digest = sha256(reply) if reply else None
    if reply and not in_time:
        settled = ours and packet.detail.get("reply") == digest
        if settled or await payloads.part(tx, packet.id, payloads.REPLY + claimed.claim):
            return  # by a commit that was reported as failed
        tx.record(packet.event("late_reply", {"outcome": state.value, "reply": digest}))
    # Once a resend has begun, only a success of the first send still tells what happened.
    conclusive = state is State.EFFECT_SUCCEEDED or (ours and state is State.EFFECT_FAILED)
    moves = in_time or (conclusive and packet.state in (State.EFFECT_UNKNOWN, State.EFFECT_STARTED))
    if moves:
        await packets.move(tx, packet, state, reason if in_time else "late_reply", reply=digest)
    if reply and packet.purged_at is None:  # otherwise nothing would ever remove it
        kind = payloads.RESULT if moves and conclusive else payloads.REPLY + claimed.claim
        await payloads.add(tx, packet.id, {kind: reply})


async def release(tx: Transaction, claimed: Packet, stop: Invalid | Blocked, *, resend: bool) -> None:
    """End a claim under which provably nothing left."""
    if resend:
        await packets.move(tx, claimed, State.EFFECT_UNKNOWN, "resend_failed")
    else:
        state = State.APPROVAL_INVALID if isinstance(stop, Invalid) else State.APPROVED
        await packets.move(tx, claimed, state, stop.reason, **stop.detail)
