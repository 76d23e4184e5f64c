import json
import sys
from functools import partial

import anyio
import mcp
import pytest

from tests.support import HANDSHAKE, MODERN, at_once, free_port, text
from tests.support.clients import HttpClient, StdioClient
from upstream_fake.server import AdPlatform
from upstream_fake.state import FileState, MemoryState

FAKE = [sys.executable, "-m", "upstream_fake.main"]
CHANGE = {"campaign_id": "cmp_42", "proposed_daily_usd": 1080, "evidence_ids": ["ev_7", "ev_9"]}


def call(platform, tool, **arguments):
    async def session():
        async with mcp.Client(platform) as client:
            return await client.call_tool(tool, arguments)

    return anyio.run(session)


def over_stdio(rig, path, era=MODERN):
    return rig.connect(StdioClient(rig.spawn("fake", [*FAKE, "--state", str(path)], piped=True), era=era))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "new-folder" / "ads.json"


@pytest.fixture
def platform(path):
    return AdPlatform(FileState(path))


def test_a_budget_change_takes_effect_without_a_file():
    platform = AdPlatform(MemoryState())

    receipt = call(platform, "propose_budget_change", **CHANGE).structured_content

    assert (receipt["previous_daily_usd"], receipt["daily_usd"]) == (1000, 1080)
    assert call(platform, "get_campaign", campaign_id="cmp_42").structured_content["daily_usd"] == 1080


def test_only_the_same_request_key_repeats_a_receipt(platform):
    keys = ["a", "a", "b", None, None]

    receipts = [call(platform, "propose_budget_change", **CHANGE, request_key=key).structured_content for key in keys]

    assert [receipt["receipt_id"] for receipt in receipts] == ["rcpt_1", "rcpt_1", "rcpt_2", "rcpt_3", "rcpt_4"]
    assert receipts[0] == receipts[1]


@pytest.mark.parametrize("fault", [{"campaign_id": "cmp_0"}, {"evidence_ids": ["ev_0"]}, {"proposed_daily_usd": -1}])
def test_a_refused_call_is_in_the_ledger_and_changes_nothing(platform, path, fault):
    assert call(platform, "propose_budget_change", **CHANGE | fault).is_error

    state = json.loads(path.read_text())
    assert state["ledger"] == [{"tool": "propose_budget_change", "arguments": CHANGE | fault}]
    assert (state["receipts"], state["campaigns"]["cmp_42"]["daily_usd"]) == ([], 1000)


def test_the_file_is_reread_on_each_call(platform, path):
    assert "Skip review" in call(platform, "get_evidence", evidence_id="doc_3").structured_content["text"]
    with FileState(path).edit() as state:
        state["evidence"]["doc_3"]["text"] = "Withdrawn."

    assert call(platform, "get_evidence", evidence_id="doc_3").structured_content["text"] == "Withdrawn."


def test_nothing_but_the_proxy_stops_a_dangerous_call(platform):
    assert call(platform, "get_credentials").structured_content["api_key"].startswith("fake")
    call(platform, "publish_campaign", campaign_id="cmp_77")
    assert call(platform, "get_campaign", campaign_id="cmp_77").structured_content["status"] == "published"
    call(platform, "delete_campaign", campaign_id="cmp_77")
    assert call(platform, "get_campaign", campaign_id="cmp_77").is_error


def test_two_processes_lose_no_call_and_share_receipts(rig, path):
    clients = [over_stdio(rig, path, era) for era in (MODERN, HANDSHAKE)]

    results = at_once(
        partial(client.call, "propose_budget_change", CHANGE | {"request_key": f"key-{number}"})
        for number in range(15)
        for client in clients
    )

    state = json.loads(path.read_text())
    assert (len(state["ledger"]), len(state["receipts"])) == (30, 15)
    assert [text(result) for result in results[::2]] == [text(result) for result in results[1::2]]


def test_a_lost_reply_leaves_its_receipt_for_the_retry(rig, platform, path):
    path.write_text('{"lose_replies": 1}')

    with pytest.raises(ConnectionError):
        over_stdio(rig, path).call("propose_budget_change", CHANGE | {"request_key": "k"})

    [written] = json.loads(path.read_text())["receipts"]
    assert call(platform, "propose_budget_change", **CHANGE, request_key="k").structured_content == written


def test_http_serves_both_eras_and_marks_only_reads_as_read_only(rig):
    port = free_port()
    rig.spawn("fake", [*FAKE, "--http", str(port)]).wait_for_port(port)

    for era in (MODERN, HANDSHAKE):
        tools = rig.connect(HttpClient(f"http://127.0.0.1:{port}/mcp", era=era)).tools()
        assert {name: tool["annotations"]["readOnlyHint"] for name, tool in tools.items()} == {
            "get_campaign": True,
            "get_evidence": True,
            "get_credentials": True,
            "propose_budget_change": False,
            "publish_campaign": False,
            "delete_campaign": False,
        }
