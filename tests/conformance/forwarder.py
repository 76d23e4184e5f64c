"""Add an agent's token to each request, since the suite cannot send one and the proxy has no way to do without.

    TOKEN=... python forwarder.py PORT PROXY_PORT

All else passes as it came, Host and Origin above all, so that the suite tests the proxy's own checks of them.
"""

import asyncio
import contextlib
import os
import re
import sys


async def add_token(reader, writer):
    authorization = f"Authorization: Bearer {os.environ['TOKEN']}\r\n\r\n".encode()
    while True:
        head = await reader.readuntil(b"\r\n\r\n")
        writer.write(head.removesuffix(b"\r\n") + authorization)
        assert b"\r\ntransfer-encoding:" not in head.lower(), "only bodies of a stated length are forwarded"
        if length := re.search(rb"\r\ncontent-length: *(\d+)", head.lower()):
            writer.write(await reader.readexactly(int(length[1])))


async def copy(reader, writer):
    while data := await reader.read(65536):
        writer.write(data)


async def pump(move, reader, writer):
    """A hang-up passes too: it is how a client cancels."""
    with contextlib.closing(writer), contextlib.suppress(ConnectionError, asyncio.IncompleteReadError):
        await move(reader, writer)


async def main(port, proxy_port):
    async def forward(from_suite, to_suite):
        from_proxy, to_proxy = await asyncio.open_connection("127.0.0.1", proxy_port)
        await asyncio.gather(pump(add_token, from_suite, to_proxy), pump(copy, from_proxy, to_suite))

    async with await asyncio.start_server(forward, "127.0.0.1", port) as server:
        await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(main(*map(int, sys.argv[1:])))
