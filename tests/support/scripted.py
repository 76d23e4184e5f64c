"""A test's hold on one scripted upstream: its script, its stored values and its ledger."""

import json
import sys

from tests.support import upstream
from tests.support.processes import free_port
from tests.support.upstream import write_json
from tests.support.waiting import wait_until


class Upstream:
    def __init__(self, rig, name, script, transport):
        self.name = name
        self.folder = rig.folder / "upstreams" / name
        self.port = free_port() if transport == "http" else None
        self.url = self.port and f"http://127.0.0.1:{self.port}/mcp"
        self.command = [sys.executable, "-I", "-S", upstream.__file__, str(self.folder)]
        self.process = None
        self._rig = rig
        self._script = {"methods": {}, "capabilities": {"tools": {"listChanged": True}}}
        (self.folder / "values").mkdir(parents=True)
        (self.folder / "released").mkdir()
        (self.folder / "ledger.jsonl").touch()
        self.script(**script)

    @property
    def entry(self):
        """What goes under `upstreams` in a configuration."""
        place = {"url": self.url} if self.url else {"command": self.command[0], "args": self.command[1:]}
        return place | {"pin": False}  # most tests change their tools as they go

    def start(self):
        """Start an HTTP upstream; the proxy starts those on stdio."""
        self.process = self._rig.spawn(self.name, [*self.command, str(self.port)])
        self.process.wait_for_port(self.port)

    def stop(self):
        self.process.kill()

    def restart(self):
        """Come back on the same port, with every session forgotten."""
        self.stop()
        self.start()

    def script(self, **changes):
        self._script |= changes
        write_json(self.folder / "script.json", self._script)

    def tool(self, name, **spec):
        """Add or replace a tool, as in `tool("pay", block="gate", drop=True)`."""
        self.script(tools=self._script["tools"] | {name: spec})

    def remove(self, name):
        self.script(tools={other: spec for other, spec in self._script["tools"].items() if other != name})

    def set(self, key, value):
        write_json(self.folder / "values" / key, value)

    def get(self, key):
        return json.loads((self.folder / "values" / key).read_text())

    def release(self, name):
        (self.folder / "released" / name).touch()

    def release_all(self):
        """A proxy that is stopping lets its sends finish, so none may stay blocked."""
        for steps in self._script["tools"].values():
            if "block" in steps:
                self.release(steps["block"])

    def ledger(self, method=None):
        """Entries {"pid", "message"}; over HTTP also "http", "headers" and "refused" (a status, or None)."""
        *whole_lines, _ = (self.folder / "ledger.jsonl").read_text().split("\n")
        entries = map(json.loads, whole_lines)
        return [entry for entry in entries if method is None or entry["message"].get("method") == method]

    def calls(self, tool=None):
        """The arguments of each call that arrived, bar those turned away for want of a session."""
        calls = [entry["message"]["params"] for entry in self.ledger("tools/call") if not entry.get("refused")]
        return [call.get("arguments") for call in calls if tool in (None, call["name"])]

    def sent(self, tool=None, arguments=None):
        """How many calls arrived, of this tool and with exactly these arguments where given."""
        return sum(arguments is None or arguments == seen for seen in self.calls(tool))

    def wait_for_call(self, tool, count=1):
        wait_until(lambda: self.sent(tool) >= count, f"{count} calls of {tool}")
