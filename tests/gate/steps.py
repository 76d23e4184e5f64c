"""Steps that most tests of the gate take."""

import secrets

from tests.support import status, stores, wait_until

PROGRESS = "notifications/progress"


def verdict(result):
    return status(result)["state"], status(result)["reason"]


def state(result):
    return status(result)["state"]


def held(agent, tool, arguments):
    """Make a call that must wait for a review, and give its packet."""
    result = agent.call(tool, arguments)
    assert state(result) == "pending_review", result
    return status(result)["packet"]


def approve(reviewer, packet, **body):
    reply = reviewer.approve(packet, **body)
    assert reply.status == 200, reply
    return reply.json


def approved(agent, reviewer, tool, arguments):
    return approve(reviewer, held(agent, tool, arguments))["id"]


def waiting(agent, tool, arguments):
    """Start a call, and give it with its packet once the proxy reports that it waits."""
    token = secrets.token_hex(4)
    call = agent.start_call(tool, arguments, meta={"progressToken": token})
    reports = wait_until(lambda: [it for it in agent.notified(PROGRESS) if it["progressToken"] == token], "progress")
    return call, reports[0]["message"].rpartition("/")[2]


def refusal(reply):
    return reply.status, reply.json["reason"]


def sql(rig, statement, *ids):
    """The two databases mark their parameters differently, so the ids go into the text."""
    for packet in ids:
        statement = statement.replace("?", f"'{packet}'", 1)
    return stores.sql(rig.store, statement)
