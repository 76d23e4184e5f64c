"""The least that a durable audit costs here: a relay that checks nothing, and commits one row before each request.

python -m bench.floor PORT
"""

import asyncio
import sqlite3
import sys
from subprocess import PIPE, Popen

import httptools
import uvloop

from bench.lab import ROOT, echo_command, free_port
from bench.load import Server

NAME = "bare relay"


async def serve(lab):
    port = free_port()
    command = [sys.executable, "-m", "bench.floor", port]
    return Server(NAME, await lab.listen(command, port, env={"PYTHONPATH": str(ROOT)}, cwd=lab.folder()), port)


class _Relay(asyncio.Protocol):
    """One request at a time, so it is good for latency alone."""

    def __init__(self, database, upstream):
        self._database, self._upstream = database, upstream
        self._parser, self._body = httptools.HttpRequestParser(self), b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._parser.feed_data(data)

    def on_body(self, chunk):
        self._body += chunk

    def on_message_complete(self):
        request, self._body = self._body, b""
        self._database.execute("INSERT INTO calls VALUES (?)", [len(request)])
        self._upstream.stdin.write(request + b"\n")
        self._upstream.stdin.flush()
        reply = self._upstream.stdout.readline() if b'"id"' in request else b""
        head = b"HTTP/1.1 %d OK\r\ncontent-length: %d\r\n\r\n" % (200 if reply else 202, len(reply))
        self._transport.write(head + reply)


async def _main(port):
    database = sqlite3.connect("floor.db", isolation_level=None)
    database.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE calls (size)")
    upstream = Popen(echo_command(), stdin=PIPE, stdout=PIPE)
    server = await asyncio.get_running_loop().create_server(lambda: _Relay(database, upstream), "127.0.0.1", port)
    await server.serve_forever()


if __name__ == "__main__":
    uvloop.run(_main(int(sys.argv[1])))
