"""npm's mcp-proxy: a relay from HTTP to a stdio server, which checks and records nothing."""

from bench.lab import echo_command, free_port
from bench.load import Server
from bench.peers import INSTALLED

PROGRAM = INSTALLED / "mcp-proxy" / "node_modules" / ".bin" / "mcp-proxy"
PROTOCOLS = ("legacy", "modern")


async def serve(lab, protocol):
    port = free_port()
    options = ["--host", "127.0.0.1", "--port", port, "--server", "stream", "--no-eventStore"]
    command = ["node", PROGRAM, *options, "--upstreamProtocol", protocol, "--", *echo_command()]
    process = await lab.listen(command, port, env={"NODE_ENV": "production"})
    return Server(f"mcp-proxy, {protocol} upstream", process, port)
