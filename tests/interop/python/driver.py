"""The official Python client, 1.x or 2.x. Each line on stdin names one of its methods to call."""

import contextlib
import json
import signal
import sys

import anyio
import mcp
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared._httpx_utils import create_mcp_http_client


@contextlib.asynccontextmanager
async def transport(server):
    if "url" in server:
        async with (
            create_mcp_http_client(headers=server["headers"]) as http,
            streamable_http_client(server["url"], http_client=http) as streams,
        ):
            yield streams[:2]
    else:
        async with stdio_client(mcp.StdioServerParameters(**server)) as streams:
            yield streams


@contextlib.asynccontextmanager
async def connect(server, major, **options):
    if major == 1:
        async with transport(server) as streams, mcp.ClientSession(*streams) as session:
            await session.initialize()
            yield session
    else:
        async with mcp.Client(transport(server), **options) as client:
            yield client


async def perform(client, method, params):
    try:
        result = await {"tools/list": client.list_tools, "tools/call": client.call_tool}[method](**params)
    except Exception as error:
        return {"error": {"code": None, "message": repr(error)}}
    return {"result": result.model_dump(mode="json", by_alias=True, exclude_none=True)}


async def main():
    async with connect(**json.loads(sys.argv[1])) as client:
        async for line in anyio.wrap_file(sys.stdin):
            request = json.loads(line)
            outcome = await perform(client, request["method"], request["params"])
            print(json.dumps({"id": request["id"], **outcome}), flush=True)


if __name__ == "__main__":
    # The rig closes stdin first, and leaving that way also ends a proxy that the client started.
    signal.signal(signal.SIGTERM, lambda *_: None)
    anyio.run(main)
