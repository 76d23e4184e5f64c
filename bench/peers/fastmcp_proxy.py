"""FastMCP's proxy in front of an HTTP server."""

from pathlib import Path

from bench.lab import free_port
from bench.load import Server
from bench.peers import INSTALLED

MODES = ("legacy", "auto")
SETTINGS = {
    "FASTMCP_CHECK_FOR_UPDATES": "off",
    "FASTMCP_TELEMETRY_MODE": "off",
    "FASTMCP_SHOW_SERVER_BANNER": "false",
    "FASTMCP_LOG_LEVEL": "ERROR",
}


async def serve(lab, url, mode):
    port = free_port()
    command = [INSTALLED / "fastmcp" / "bin" / "python", Path(__file__).with_name("fastmcp_main.py"), url, mode, port]
    return Server(f"FastMCP, {mode} upstream", await lab.listen(command, port, env=SETTINGS), port)
