"""Any order of calls, votes, edits, expiry, reloads and restarts leaves a real proxy where it leaves the model."""

import itertools

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from tests.crash import EXHAUSTIVE, promises
from tests.crash.bank import Ledger, open_bank
from tests.crash.faulty import new_controls, serve
from tests.crash.model import Model
from tests.support import status

pytestmark = [pytest.mark.both_stores, pytest.mark.timeout(900)] if EXHAUSTIVE else []
EXAMPLES, STEPS = (30, 40) if EXHAUSTIVE else (2, 25)

amounts = st.integers(1, 3)
ages = st.sampled_from([0, 0, 0, 1, 1, 2, 3, 5])  # which packet, counted from the newest
reviewers = st.sampled_from(["mina", "omar"])


class World:
    """Outlasts the examples, which keep apart by their `order`."""

    def __init__(self, rig):
        self.rig = rig
        self.ledger = Ledger(open_bank(rig))
        self.controls = new_controls()
        self.proxy = serve(rig, self.controls)
        self.numbers = itertools.count()


class Machine(RuleBasedStateMachine):
    def __init__(self, world):
        super().__init__()
        self.world = world
        self.order = f"example-{next(world.numbers)}"
        self.model = Model()
        self.ids = {}

    @initialize(amount=amounts)
    def first_call(self, amount):
        self.call(amount)

    @rule(amount=amounts)
    def call(self, amount):
        result = self.world.proxy.client().call("pair", {"order": self.order, "amount": amount})
        self._told(self.model.call(amount), result)

    @rule(age=ages)
    def resume(self, age):
        packet = self._pick(age)
        self._told(self.model.resume(packet), self.world.proxy.client().resume(self.ids[packet]))

    @rule(age=ages, reviewer=reviewers)
    def vote(self, age, reviewer):
        packet = self._pick(age)
        reply = self.world.proxy.reviewer(reviewer).approve(self.ids[packet])
        assert reply.status == self.model.approve(packet, reviewer, packet.amount)

    @rule(age=ages, then_resume=st.booleans())
    def both_vote(self, age, then_resume):
        """Left to single votes, few examples would get as far as a send."""
        self.vote(age, "mina")
        self.vote(age, "omar")
        if then_resume:
            self.resume(age)

    @rule(age=ages, reviewer=reviewers, amount=amounts)
    def edit(self, age, reviewer, amount):
        packet, patch = self._pick(age), [{"op": "replace", "path": "/amount", "value": amount}]
        reply = self.world.proxy.reviewer(reviewer).approve(self.ids[packet], patch=patch)
        assert reply.status == self.model.approve(packet, reviewer, amount)
        if reply.status == 200:
            self._identify(packet.last, reply.json["id"])

    @rule(age=ages, decision=st.sampled_from(["deny", "cancel"]))
    def stop(self, age, decision):
        packet = self._pick(age)
        reply = getattr(self.world.proxy.reviewer(), decision)(self.ids[packet])
        assert reply.status == getattr(self.model, decision)(packet)

    # No sum of these falls just short of the expiry, where the time that an example really takes would count.
    @rule(minutes=st.sampled_from([5, 35]))
    def wait(self, minutes):
        self.world.controls.ms_ahead += minutes * 60_000
        self.model.wait(minutes)

    @rule(related=st.booleans())
    def reload(self, related):
        rig, label = self.world.rig, f"change-{next(self.world.numbers)}"
        if related:
            rig.reload(self.world.proxy, policy_version=label)
            self.model.change_policy()
        else:
            rig.reload(self.world.proxy, rules=[{"id": label, "tool": "bank.free", "effect": "allow"}])

    @rule()
    def kill_and_restart(self):
        self.world.proxy.kill()
        self.world.proxy = self.world.proxy.restart()

    @invariant()
    def the_upstream_got_what_the_model_sent(self):
        assert [call["amount"] for call in self.world.ledger.calls("pair", self.order)] == self.model.sent

    @invariant()
    def each_packet_stands_as_in_the_model(self):
        reviewer = self.world.proxy.reviewer()
        for packet, packet_id in self.ids.items():
            card = reviewer.packet(packet_id)
            assert (card["state"], card["arguments"]["amount"]) == (packet.state, packet.amount)
            assert {vote["reviewer"] for vote in card["votes"]} == packet.voters

    def _pick(self, age):
        return self.model.packets[-1 - age % len(self.model.packets)]

    def _told(self, packet, result):
        assert status(result)["state"] == packet.state
        self._identify(packet, status(result)["packet"])

    def _identify(self, packet, packet_id):
        assert self.ids.setdefault(packet, packet_id) == packet_id
        assert len(set(self.ids.values())) == len(self.ids)


def test_the_proxy_follows_the_model(rig):
    world = World(rig)

    run_state_machine_as_test(
        lambda: Machine(world),
        settings=settings(
            max_examples=EXAMPLES,
            stateful_step_count=STEPS,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )

    promises.check_chain(rig)
    assert world.ledger.everything() or not EXHAUSTIVE, "no example got as far as a send"
