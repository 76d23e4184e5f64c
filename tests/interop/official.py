"""Official clients, each in a process of its own, steered with the `call()`, `resume()` and `tools()` of the rig.

A test gets what the SDK returned to its caller, after the SDK's own checks; what the SDK threw is an `RpcError`.
"""

import json
import sys

from tests.interop import programs
from tests.support import HANDSHAKE
from tests.support.clients import StdioClient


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


def _start(rig, command, settings):
    process = rig.spawn("client", [*command, json.dumps(settings)], piped=True)
    return rig.connect(StdioClient(process, era=HANDSHAKE, handshake=False))
