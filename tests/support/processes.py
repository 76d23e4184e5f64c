"""Child processes that keep their stderr, and the proxy as one."""

import os
import random
import socket
import subprocess
import tempfile
from pathlib import Path

from tests.support.clients import MODERN, HttpClient
from tests.support.forking import Fork, can_fork
from tests.support.review import Reviewer, fetch
from tests.support.waiting import PATIENCE, wait_until

TRACEBACK = "Traceback (most recent call last)"


def free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it before its server binds it."""
    while True:
        port = random.SystemRandom().randrange(10000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port


def run(command, text, *, cwd, env):
    """Run a command to its end, with this text as its input."""
    if not can_fork(command, env):
        return subprocess.run(command, input=text, capture_output=True, text=True, cwd=cwd, env=env, timeout=PATIENCE)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for stream, content in zip(streams, (text, "", ""), strict=True):
            stream.write_text(content)
        fork = Fork(command, streams, cwd, env)
        try:
            code = fork.wait(PATIENCE)
        finally:
            fork.kill()
        return subprocess.CompletedProcess(command, code, *(stream.read_text() for stream in streams[1:]))


class Process:
    def __init__(self, command, log, *, cwd, env, piped=False, prepare=None):
        """`prepare` is called inside a `second-key` process, before its command."""
        self.log = log
        self._checked = 0
        with log.open("wb") as file:
            if prepare or (can_fork(command, env) and not piped):
                self.popen = Fork(command, [os.devnull, log, log], cwd, env, prepare)
            else:
                stdin, stdout = (subprocess.PIPE, subprocess.PIPE) if piped else (subprocess.DEVNULL, file)
                self.popen = subprocess.Popen(command, stdin=stdin, stdout=stdout, stderr=file, cwd=cwd, env=env)
        self.pid = self.popen.pid

    @property
    def stderr(self):
        return self.log.read_text(errors="replace")

    @property
    def running(self):
        return self.popen.poll() is None

    def wait(self):
        return self.popen.wait(PATIENCE)

    def stop(self):
        """SIGTERM; returns the exit code."""
        self.popen.terminate()
        try:
            return self.wait()
        finally:
            self.kill()

    def kill(self):
        """kill -9."""
        self.popen.kill()
        self.wait()

    def wait_for_port(self, port):
        def accepts():
            assert self.running, f"exited with {self.popen.returncode}:\n{self.stderr}"
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        wait_until(accepts, f"{self.log.stem} to listen on {port}")

    def take_traceback(self):
        """Stderr since the last look, if it holds a traceback. A test that expects one calls this itself."""
        stderr = self.stderr
        fresh, self._checked = stderr[self._checked :], len(stderr)
        return fresh if TRACEBACK in fresh else None


class Proxy(Process):
    """`second-key serve`, or `second-key stdio` with its review side."""

    def __init__(self, command, log, *, rig, port, **options):
        super().__init__(command, log, **options)
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self._rig = rig
        again = {"env": options["env"], "prepare": options.get("prepare")}
        self._again = lambda: rig.spawn("serve", command, kind=Proxy, rig=rig, port=port, **again)

    def ready(self):
        self.wait_for_port(self.port)
        assert fetch("GET", f"{self.url}/healthz").status == 200
        return self

    def restart(self):
        """Stop a server if it still runs, and return a new one on the same port. Clients need making anew."""
        self.stop()
        return self._again().ready()

    def client(self, agent=None, *, era=MODERN, run=None, headers=None, **options):
        """An MCP client over HTTP, as this agent or else the first."""
        own = {"Authorization": f"Bearer {self._rig.token(agent or self._rig.first('agents'))}"}
        own |= {"Second-Key-Run": run} if run else {}
        return self._rig.connect(HttpClient(f"{self.url}/mcp", era=era, headers=own | (headers or {}), **options))

    def reviewer(self, name=None):
        """The review API, as this reviewer or else the first."""
        self.wait_for_port(self.port)
        return Reviewer(self.url, self._rig.token(name or self._rig.first("reviewers")))
