"""Runs in FastMCP's own environment: fastmcp_main.py URL MODE PORT."""

import sys

import uvloop
from fastmcp import Client
from fastmcp.server import create_proxy


async def serve(url, mode, port):
    # Given a client that is already connected, the proxy shares it. By default it connects anew for each call.
    async with Client(url, mode=mode) as client:
        await create_proxy(client).run_http_async(
            host="127.0.0.1",
            port=int(port),
            json_response=True,
            log_level="error",
            uvicorn_config={"access_log": False},
        )


if __name__ == "__main__":
    uvloop.run(serve(*sys.argv[1:]))
