"""An MCP server of both eras that costs almost nothing, so that a timing shows the proxy in front of it.

    echo.py TOOLS          serve on standard input and output
    echo.py TOOLS PORT     serve Streamable HTTP on loopback

It lists `read`, `write` and as many more as make up TOOLS. Each returns its `text` argument.
"""

import sys

import msgspec

MODERN = "2026-07-28"
INFO = {"name": "echo", "version": "1"}
CACHE = {"ttlMs": 3_600_000, "cacheScope": "public"}
FIELDS = {"text": {"type": "string"}, "n": {"type": "integer"}, "files": {"type": "array", "items": {"type": "string"}}}


def tools(count):
    schema = {"type": "object", "properties": FIELDS, "required": ["text"]}
    names = ["read", "write", *(f"tool_{number}" for number in range(count - 2))]
    # Each schema differs, as real ones do, so that nobody can compile one for all.
    return [{"name": name, "description": "Echo.", "inputSchema": schema | {"title": name}} for name in names]


def result_for(method, params, listed):
    match method:
        case "tools/call":
            return {"content": [{"type": "text", "text": params["arguments"]["text"]}]}
        case "tools/list":
            return {"tools": listed, **CACHE}
        case "server/discover":
            meta = {"io.modelcontextprotocol/serverInfo": INFO}
            return {"supportedVersions": [MODERN], "capabilities": {"tools": {}}, "_meta": meta, **CACHE}
        case "initialize":
            return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": INFO}
        case "ping":
            return {}
    return None


def answer(raw, listed):
    request = msgspec.json.decode(raw)
    if "id" not in request or "method" not in request:
        return b""
    params = request.get("params") or {}
    reply = {"jsonrpc": "2.0", "id": request["id"]}
    if (result := result_for(request["method"], params, listed)) is None:
        reply["error"] = {"code": -32601, "message": "Method not found"}
    else:
        if "io.modelcontextprotocol/protocolVersion" in params.get("_meta", {}):
            result["resultType"] = "complete"
        reply["result"] = result
    return msgspec.json.encode(reply) + b"\n"


def serve_stdio(listed):
    """Whatever arrived together is answered in one write."""
    unread = bytearray()
    while chunk := sys.stdin.buffer.read1(2**16):
        unread += chunk
        if b"\n" in chunk:
            *lines, unread = unread.split(b"\n")
            sys.stdout.buffer.write(b"".join(answer(line, listed) for line in lines if line.strip()))
            sys.stdout.buffer.flush()


def serve_http(listed, port):
    # Imported here, since the stdio server's start is part of a timing.
    import asyncio

    import httptools
    import uvloop

    class Peer(asyncio.Protocol):
        def connection_made(self, transport):
            self.transport, self.parser, self.body = transport, httptools.HttpRequestParser(self), []

        def data_received(self, data):
            self.parser.feed_data(data)

        def on_body(self, chunk):
            self.body.append(chunk)

        def on_message_complete(self):
            status, reply = b"405 Method Not Allowed", b""
            if self.parser.get_method() == b"POST":
                reply = answer(b"".join(self.body), listed)
                status = b"200 OK" if reply else b"202 Accepted"
            self.body.clear()
            head = b"HTTP/1.1 %b\r\ncontent-type: application/json\r\ncontent-length: %d\r\n\r\n"
            self.transport.write(head % (status, len(reply)) + reply)

    async def serve():
        server = await asyncio.get_running_loop().create_server(Peer, "127.0.0.1", port)
        await server.serve_forever()

    uvloop.run(serve())


if __name__ == "__main__":
    count, *port = map(int, sys.argv[1:])
    serve_http(tools(count), *port) if port else serve_stdio(tools(count))
