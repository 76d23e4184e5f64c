"""Several processes on one store, processes that stop, and a store that fails."""

import contextlib
import sqlite3

import pytest

from tests.gate.steps import approve, approved, held, sql, state, verdict, waiting
from tests.support import text, wait_until


@contextlib.contextmanager
def unwritable(rig, change):
    """Unlike a file's mode, an overflow in a trigger stops a process that has the store open already, and root."""
    name = f"no_{change.split()[0]}"
    sql(rig, f"CREATE TRIGGER {name} BEFORE {change} BEGIN SELECT abs(-9223372036854775807 - 1); END")
    try:
        yield
    finally:
        sql(rig, f"DROP TRIGGER {name}")


def bank_of(rig):
    bank = rig.upstream("bank", {"pay": {}, "auto": {}, "look": {}, "checked": {}, "slow": {"block": "slow"}})
    rig.configure("""
        agents: {bot: {}, patient: {wait: 30s}}
        tools:
          bank.*: {risk: write}
          bank.look: {risk: read}
          bank.auto: {risk: write, review: {send: on_approval}}
          bank.checked: {risk: write, facts: {seen: {tool: bank.look}}}
    """)
    return bank


def test_a_second_process_is_woken_by_the_first_and_takes_over_from_it(rig):
    bank = bank_of(rig)
    first = rig.stdio("bot")
    mina, left_behind = first.process.reviewer(), held(first, "auto", {})
    second = rig.stdio("patient")
    call, packet = waiting(second, "pay", {})

    approve(mina, packet)
    assert state(call.wait(10)) == "effect_succeeded"

    first.close()
    assert first.process.wait() == 0
    assert rig.cli("approve", left_behind, "--yes", reviewer="mina").returncode == 0

    second.process.reviewer().wait_for_state(left_behind, "effect_succeeded")
    assert bank.sent("pay") == bank.sent("auto") == 1


def test_shutdown_answers_waiting_calls_and_lets_a_claimed_send_finish(rig):
    bank = bank_of(rig)
    proxy = rig.serve()
    sending = proxy.client().start_call(
        "approval_resume", {"packet": approved(proxy.client(), proxy.reviewer(), "slow", {})}
    )
    bank.wait_for_call("slow")
    undecided, _ = waiting(proxy.client("patient"), "pay", {})

    proxy.popen.terminate()
    assert state(undecided.wait(10)) == "pending_review"
    bank.release("slow")

    assert state(sending.wait()) == "effect_succeeded"
    assert proxy.wait() == 0


def test_a_client_that_exits_leaves_its_claimed_send_to_finish_and_starts_no_other(rig):
    bank = bank_of(rig)
    agent = rig.stdio("patient")
    mina = agent.process.reviewer()
    (sending, packet), (undecided, _) = waiting(agent, "slow", {}), waiting(agent, "pay", {})
    approve(mina, packet)
    bank.wait_for_call("slow")

    sending.cancel()
    agent.close()
    assert state(undecided.wait(10)) == "pending_review"
    bank.release("slow")

    assert agent.process.wait() == 0
    assert sql(rig, "SELECT state FROM packets WHERE id = ?", packet) == [("effect_succeeded",)]
    assert bank.sent() == 1


@pytest.mark.sqlite_only
def test_a_locked_store_lets_nothing_through(rig):
    bank = bank_of(rig)
    agent = rig.serve().client()

    with contextlib.closing(sqlite3.connect(rig.store_path, isolation_level=None)) as store:
        store.execute("BEGIN IMMEDIATE")
        assert verdict(agent.call("look")) == ("blocked", "store_unavailable")

    assert bank.sent() == 0
    assert agent.call("look")["structuredContent"]["receipt"] == 1


@pytest.mark.sqlite_only
def test_an_unwritable_store_sends_nothing_and_never_disowns_what_was_sent(rig):
    bank = bank_of(rig)
    proxy = rig.serve()
    agent, mina = proxy.client(), proxy.reviewer()
    pending = held(agent, "auto", {})
    unsent, sent = (approved(agent, mina, tool, {}) for tool in ("pay", "slow"))
    agent.start_call("slow")
    bank.wait_for_call("slow")

    with unwritable(rig, "INSERT ON events"):
        for tool in ("look", "checked", "pay"):
            assert verdict(agent.call(tool, {"n": 1})) == ("blocked", "store_unavailable")
        assert verdict(agent.resume(unsent)) == ("approved", "store_unavailable")
        assert mina.approve(pending).status == 503
        assert bank.sent() == 1

        # The lease lapses, and cannot be renewed.
        with unwritable(rig, "UPDATE OF lease_until ON packets WHEN NEW.lease_until"):
            sql(rig, "UPDATE packets SET lease_until = 0 WHERE id = ?", sent)
            for result in (agent.resume(sent), agent.call("slow")):
                assert verdict(result) == ("effect_unknown", "store_unavailable")
                assert "was not run" not in text(result)
            bank.release("slow")

    wait_until(lambda: state(agent.resume(sent)) == "effect_succeeded")
    assert state(agent.resume(unsent)) == "effect_succeeded"
    assert bank.sent() == 2
