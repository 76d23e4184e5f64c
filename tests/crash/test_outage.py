"""While the store cannot even be read, the proxy does not know what has run, and must not say that it does."""

import contextlib

from tests.crash.bank import open_bank
from tests.crash.faulty import new_controls, serve
from tests.gate.steps import approved, state, verdict
from tests.support import status, text
from tests.support.stores import sql

ORDER = {"order": "sent"}


@contextlib.contextmanager
def unreadable(rig):
    sql(rig.store, "ALTER TABLE packets RENAME TO away")
    yield
    sql(rig.store, "ALTER TABLE away RENAME TO packets")


def test_a_call_that_was_sent_is_never_told_as_not_run(rig):
    bank = open_bank(rig)
    proxy = serve(rig, new_controls())
    agent, tasked = proxy.client(), proxy.client(capabilities={"extensions": {"io.modelcontextprotocol/tasks": {}}})
    packet = approved(agent, proxy.reviewer(), "pay", ORDER)
    assert state(agent.resume(packet)) == "effect_succeeded"

    with unreadable(rig):
        for result in (agent.resume(packet), agent.call("approval_cancel", {"packet": packet})):
            assert verdict(result) == ("effect_unknown", "store_unavailable")
            assert "not run" not in text(result)
        error = tasked.request("tasks/get", {"taskId": packet})["error"]
        assert status({"_meta": error["data"]})["state"] == "effect_unknown"
        assert "an earlier one may have run" in text(agent.call("pay", ORDER))

    assert state(agent.resume(packet)) == "effect_succeeded"
    assert bank.sent("pay") == 1
