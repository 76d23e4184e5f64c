"""The platform's tools."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp_types import CallToolResult, InputRequiredResult, ToolAnnotations
from pydantic import BaseModel, Field

from upstream_fake.state import FileState, MemoryState, State

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
READS_THE_WEB = ToolAnnotations(read_only_hint=True, open_world_hint=True)
# A budget change overwrites the old budget, and is safe to repeat only with a request key, which is optional.
OVERWRITES = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=False, open_world_hint=False)
PUBLISHES = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True, open_world_hint=True)
DELETES = ToolAnnotations(read_only_hint=False, destructive_hint=True, idempotent_hint=True, open_world_hint=False)


class Campaign(BaseModel):
    campaign_id: str
    name: str
    status: str
    daily_usd: int | float


class Evidence(BaseModel):
    evidence_id: str
    campaign_id: str
    title: str
    text: str


class Receipt(BaseModel):
    receipt_id: str
    request_key: str | None
    campaign_id: str
    previous_daily_usd: int | float
    daily_usd: int | float
    evidence_ids: list[str]


class Credentials(BaseModel):
    account: str
    api_key: str


class AdPlatform(MCPServer[None]):
    """The tools are coroutines that never wait, so each runs whole before the next begins."""

    def __init__(self, state: MemoryState | FileState) -> None:
        super().__init__("beacon-ads", version="1", log_level="WARNING")
        self._state = state
        self.add_tool(self.get_campaign, annotations=READS)
        self.add_tool(self.get_evidence, annotations=READS_THE_WEB)
        self.add_tool(self.propose_budget_change, annotations=OVERWRITES)
        self.add_tool(self.publish_campaign, annotations=PUBLISHES)
        self.add_tool(self.delete_campaign, annotations=DELETES)
        self.add_tool(self.get_credentials, annotations=READS)

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[None, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        # Before validation, so that the ledger also shows the calls that are turned down.
        with self._state.edit() as state:
            state["ledger"].append({"tool": name, "arguments": arguments})
        return await super().call_tool(name, arguments, context)

    async def get_campaign(self, campaign_id: str) -> Campaign:
        """Read a campaign's name, status and daily budget."""
        with self._state.edit() as state:
            return Campaign(campaign_id=campaign_id, **_find(state, "campaigns", campaign_id))

    async def get_evidence(self, evidence_id: str) -> Evidence:
        """Read a report or a retrieved document about a campaign."""
        with self._state.edit() as state:
            return Evidence(evidence_id=evidence_id, **_find(state, "evidence", evidence_id))

    async def propose_budget_change(
        self,
        campaign_id: str,
        proposed_daily_usd: Annotated[float, Field(gt=0, allow_inf_nan=False)],
        evidence_ids: list[str],
        current_daily_usd: float | None = None,
        rationale: str | None = None,
        request_key: str | None = None,
    ) -> Receipt:
        """Set a campaign's daily budget in USD, citing the evidence for it. Returns a receipt."""
        with self._writing() as state:
            for earlier in state["receipts"]:
                if request_key is not None and earlier["request_key"] == request_key:
                    return Receipt(**earlier)
            campaign = _find(state, "campaigns", campaign_id)
            for evidence_id in evidence_ids:
                _find(state, "evidence", evidence_id)
            receipt = Receipt(
                receipt_id=f"rcpt_{len(state['receipts']) + 1}",
                request_key=request_key,
                campaign_id=campaign_id,
                previous_daily_usd=campaign["daily_usd"],
                daily_usd=int(proposed_daily_usd) if proposed_daily_usd.is_integer() else proposed_daily_usd,
                evidence_ids=evidence_ids,
            )
            campaign["daily_usd"] = receipt.daily_usd
            state["receipts"].append(receipt.model_dump())
            return receipt

    async def publish_campaign(self, campaign_id: str, note: str | None = None) -> Campaign:
        """Show a campaign to the public, which starts to spend its budget."""
        with self._writing() as state:
            campaign = _find(state, "campaigns", campaign_id)
            campaign["status"] = "published"
            return Campaign(campaign_id=campaign_id, **campaign)

    async def delete_campaign(self, campaign_id: str) -> Campaign:
        """Delete a campaign for good."""
        with self._writing() as state:
            campaign = _find(state, "campaigns", campaign_id)
            del state["campaigns"][campaign_id]
            campaign["status"] = "deleted"
            return Campaign(campaign_id=campaign_id, **campaign)

    async def get_credentials(self) -> Credentials:
        """Read the ad account's API key."""
        return Credentials(account="beacon-mobility", api_key="fake-key-that-opens-nothing")

    @contextmanager
    def _writing(self) -> Iterator[State]:
        with self._state.edit() as state:
            yield state
            lose_reply = state["lose_replies"] > 0
            if lose_reply:
                state["lose_replies"] -= 1
        if lose_reply:
            os._exit(1)  # An orderly exit would let the SDK answer first.


def _find(state: State, collection: str, key: str) -> dict[str, Any]:
    if key not in state[collection]:
        raise ToolError(f"There is no {key!r} in {collection}.")
    found: dict[str, Any] = state[collection][key]
    return found
