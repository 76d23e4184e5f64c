"""A held call as a task, through the Tasks extension of the TypeScript client."""

import pytest

from tests.interop import official
from tests.support import MODERN, RpcError, status, text


def connect(rig, server):
    agent = official.typescript(rig, server, mode={"pin": MODERN}, withTasks=True)
    assert "outputSchema" in agent.tools()["pay"]  # From now on, the client checks a task's result against it.
    return agent


@pytest.fixture(scope="module", params=["stdio", "http"])
def agent(request, module_rig, proxy):
    server = official.over_stdio(module_rig) if request.param == "stdio" else official.over_http(module_rig, proxy)
    return connect(module_rig, server)


def hold(agent, payment):
    outcome = agent.call("pay", payment)
    assert (outcome["kind"], outcome["task"]["status"]) == ("task", "working")
    return outcome["task"]["taskId"]


def task(agent, verb, packet):
    return agent.start(f"tasks/{verb}", {"taskId": packet}).wait()


def test_an_allowed_call_is_no_task(agent, payment):
    outcome = agent.call("balance", payment)
    assert outcome["kind"] == "result"
    assert outcome["result"]["structuredContent"]["arguments"] == payment


def test_polling_resumes_an_approved_call_once(agent, bank, proxy, payment):
    packet = hold(agent, payment)
    assert task(agent, "get", packet)["status"] == "working"
    assert proxy.reviewer().approve(packet).status == 200
    assert bank.sent("pay", payment) == 0

    ended = task(agent, "wait", packet)
    assert ended["status"] == "completed"
    assert ended["result"]["structuredContent"]["arguments"] == payment
    assert task(agent, "get", packet)["result"] == ended["result"]
    assert bank.sent("pay", payment) == 1


def test_cancelling_withdraws_the_packet(agent, bank, proxy, payment):
    packet = hold(agent, payment)
    task(agent, "cancel", packet)
    assert proxy.reviewer().approve(packet).status == 409
    assert task(agent, "get", packet)["status"] == "cancelled"
    assert bank.sent("pay", payment) == 0


def test_a_denial_completes_the_task_with_an_error_result(agent, bank, proxy, payment):
    packet = hold(agent, payment)
    assert proxy.reviewer().deny(packet, note="Not this month.").status == 200

    ended = task(agent, "wait", packet)
    assert (ended["status"], ended["result"]["isError"]) == ("completed", True)
    assert status(ended["result"])["state"] == "denied"
    assert "Not this month." in text(ended["result"])
    assert bank.sent("pay", payment) == 0


def test_an_unknown_task_is_invalid_params(agent):
    with pytest.raises(RpcError) as caught:
        task(agent, "get", "no-such-task")
    assert caught.value.code == -32602


def test_a_task_survives_a_killed_proxy(module_rig, bank, proxy, payment):
    own = module_rig.serve()
    agent = connect(module_rig, official.over_http(module_rig, own))
    packet = hold(agent, payment)
    own.kill()
    own = own.restart()

    assert task(agent, "get", packet)["status"] == "working"
    assert own.reviewer().approve(packet).status == 200
    assert task(agent, "wait", packet)["result"]["structuredContent"]["arguments"] == payment
    assert bank.sent("pay", payment) == 1
