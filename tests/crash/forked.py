"""Proxies forked from a parent that has done the imports, which are most of the time that one takes to start."""

import multiprocessing

from store.packets import LEASE_MS
from tests.crash.launcher import Controls, launch
from tests.support.processes import Proxy

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "tests.crash.launcher",
        "pytest",  # each child imports its parent's main module
        "proxy.cli.run",
        "proxy.review.site",
        "proxy.review.notify.running",
        "proxy.wire.http_server",
        "mcp.shared.inbound",
        "mcp.server.transport_security",
        "uvicorn.protocols.http.auto",
        "uvloop",
    ]
)


def new_controls():
    return _CONTEXT.RawValue(Controls)


class _Fork(_CONTEXT.Process):
    """Answers to what the rig asks of a `subprocess.Popen`."""

    @property
    def returncode(self):
        return self.exitcode

    def poll(self):
        return self.exitcode

    def wait(self, timeout):
        self.join(timeout)
        assert self.exitcode is not None, f"process {self.pid} did not end"
        return self.exitcode


class ForkedProxy(Proxy):
    def __init__(self, rig, controls, *, port=None, lease_ms=LEASE_MS, poll_seconds=0.05):
        self.port = port or rig.port
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = rig.folder / "logs" / f"{len(rig.processes)}-serve.log"
        self.log.touch()
        self._rig, self._checked = rig, 0
        self._again = lambda: ForkedProxy(rig, controls, port=port, lease_ms=lease_ms, poll_seconds=poll_seconds)
        arguments = ["serve", "--listen", f"127.0.0.1:{self.port}", "--config", str(rig.config_path)]
        self.popen = _Fork(
            target=launch,
            args=(arguments, self.log, rig.workspace, rig.environment(), controls, lease_ms, poll_seconds),
        )
        self.popen.start()
        self.pid = self.popen.pid
        rig.processes.append(self)
