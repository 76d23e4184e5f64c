"""A store that cannot grow. The kernel refuses the writes, by a limit on file size, which takes no privilege."""

import resource
from pathlib import Path

import pytest

from tests.crash import promises
from tests.crash.bank import open_bank
from tests.crash.faulty import new_controls, serve
from tests.gate.steps import approve, approved, held, state, verdict
from tests.support import status, wait_until

pytestmark = pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux, to limit another process")
ROOM = 50_000
REFUSED = ("blocked", "store_unavailable")


def limit_files(proxy, size):
    _, ceiling = resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(proxy.pid, resource.RLIMIT_FSIZE, (ceiling if size is None else size, ceiling))


@pytest.mark.sqlite_only
def test_a_full_disk_refuses_calls_until_there_is_room_again(rig):
    bank = open_bank(rig)
    proxy = serve(rig, new_controls())
    agent, mina = proxy.client(), proxy.reviewer()
    pending, unsent = held(agent, "pay", {"order": "pending"}), approved(agent, mina, "pay", {"order": "unsent"})

    # The disk fills in the middle of a write, and then has no room even for the log.
    limit_files(proxy, Path(f"{rig.store_path}-wal").stat().st_size + ROOM)
    wait_until(lambda: status(agent.call("free", {"order": "filling"})), "the disk to fill")
    limit_files(proxy, 0)
    sent = bank.sent()
    for tool in ("free", "pay", "checked"):
        assert verdict(agent.call(tool, {"order": "refused"})) == REFUSED
    assert verdict(agent.resume(unsent)) == ("approved", "store_unavailable")
    assert mina.approve(pending).status == 503
    assert bank.sent() == sent

    limit_files(proxy, None)
    assert status(agent.call("free", {"order": "after"})) is None
    approve(mina, pending)
    assert [state(agent.resume(packet)) for packet in (pending, unsent)] == ["effect_succeeded"] * 2
    assert bank.sent("pay") == 2
    rig.reload(proxy, policy_version="after")
    wait_until(lambda: "reloaded" in proxy.stderr, "the log to go on")

    def outcomes():
        return [it["event"] for it in rig.events() if it["tool"] == "bank.free"].count("effect_succeeded")

    wait_until(lambda: outcomes() == bank.sent("free"), "the outcomes that found no room")
    promises.check_chain(rig)
