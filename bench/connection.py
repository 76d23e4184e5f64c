"""One keep-alive HTTP connection to loopback. It shares the cores with what it times, so it does very little."""

import asyncio
from typing import NamedTuple

import httptools
import msgspec


class WrongReply(Exception):
    """Something that is being timed did not do its work, so no figure of this run counts."""


class Reply(NamedTuple):
    status: int
    headers: list[tuple[bytes, bytes]]
    body: bytes

    def header(self, name):
        return [value.decode() for key, value in self.headers if key.lower() == name.encode()]


class Connection(asyncio.Protocol):
    def __init__(self, port, headers):
        self.headers = {"host": f"127.0.0.1:{port}", "content-type": "application/json", **headers}
        self._parser = httptools.HttpResponseParser(self)
        self._headers, self._body = [], []
        self._reply = None

    @classmethod
    async def open(cls, port, headers=None):
        connection = cls(port, headers or {})
        await asyncio.get_running_loop().create_connection(lambda: connection, "127.0.0.1", port)
        return connection

    def head(self, method, path, headers=None):
        """All of a request but its length and body, to be built once and sent often."""
        lines = "".join(f"{name}: {value}\r\n" for name, value in (self.headers | (headers or {})).items())
        return f"{method} {path} HTTP/1.1\r\n{lines}content-length: ".encode()

    def send(self, head, body=b""):
        self._reply = asyncio.get_running_loop().create_future()
        self._transport.write(b"%b%d\r\n\r\n%b" % (head, len(body), body))
        return self._reply

    async def fetch(self, method, path, body=b"", *, status=200, headers=None):
        reply = await self.send(self.head(method, path, headers), body)
        if reply.status != status:
            raise WrongReply(f"{method} {path} answered {reply.status}: {reply.body[:300]}")
        return reply

    async def get(self, path):
        return msgspec.json.decode((await self.fetch("GET", path)).body)

    async def post(self, path, value):
        return msgspec.json.decode((await self.fetch("POST", path, msgspec.json.encode(value))).body)

    def close(self):
        self._transport.close()

    def connection_made(self, transport):
        self._transport = transport

    def connection_lost(self, error):
        if self._reply and not self._reply.done():
            self._reply.set_exception(WrongReply("the connection closed before the reply"))

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_header(self, name, value):
        self._headers.append((name, value))

    def on_body(self, chunk):
        self._body.append(chunk)

    def on_message_complete(self):
        if not self._reply.done():
            self._reply.set_result(Reply(self._parser.get_status_code(), self._headers, b"".join(self._body)))
        self._headers, self._body = [], []
