"""Official clients, each in a process of its own, steered with the `call()`, `resume()` and `tools()` of the rig.

A test gets what the SDK returned to its caller, after the SDK's own checks; what the SDK threw is an `RpcError`.
"""

import json
import subprocess
import sys

from tests.interop import programs
from tests.support import HANDSHAKE
from tests.support.clients import StdioClient
from tests.support.waiting import PATIENCE


def over_stdio(rig):
    """The client starts the proxy itself."""
    return programs.launch(rig.command("stdio"))


def over_http(rig, proxy):
    return {"url": f"{proxy.url}/mcp", "headers": {"Authorization": f"Bearer {rig.token(rig.first('agents'))}"}}


def typescript(rig, server, *, major=2, **options):
    command = [programs.node(), programs.HERE / "node" / "driver.mjs"]
    return _start(rig, command, {"server": server, "major": major, **options})


def python(rig, server, *, major=2, **options):
    command = [sys.executable if major == 2 else programs.python_with_sdk1(), programs.HERE / "python" / "driver.py"]
    return _start(rig, command, {"server": server, "major": major, **options})


def inspector(rig, server, tool, arguments, *, era):
    """One call by the Inspector's command line, which connects anew each time."""
    servers = rig.folder / "inspector.json"
    servers.write_text(
        json.dumps({"mcpServers": {"proxy": {"type": "http" if "url" in server else "stdio", **server}}})
    )
    command = [*programs.npm_program("mcp-inspector", node_at_least=22), "--cli", "--format", "json"]
    command += ["--config", servers, "--server", "proxy", "--protocol-era", era]
    command += ["--method", "tools/call", "--tool-name", tool, "--tool-args-json", json.dumps(arguments)]
    own_home = rig.environment({"HOME": str(rig.folder)})  # It keeps state there.
    done = subprocess.run(command, capture_output=True, text=True, cwd=rig.workspace, env=own_home, timeout=PATIENCE)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)["result"]


def _start(rig, command, settings):
    process = rig.spawn("client", [*command, json.dumps(settings)], piped=True)
    return rig.connect(StdioClient(process, era=HANDSHAKE, handshake=False))
