"""A webhook receiver and a mail server on loopback, which can be down for a while."""

import base64
import email
import email.policy
import json
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller
from standardwebhooks import Webhook

from tests.support import free_port, wait_until

SECRET = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class Hooks:
    """Each path is a target. `status` says what it answers, and one in `silent` answers when the server closes."""

    def __init__(self):
        self.requests, self.status, self.silent = [], {}, set()
        self._closing = threading.Event()
        hooks = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                name, body = self.path[1:].partition("?")[0], self.rfile.read(int(self.headers["Content-Length"]))
                status, silent = hooks.status.get(name, 204), name in hooks.silent
                hooks.requests.append((name, dict(self.headers), body, status))
                if silent:
                    hooks._closing.wait()
                    return
                self.send_response(status)
                self.send_header("Location", "/elsewhere")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=[0.01]).start()

    def entry(self, name, **more):
        return {"webhook": f"http://127.0.0.1:{self.port}/{name}?key=hush-hush", "secret": "${HOOK_SECRET}", **more}

    def events(self, name, packet=None):
        """Every attempt, verified by the Standard Webhooks project's library."""
        return [
            Webhook(SECRET).verify(body, headers) | {"id": headers["webhook-id"], "status": status}
            for target, headers, body, status in self.requests
            if target == name and (packet is None or json.loads(body)["data"].get("packet") == packet)
        ]

    def wait(self, name, packet, count=1):
        wait_until(lambda: len(self.events(name, packet)) >= count, f"{count} events at {name}")
        return self.events(name, packet)

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()


class Mailbox:
    def __init__(self):
        self.port, self.envelopes = free_port(), []
        self.url = f"mailto://127.0.0.1:{self.port}?from=proxy@example.com&to=mina@example.com"
        self._server = None

    async def handle_DATA(self, server, session, envelope):
        self.envelopes.append(envelope)
        return "250 OK"

    def start(self):
        self._server = Controller(self, hostname="127.0.0.1", port=self.port, server_hostname="localhost")
        self._server.start()

    def mails(self):
        return [email.message_from_bytes(it.content, policy=email.policy.default) for it in self.envelopes]

    def close(self):
        if self._server:
            self._server.stop()
