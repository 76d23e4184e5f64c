"""MCP clients over HTTP and stdio, and the check that every call's result goes through."""

import asyncio
import itertools

import msgspec

from bench.connection import Connection, WrongReply

MODERN, HANDSHAKE = "2026-07-28", "2025-11-25"
INFO = {"name": "bench", "version": "1"}
ENVELOPE = {"protocolVersion": MODERN, "clientCapabilities": {}, "clientInfo": INFO}
META = msgspec.Raw(msgspec.json.encode({f"io.modelcontextprotocol/{key}": value for key, value in ENVELOPE.items()}))
INITIALIZE = {"protocolVersion": HANDSHAKE, "capabilities": {}, "clientInfo": INFO}
INITIALIZED = b'{"jsonrpc":"2.0","method":"notifications/initialized"}'
USUAL_CHARACTERS = 200

_numbers = itertools.count(1)


def arguments(size=USUAL_CHARACTERS):
    """No two calls are alike, so neither a cache nor a mixed-up reply can pass."""
    number = next(_numbers)
    return {"text": f"call {number} ".ljust(size, "x"), "n": number}


def check_echo(result, sent):
    content = result.get("content") or [{}]
    if result.get("isError") or content[0].get("text") != sent["text"]:
        raise WrongReply(f"call {sent['n']} was answered with {str(result)[:500]}")


class Client:
    def __init__(self, era):
        self.era = era

    async def request(self, method, params):
        number = next(_numbers)
        if self.era == MODERN:
            params = {**params, "_meta": META}
        body = msgspec.json.encode({"jsonrpc": "2.0", "id": number, "method": method, "params": params})
        response = await self._exchange(number, method, params.get("name"), body)
        if response.get("id") != number or "result" not in response:
            raise WrongReply(f"{method} was answered with {str(response)[:500]}")
        return response["result"]

    def call(self, tool, sent):
        return self.request("tools/call", {"name": tool, "arguments": sent})

    async def echo(self, tool="read", size=USUAL_CHARACTERS, **more):
        sent = arguments(size) | more
        check_echo(await self.call(tool, sent), sent)

    async def tools(self):
        return {tool["name"] for tool in (await self.request("tools/list", {}))["tools"]}


class HttpClient(Client):
    """One connection, and in the handshake era one session."""

    def __init__(self, connection, era):
        super().__init__(era)
        self.close = connection.close
        self._connection = connection
        self._heads = {}

    @classmethod
    async def open(cls, port, era, headers=None):
        connection = await Connection.open(port, {"accept": "application/json, text/event-stream", **(headers or {})})
        if era == HANDSHAKE:
            hello = {"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": INITIALIZE}
            reply = await connection.fetch("POST", "/mcp", msgspec.json.encode(hello))
            if sessions := reply.header("mcp-session-id"):
                connection.headers["mcp-session-id"] = sessions[0]
        connection.headers["mcp-protocol-version"] = era
        if era == HANDSHAKE:
            await connection.fetch("POST", "/mcp", INITIALIZED, status=202)
        return cls(connection, era)

    async def _exchange(self, number, method, name, body):
        if (head := self._heads.get((method, name))) is None:
            routing = {"mcp-method": method} | ({"mcp-name": name} if name else {})
            head = self._connection.head("POST", "/mcp", routing if self.era == MODERN else None)
            self._heads[method, name] = head
        status, _, text = await self._connection.send(head, body)
        if status != 200:
            raise WrongReply(f"{method} was answered with HTTP {status}: {text[:500]}")
        if not text.startswith(b"{"):  # an event stream, whose last event is the response
            text = (b"\n" + text).rpartition(b"\ndata:")[2].partition(b"\n")[0]
        return msgspec.json.decode(text)


class StdioClient(Client):
    """Any number of requests in flight on one process's pipes."""

    def __init__(self, process, era):
        super().__init__(era)
        self._process = process
        self._waiting = {}
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def open(cls, process, era):
        client = cls(process, era)
        if era == HANDSHAKE:
            await client.request("initialize", INITIALIZE)
            process.stdin.write(INITIALIZED + b"\n")
        return client

    def _exchange(self, number, method, name, body):
        self._waiting[number] = response = asyncio.get_running_loop().create_future()
        self._process.stdin.write(body + b"\n")
        return response

    async def _read(self):
        async for line in self._process.stdout:
            message = msgspec.json.decode(line)
            if "method" not in message:
                self._waiting.pop(message["id"]).set_result(message)
        for response in self._waiting.values():
            if not response.done():
                response.set_exception(WrongReply("the process ended before it answered"))
