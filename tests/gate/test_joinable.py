"""A proxy's memory of held calls does not grow with those that have ended."""

from proxy.gate.join import REPLAY_MS
from proxy.gate.joinable import Joinable
from store import packets
from store.database import wall_clock
from store.states import State
from tests.store.seeding import hold, move, with_journal

SENT = (State.APPROVED, State.EFFECT_STARTED)
ENDINGS = {
    "open": (),
    "unknown": (*SENT, State.EFFECT_UNKNOWN),
    "uncollected": (*SENT, State.EFFECT_SUCCEEDED),
    "collected": (*SENT, State.EFFECT_SUCCEEDED),
    "denied": (State.DENIED,),
}


def test_only_a_call_that_nothing_can_join_is_forgotten(tmp_path):
    now = [wall_clock()]

    async def work(journal):
        joinable = Joinable(journal)
        await joinable.start()
        for key, states in ENDINGS.items():
            packet = await move(journal, await hold(journal, call_key=key, expires_at=now[0] + 10 * REPLAY_MS), *states)
            if key in ("collected", "denied"):
                await journal.write(lambda tx, packet=packet: packets.collect(tx, packet))
        forgotten = []
        for pause in (0, REPLAY_MS, 10 * REPLAY_MS):
            now[0] += pause
            await joinable.reread()
            forgotten.append([key for key in ENDINGS if key not in joinable])
        return forgotten

    forgotten = with_journal(tmp_path / "store.db", work, clock=lambda: now[0])

    assert forgotten == [[], ["collected"], ["collected", "denied"]]
