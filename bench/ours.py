"""Second Key as it comes: tokens, the schema check, pins, a policy, and the durable audit. Nothing is turned off."""

import contextlib
import hashlib
import json
import secrets
import sys
from functools import partial
from pathlib import Path

from bench.clients import USUAL_CHARACTERS, arguments, check_echo
from bench.connection import Connection, WrongReply
from bench.lab import echo_command, free_port
from bench.load import MOST_JOBS, Server, drive

NAME = "Second Key"
PROGRAM = Path(sys.executable).with_name("second-key")
USUAL_RULES = 50
MOST_PENDING = 20_000  # the default is the size of the largest backlog, and calls are held on top of that
CONDITIONS = [
    ("deny", "input.text.startsWith('DROP TABLE')"),
    ("deny", "has(input.n) && input.n < 0"),
    ("review", "size(input.text) > 10000000"),
]


def policy(count, on_called=None):
    """Rules for other tools, and some whose conditions are evaluated on every call and never hold."""
    on_called = on_called or len(CONDITIONS)
    rules = []
    for number in range(count):
        effect, when = CONDITIONS[number] if number < len(CONDITIONS) else ("deny", f"input.n == -{number}")
        tool = ["echo.read", "echo.write"] if number < on_called else f"echo.tool_{number}"
        rules.append({"id": f"rule-{number}", "tool": tool, "when": when, "effect": effect})
    return rules


def _hashed(token):
    return hashlib.sha256(token.encode()).hexdigest()


class Installation:
    """A configuration and its store, which any number of processes may share."""

    def __init__(self, lab, *, url=None, listed=2, **sections):
        self._lab = lab
        self.folder = lab.folder()
        self.config = self.folder / "config.yaml"
        self.agent_token, self.reviewer_token = secrets.token_hex(24), secrets.token_hex(24)
        command, *args = echo_command(listed)
        self.document = {
            "upstreams": {"echo": {"url": url} if url else {"command": command, "args": args}},
            "agents": {"bot": {"token_sha256": _hashed(self.agent_token), "max_open": MOST_PENDING}},
            "reviewers": {"mina": {"token_sha256": _hashed(self.reviewer_token)}},
            "tools": {"echo.*": {"risk": "write"}, "echo.read": {"risk": "read"}},
            "rules": policy(USUAL_RULES),
        } | sections
        self.config.write_text(json.dumps(self.document, indent=2))

    def command(self, *words):
        return [PROGRAM, *words, "--config", self.config]

    async def serve(self):
        port = free_port()
        process = await self._lab.listen(self.command("serve", "--listen", f"127.0.0.1:{port}"), port)
        return SecondKey(process, port, self)

    def stdio(self):
        return self._lab.spawn(self.command("stdio", "--listen", f"127.0.0.1:{free_port()}"), piped=True)


class SecondKey(Server):
    def __init__(self, process, port, installation):
        super().__init__(NAME, process, port, {"authorization": f"Bearer {installation.agent_token}"})
        self._reviewer = {"authorization": f"Bearer {installation.reviewer_token}"}

    async def reviewer(self):
        return contextlib.closing(await Connection.open(self.port, self._reviewer))

    async def approvals(self, seconds, connections=1, count=MOST_JOBS, size=USUAL_CHARACTERS):
        async def cycle(client, reviewer):
            sent, status = await hold(client, size)
            await approve(reviewer, status)
            await resume(client, sent, status)

        async with self.clients(connections) as clients:
            with contextlib.ExitStack() as stack:
                jobs = [partial(cycle, client, stack.enter_context(await self.reviewer())) for client in clients]
                return await drive(self.pid, jobs, seconds, count)


async def hold(client, size=USUAL_CHARACTERS):
    sent = arguments(size)
    result = await client.call("write", sent)
    status = result.get("_meta", {}).get("second-key/status", {})
    if status.get("state") != "pending_review":
        raise WrongReply(f"a call was not held: {str(result)[:500]}")
    return sent, status


def approve(reviewer, status):
    return reviewer.post(f"/api/packets/{status['packet']}/approve", {"digest": status["digest"]})


async def resume(client, sent, status, **options):
    check_echo(await client.call("approval_resume", {"packet": status["packet"], **options}), sent)
