"""mcp-hangar: a gateway that keeps a call open until it is approved over REST."""

import asyncio
import contextlib
import json
from functools import partial

import aiohttp

from bench.clients import arguments, check_echo
from bench.connection import Connection
from bench.lab import PATIENCE, echo_command, free_port
from bench.load import Server, drive
from bench.peers import INSTALLED

NAME = "mcp-hangar"
PROGRAM = INSTALLED / "mcp-hangar" / "bin" / "mcp-hangar"
POLL_SECONDS = 0.002
SETTINGS = {"MCP_TRACING_ENABLED": "false", "MCP_ALLOW_ABSOLUTE_PATHS": "true", "HANGAR_CONFIG_STRICT": "1"}
QUICKEST = {
    "logging": {"level": "ERROR"},
    "hot_loading": {"enabled": False},  # which would ask a public registry for servers
    "config_reload": {"enabled": False},
    "rate_limit": {"rps": 1_000_000, "burst": 1_000_000},
}
# Only as a front door does it list the upstream's tools, and without tokens that works on stdio alone.
FRONT_DOOR = {
    "tool_access": {"mode": "front_door"},
    "auth": {"stdio": {"principal": {"id": "bot", "tenant_id": "local", "roles": ["viewer"]}}},
}


class Installation:
    def __init__(self, lab):
        self._lab = lab
        self._folder = lab.folder()

    def _command(self, sections, *options):
        echo = {"mode": "subprocess", "command": echo_command(), "tools": {"approval_list": ["write"]}}
        config = self._folder / "config.yaml"
        config.write_text(json.dumps({"mcp_servers": {"echo": echo}} | QUICKEST | sections))
        return [PROGRAM, "serve", "--config", config, "--log-level", "ERROR", *options]

    async def serve(self):
        port = free_port()
        command = self._command({}, "--http", "--host", "127.0.0.1", "--port", port)
        return Hangar(NAME, await self._lab.listen(command, port, env=SETTINGS, cwd=self._folder), port)

    def stdio(self):
        return self._lab.spawn(self._command(FRONT_DOOR), env=SETTINGS, cwd=self._folder, piped=True)


class Hangar(Server):
    """A held call does not tell its approval's id, so the reviewer has to find it."""

    async def approvals_polled(self, seconds, connections):
        taken = set()

        async def next_id(reviewer):
            while not (pending := {it["approval_id"] for it in await reviewer.get("/api/approvals")} - taken):
                await asyncio.sleep(POLL_SECONDS)
            taken.add(approval := pending.pop())
            return approval

        return await self._approvals(seconds, connections, next_id)

    async def approvals_pushed(self, seconds, connections):
        turn = asyncio.Lock()
        url = f"ws://127.0.0.1:{self.port}/api/ws/events"
        async with aiohttp.ClientSession() as session, session.ws_connect(url) as events:
            await events.send_json({"type": "subscribe", "event_types": ["ToolApprovalRequested"]})
            await events.receive_json(timeout=PATIENCE)

            async def next_id(reviewer):
                async with turn:
                    return (await events.receive_json())["approval_id"]

            return await self._approvals(seconds, connections, next_id)

    async def _approvals(self, seconds, connections, next_id):
        async def cycle(client, reviewer):
            sent = arguments()
            batch = {"calls": [{"mcp_server": "echo", "tool": "write", "arguments": sent}]}
            result, _ = await asyncio.gather(client.call("hangar_call", batch), approve(reviewer))
            (outcome,) = json.loads(result["content"][0]["text"])["results"]
            check_echo(outcome.get("result") or outcome, sent)

        async def approve(reviewer):
            await reviewer.post(f"/api/approvals/{await next_id(reviewer)}/resolve", {"decision": "approve"})

        async with self.clients(connections) as clients:
            with contextlib.ExitStack() as stack:
                reviewers = [stack.enter_context(contextlib.closing(await Connection.open(self.port))) for _ in clients]
                return await drive(
                    self.pid, [partial(cycle, *it) for it in zip(clients, reviewers, strict=True)], seconds
                )
