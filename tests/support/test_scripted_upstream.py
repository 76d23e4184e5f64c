"""Every count of what was sent rests on the scripted upstream, so it is checked with no proxy in between."""

import anyio
import mcp
import pytest

from tests.support import HANDSHAKE, MODERN, RpcError
from tests.support.clients import HttpClient, StdioClient

TOOLS = {
    "echo": {},
    "read": {"get": "budget-{id}"},
    "write": {"set": {"budget-{id}": "amount"}},
    "slow": {"progress": 2, "block": "gate"},
    "broken": {"error": {"code": -32000, "message": "broken"}},
    "lossy": {"drop": True},
}


def connect(rig, upstream, era):
    if upstream.url:
        return rig.connect(HttpClient(upstream.url, era=era))
    return rig.connect(StdioClient(rig.spawn("upstream", upstream.command, piped=True), era=era))


@pytest.mark.parametrize("era", [HANDSHAKE, MODERN])
@pytest.mark.parametrize(("transport", "reply"), [("stdio", "json"), ("http", "json"), ("http", "sse")])
def test_tools_behave_as_scripted(rig, era, transport, reply):
    upstream = rig.upstream("up", TOOLS, transport=transport, era=era, reply=reply, page_size=4)
    client = connect(rig, upstream, era)

    assert list(client.tools()) == list(TOOLS)
    slow = client.start_call("slow", meta={"progressToken": "p"})
    assert client.wait_for_notification("notifications/progress")["progressToken"] == "p"
    assert client.call("echo", {"a": 1})["structuredContent"] == {"receipt": 1, "arguments": {"a": 1}}
    assert not slow.done
    upstream.release("gate")
    assert slow.wait()["structuredContent"]["receipt"] == 2
    client.call("write", {"id": 7, "amount": 5})
    assert client.call("read", {"id": 7})["structuredContent"] == {"value": 5}
    with pytest.raises(RpcError, match="broken"):
        client.call("broken")
    with pytest.raises(ConnectionError):
        client.call("lossy")
    assert (upstream.sent("lossy"), upstream.sent()) == (1, 6)


def test_a_forgotten_session_answers_404_and_is_not_counted_as_sent(rig):
    upstream = rig.upstream("up", ["echo"], transport="http")
    client = connect(rig, upstream, HANDSHAKE)
    upstream.restart()

    assert client.post(client.message("tools/call", {"name": "echo"})).status == 404
    assert upstream.sent() == 0


@pytest.mark.parametrize("era", [HANDSHAKE, MODERN])
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_the_official_client_finds_its_era(rig, era, transport):
    upstream = rig.upstream("up", ["echo"], transport=transport, era=era)

    async def call():
        async with mcp.Client(upstream.url or mcp.StdioServerParameters(**upstream.entry)) as client:
            return client.protocol_version, (await client.call_tool("echo", {})).structured_content

    assert anyio.run(call) == (era, {"receipt": 1, "arguments": {}})
