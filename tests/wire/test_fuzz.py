"""Seeded, spoilt input from either side: first to the readers alone, then through a real proxy."""

import json
import os
import random

import pytest

from proxy.wire.framing import Events, Lines, Oversize, id_in
from proxy.wire.messages import Malformed, decode, decode_from_client, decode_from_upstream, encode_for_client
from tests.crash import EXHAUSTIVE
from tests.support import HANDSHAKE, MODERN, status
from tests.support.clients import Client, messages
from tests.wire.mutating import garbled, reshaped, spoilt

READS, EXCHANGES = (100_000, 1500) if EXHAUSTIVE else (1000, 20)
INTERNAL = "Second Key met an internal error"
TEXT = {"type": "text", "text": "ok"}
ELICIT = {"method": "elicitation/create", "params": {"message": "?", "requestedSchema": {"type": "object"}}}
REQUESTS = [
    ("tools/call", {"name": "look", "arguments": {"a": [1]}, "_meta": {"progressToken": 1, "second-key/run": "r"}}),
    ("tools/call", {"name": "pay", "arguments": {"a": 1}, "requestState": "s", "inputResponses": {"q": {}}}),
    ("tools/call", {"name": "approval_cancel", "arguments": {"packet": "pkt_0"}}),
    ("tools/call", {"name": "approval_resume", "arguments": {"packet": "pkt_0", "arguments": {}}}),
    ("tools/list", {"cursor": ""}),
    ("prompts/list", {"cursor": "0"}),
    ("prompts/get", {"name": "greet", "arguments": {"who": "x"}}),
    ("resources/read", {"uri": "note://a"}),
    ("resources/subscribe", {"uri": "note://a"}),
    ("completion/complete", {"ref": {"type": "ref/prompt", "name": "greet"}, "argument": {"name": "who", "value": ""}}),
    ("logging/setLevel", {"level": "info"}),
    ("tasks/get", {"taskId": "pkt_0"}),
    ("notifications/cancelled", {"requestId": 1}),
]
REPLIES = [
    {"result": {"content": [TEXT], "structuredContent": {"a": 1}, "isError": False, "_meta": {"a": 1}}},
    {"result": {"resultType": "input_required", "inputRequests": {"q": ELICIT}, "requestState": "s"}},
    {"error": {"code": -32000, "message": "no", "data": {"http_status": 500}}},
]
ASIDES = [
    {"method": "notifications/progress", "params": {"progressToken": 1, "progress": 1}},
    {"method": "notifications/message", "params": {"level": "info", "data": "x"}},
    {"method": "notifications/cancelled", "params": {"requestId": "q"}},
    {"method": "notifications/resources/updated", "params": {"uri": "note://a", "_meta": {}}},
    {"method": "notifications/tools/list_changed", "params": {"_meta": {}}},
    {"id": "q", **ELICIT},
    {"id": "q", "method": "ping"},
]
MESSAGES = [
    *(Client().message(*request) for request in REQUESTS),
    *({"jsonrpc": "2.0", "id": 1, **reply} for reply in REPLIES),
    *({"jsonrpc": "2.0", **aside} for aside in ASIDES),
]


@pytest.fixture
def chance(request):
    return random.Random(request.node.name + os.environ.get("FUZZ_SEED", ""))


@pytest.mark.parametrize("read", [decode_from_client, decode_from_upstream])
def test_a_message_is_refused_or_can_be_written_back_unchanged(chance, read):
    outcomes = set()
    for _ in range(READS):
        raw = spoilt(chance, chance.choice(MESSAGES))
        try:
            message = read(raw)
        except Malformed as malformed:
            assert "error" in json.loads(encode_for_client(malformed.response)), raw
            assert isinstance(id_in(raw), int | str | None), raw
            outcomes.add("refused")
        else:
            assert decode(encode_for_client(message)) == message, raw
            assert read is decode_from_upstream or message == json.loads(raw), raw
            outcomes.add("read")
    assert outcomes == {"refused", "read"}


@pytest.mark.parametrize("reader", [Lines, Events])
def test_a_stream_reads_the_same_however_it_is_cut(chance, reader):
    def read(stream, size):
        instance = reader(limit=100)
        found = [item for at in range(0, len(stream), size) for item in instance.feed(stream[at : at + size])]
        bodies = [getattr(item, "data", item) for item in found]
        assert all(len(body) <= 100 or isinstance(body, Oversize) for body in bodies), stream
        return [None if isinstance(body, Oversize) else body for body in bodies]

    for _ in range(READS // 5):
        bodies = [json.dumps(chance.choice(MESSAGES)).encode() for _ in range(3)]
        stream = b"".join(garbled(chance, b"id: 1\nretry: 5\r\nevent: message\ndata: %b\n\n" % it) for it in bodies)
        assert read(stream, chance.randint(1, 50)) == read(stream, len(stream) + 1), stream


@pytest.fixture(scope="module")
def proxy(module_rig):
    methods = {
        "prompts/list": {"result": {"prompts": [{"name": "greet", "arguments": [{"name": "who"}]}]}},
        "resources/list": {"result": {"resources": [{"name": "a", "uri": "note://a"}]}},
    }
    capabilities = {"tools": {}, "prompts": {}, "resources": {"subscribe": True}, "logging": {}}
    module_rig.upstream("bank", ["look", "pay"], methods=methods, capabilities=capabilities)
    module_rig.upstream("piped", ["look", "pay"])
    module_rig.upstream("streamed", ["look", "pay"], transport="http", reply="sse", era=HANDSHAKE)
    reads = ("*.look", "bank.prompts/get", "bank.resources/read")
    module_rig.configure(
        upstreams={"bank": {"prefix": ""}},
        tools={name: {"risk": "read"} for name in reads} | {"*.pay": {"risk": "write"}},
    )
    return module_rig.serve()


@pytest.mark.parametrize("era", [HANDSHAKE, MODERN])
def test_no_request_upsets_the_proxy_or_gets_a_write_through(chance, proxy, module_rig, era):
    client = proxy.client(era=era, capabilities={"extensions": {"io.modelcontextprotocol/tasks": {}}})

    for _ in range(EXCHANGES):
        message = client.message(*chance.choice(REQUESTS))
        raw = spoilt(chance, message)
        reply = client.post(raw, client.headers_for(message))
        assert reply.status < 500 and INTERNAL not in reply.body.decode(), raw

    assert client.call("look")["structuredContent"]["arguments"] == {}
    assert module_rig.upstreams["bank"].sent("pay") == 0


@pytest.mark.parametrize("era", [HANDSHAKE, MODERN])
@pytest.mark.parametrize("name", ["piped", "streamed"])
def test_no_upstream_message_upsets_the_proxy_or_leaves_a_call_unanswered(chance, proxy, module_rig, name, era):
    client, upstream, mina = proxy.client(era=era), module_rig.upstreams[name], proxy.reviewer()
    # For an older client the proxy goes round by itself, at leisure, for as long as this script asks for input.
    replies = REPLIES if era == MODERN else [it for it in REPLIES if "resultType" not in it.get("result", ())]

    for number in range(EXCHANGES // 2):
        ((kind, reply),) = chance.choice(replies).items()
        steps = {"notify": reshaped(chance, chance.choice(ASIDES)), kind: reshaped(chance, reply)}
        tool = "look" if number % 5 else "pay"
        upstream.tool(tool, **steps)
        call = {"name": f"{name}__{tool}", "arguments": {"number": number, "era": era}}
        if tool == "pay":
            assert mina.approve(status(client.call(*call.values()))["packet"]).status == 200
        sent = client.message("tools/call", call, meta={"progressToken": 1})
        answer = client.post(sent)
        *_, response = messages(answer.headers, answer.body.splitlines(keepends=True))
        assert response["id"] == sent["id"] and INTERNAL not in json.dumps(response), steps

    upstream.tool("look")
    assert client.call(f"{name}__look")["structuredContent"]["arguments"] == {}
