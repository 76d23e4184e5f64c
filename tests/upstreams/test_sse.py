"""Upstreams on the HTTP+SSE transport of 2024-11-05, which the proxy finds by itself."""

import asyncio
import gc

import pytest
from starlette.responses import Response

from proxy.wire.peer import Lost, NotSent
from tests.support import status, text
from tests.upstreams.remote import Front, call_once, notes_server, serving

# The SDK's SSE server leaves streams of its own unclosed.
pytestmark = pytest.mark.filterwarnings("ignore:Unclosed <MemoryObject:ResourceWarning")


@pytest.fixture(scope="module")
def served():
    notes = []
    front = Front(notes_server(notes).sse_app())
    with serving(front) as port:
        front.url, front.notes = f"http://127.0.0.1:{port}/sse", notes
        yield front
    front.app = front.instead = None
    gc.collect()  # while that filter holds


@pytest.fixture
def old(served):
    served.seen.clear()
    served.notes.clear()
    served.instead = lambda method, path, body: None
    return served


def test_an_approved_call_reaches_the_sdks_server_once_with_the_static_headers(rig, old):
    upstream = {"url": old.url, "headers": {"X-Api-Key": "k1"}}
    rig.configure(upstreams={"old": upstream}, tools={"old.note": {"risk": "write"}})
    proxy = rig.serve()
    agent = proxy.client()

    packet = status(agent.call("note", {"text": "hello"}))["packet"]
    assert proxy.reviewer().approve(packet).status == 200

    assert text(agent.resume(packet)) == "noted hello"
    assert old.notes == ["hello"]
    assert {request["headers"]["x-api-key"] for request in old.seen} == {"k1"}


@pytest.mark.parametrize(("code", "outcome"), [(404, NotSent), (401, NotSent), (502, Lost), (303, Lost)])
def test_a_status_tells_a_refused_call_from_a_lost_one(old, code, outcome):
    old.instead = lambda method, path, body: b"tools/call" in body and Response(status_code=code)
    with pytest.raises(outcome):
        call_once(old.url)
    assert old.count("tools/call") == 1


def test_a_call_that_was_accepted_is_lost_when_the_stream_ends(old):
    accepted = []

    async def ending_stream(scope, receive, send):
        stream = asyncio.ensure_future(old.app(scope, receive, send))
        accepted.append(stream)
        await asyncio.wait([stream])

    async def accept(scope, receive, send):
        await Response(status_code=202)(scope, receive, send)
        accepted[0].cancel()

    old.instead = lambda method, path, body: ending_stream if method == "GET" else b"tools/call" in body and accept
    with pytest.raises(Lost):
        call_once(old.url)
    assert old.count("tools/call") == 1


def test_an_endpoint_on_another_origin_gets_nothing(old):
    with serving(other := Front(Response(status_code=202)), lifespan="off") as port:
        event = Response(f"event: endpoint\ndata: http://127.0.0.1:{port}/messages\n\n", media_type="text/event-stream")
        old.instead = lambda method, path, body: method == "GET" and event
        with pytest.raises(NotSent, match="another origin"):
            call_once(old.url)
    assert other.seen == []


def test_a_wrong_address_is_reported_as_such(old):
    with pytest.raises(NotSent, match=r"refused the handshake.*404"):
        call_once(old.url + "-typo")
