"""A held call completes in every official client, none of which knows anything of approvals."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.interop import official
from tests.support import status, text, wait_until

CLIENTS = {
    "python-1": (official.python, {"major": 1}),
    "python-2-handshake": (official.python, {"mode": "legacy"}),
    "python-2-modern": (official.python, {"mode": "auto"}),
    "typescript-1": (official.typescript, {"major": 1}),
    "typescript-2-handshake": (official.typescript, {"mode": "legacy"}),
    "typescript-2-modern": (official.typescript, {"mode": {"pin": "2026-07-28"}}),
}


@pytest.fixture(params=["stdio", "http"])
def server(request, module_rig, proxy):
    return official.over_stdio(module_rig) if request.param == "stdio" else official.over_http(module_rig, proxy)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_held_call_completes(module_rig, bank, proxy, server, payment, client):
    start, options = CLIENTS[client]
    agent = start(module_rig, server, **options)
    assert "outputSchema" in agent.tools()["pay"]  # Some clients check results only against a tool they have listed.

    held = agent.call("pay", payment)
    packet = status(held)["packet"]
    assert held["isError"]
    assert packet in text(held)
    assert status(agent.resume(packet))["state"] == "pending_review"
    assert bank.sent("pay", payment) == 0

    assert proxy.reviewer().approve(packet).status == 200
    resumed, repeated = agent.resume(packet), agent.call("pay", payment)
    assert not resumed.get("isError")
    assert resumed["structuredContent"]["arguments"] == payment
    assert repeated["structuredContent"] == resumed["structuredContent"]
    assert bank.sent("pay", payment) == 1


def test_the_inspector_resumes_a_held_call(module_rig, bank, proxy, payment):
    server = official.over_stdio(module_rig)
    packet = status(official.inspector(module_rig, server, "pay", payment, era="legacy"))["packet"]
    assert bank.sent("pay", payment) == 0

    assert proxy.reviewer().approve(packet).status == 200
    resumed = official.inspector(module_rig, server, "approval_resume", {"packet": packet}, era="legacy")
    assert resumed["structuredContent"]["arguments"] == payment
    assert bank.sent("pay", payment) == 1


def test_the_modern_inspector_waits_out_a_held_call_as_a_task(module_rig, bank, proxy, payment):
    server, reviewer = official.over_http(module_rig, proxy), proxy.reviewer()

    def held():
        return [each["id"] for each in reviewer.pending() if reviewer.packet(each["id"])["arguments"] == payment]

    with ThreadPoolExecutor() as pool:
        call = pool.submit(official.inspector, module_rig, server, "pay", payment, era="modern")
        [packet] = wait_until(lambda: call.result() if call.done() else held(), "the call to be held")
        assert bank.sent("pay", payment) == 0
        assert reviewer.approve(packet).status == 200
        assert call.result()["structuredContent"]["arguments"] == payment
    assert bank.sent("pay", payment) == 1
