"""One call from proposal to ending, by an agent and reviewers who try again whenever they get no answer."""

from http.client import HTTPException
from typing import NamedTuple

from tests.support import status, wait_until
from tests.support.clients import HttpClient, messages
from tests.support.review import Reviewer

NOT_RUN = ("blocked", "pending_review", "approved", "denied", "expired", "cancelled", "approval_invalid")


class Plot(NamedTuple):
    tool: str
    approvers: tuple[str, ...] = ("mina",)
    edit: bool = False
    deny: bool = False


PLOTS = {
    "allowed": Plot("free", approvers=()),
    "approved": Plot("pay"),
    "quorum": Plot("pair", approvers=("mina", "omar")),
    "edited": Plot("pay", edit=True),
    "denied": Plot("pay", approvers=(), deny=True),
    "facts": Plot("checked"),
    "keyed": Plot("keyed"),
    "on_approval": Plot("auto"),
}


class Story:
    """`proxies.pick()` gives the URL for each attempt."""

    def __init__(self, plot, order, rig, ledger, proxies):
        self.plot = plot
        self.order = order
        self.asked = {"order": order, "amount": 5}
        self.approved = self.asked | ({"amount": 4} if plot.edit else {})
        self.packet = self.digest = None
        self.acknowledged = []  # the packet and reviewer of each decision that was answered with 200
        self.ending = None  # the last state that the agent was told
        self._rig, self._ledger, self._proxies = rig, ledger, proxies

    @property
    def sends(self):
        return self._ledger.calls(self.plot.tool, self.order)

    def play(self):
        if self.plot.tool == "free":  # the agent's own repeat would be a second call
            self._attempt(lambda: self._call("free", self.asked))
            return
        self._until(self._hold)
        if self.plot.deny:
            self._until(lambda: self._decide("mina", "deny", {}))
        for reviewer in self.plot.approvers:
            patch = [{"op": "replace", "path": "/amount", "value": 4}] if self.plot.edit else None
            self._until(lambda who=reviewer, patch=patch: self._decide(who, "approve", {"patch": patch}))
        if self.plot.tool == "auto":  # a resume would send it too
            self._until(self._left_by_itself)
        self._until(self._resume)

    def _until(self, step):
        wait_until(lambda: self._attempt(step), f"a step of {self.order}")

    def _attempt(self, step):
        try:
            return step()
        except (OSError, HTTPException):
            return False

    def _hold(self):
        told = self._call(self.plot.tool, self.asked)
        self.packet, self.digest = told.get("packet"), told.get("digest")
        return told["state"] == "pending_review"

    def _decide(self, reviewer, decision, body):
        reply = self._reviewer(reviewer).request(
            "POST", f"/api/packets/{self.packet}/{decision}", {"digest": self.digest, **body}
        )
        assert reply.status in (200, 409, 503), reply  # 409: an attempt that got no answer had counted
        if reply.status == 200:
            self.acknowledged.append((reply.json["id"], reviewer))
        return reply.status != 503

    def _left_by_itself(self):
        reply = self._reviewer("mina").request("GET", f"/api/packets/{self.packet}")
        return reply.status == 200 and reply.json["state"].startswith("effect_")

    def _resume(self):
        told = self._call("approval_resume", {"packet": self.packet, "wait_seconds": 0})
        if told["state"] == "effect_unknown":
            return told["reason"] != "store_unavailable" and self.plot.tool != "keyed"
        return told["state"] not in ("blocked", "approved", "effect_started")

    def _call(self, tool, arguments):
        """Gives the reply's status, having held it against the ledger."""
        client = HttpClient(
            f"{self._proxies.pick()}/mcp", headers={"Authorization": f"Bearer {self._rig.token('bot')}"}
        )
        before = self.sends
        reply = client.post(client.message("tools/call", {"name": tool, "arguments": arguments}))
        *_, response = messages(reply.headers, reply.body.splitlines(keepends=True))
        # A proxy that starts while its upstream is down knows of no tool, and puts the status in an error.
        result = response.get("result") or {"_meta": response["error"].get("data") or {}, "isError": True}
        assert status(result) or not result.get("isError"), response
        told = status(result) or {"state": "effect_succeeded"}
        self.ending = told["state"]
        if self.ending in NOT_RUN:
            # With `on_approval`, it may leave between the reply and this look.
            assert not (before if self.plot.tool == "auto" else self.sends), f"a false 'not run': {result}"
        elif self.ending == "effect_succeeded":
            assert result["structuredContent"]["arguments"] in self.sends, f"a false success: {result}"
        return told

    def _reviewer(self, name):
        return Reviewer(self._proxies.pick(), self._rig.token(name))
