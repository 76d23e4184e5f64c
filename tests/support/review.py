"""Plain HTTP requests, and the review API on top of them."""

import contextlib
import json
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from urllib.parse import urlencode, urlsplit

from tests.support.waiting import PATIENCE, wait_until


@dataclass
class Reply:
    status: int
    headers: HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


def as_bytes(body):
    return body if isinstance(body, bytes) else json.dumps(body).encode()


def fetch(method, url, body=None, headers=None):
    """One request. The body is bytes or a JSON value; a header set to None is left out."""
    parts = urlsplit(url)
    headers = ({} if body is None else {"Content-Type": "application/json"}) | (headers or {})
    with contextlib.closing(HTTPConnection(parts.netloc, timeout=PATIENCE)) as connection:
        connection.request(
            method,
            parts._replace(scheme="", netloc="").geturl(),
            None if body is None else as_bytes(body),
            {name: value for name, value in headers.items() if value is not None},
        )
        with connection.getresponse() as response:
            return Reply(response.status, response.headers, response.read())


class Reviewer:
    """Decisions return the `Reply`, whatever its status; reads insist on 200 and return the JSON."""

    def __init__(self, url, token):
        self.url = url
        self.token = token

    def request(self, method, path, body=None, headers=None):
        return fetch(method, self.url + path, body, {"Authorization": f"Bearer {self.token}"} | (headers or {}))

    def get(self, path):
        reply = self.request("GET", path)
        assert reply.status == 200, reply
        return reply.json

    def packets(self, **filters):
        return self.get(f"/api/packets?{urlencode(filters)}")["packets"]

    def pending(self, **filters):
        return self.packets(state="pending_review", **filters)

    def packet(self, packet):
        return self.get(f"/api/packets/{packet}")

    def events(self, packet):
        """The names of the packet's events, in order."""
        return [event["event"] for event in self.packet(packet)["events"]]

    def policy(self):
        return self.get("/api/policy")

    def wait_for_state(self, packet, state):
        wait_until(lambda: self.packet(packet)["state"] == state, f"{packet} to be {state}")
        return self.packet(packet)

    def approve(self, packet, digest=None, **body):
        """Approve the digest on the card, unless another is given."""
        return self._decide(packet, "approve", {"digest": digest or self.packet(packet)["digest"], **body})

    def deny(self, packet, **body):
        return self._decide(packet, "deny", body)

    def cancel(self, packet, **body):
        return self._decide(packet, "cancel", body)

    def resolve(self, packet, outcome, note="Checked upstream."):
        return self._decide(packet, "resolve", {"outcome": outcome, "note": note})

    def _decide(self, packet, decision, body):
        return self.request("POST", f"/api/packets/{packet}/{decision}", body)
