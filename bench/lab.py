"""A throwaway folder, and the processes that are started in it and end with it."""

import asyncio
import contextlib
import os
import shutil
import socket
import sys
import tempfile
from pathlib import Path
from subprocess import DEVNULL, PIPE

from bench.connection import WrongReply

ROOT = Path(__file__).resolve().parent.parent
PATIENCE = 60


def echo_command(tools=2):
    return [sys.executable, str(ROOT / "bench" / "echo.py"), str(tools)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Lab:
    async def __aenter__(self):
        # The system's temporary folder may be in memory, where a durable write is free.
        parent = ROOT / ".cache" / "bench"
        parent.mkdir(parents=True, exist_ok=True)
        self._root = Path(tempfile.mkdtemp(dir=parent))
        self._processes = []
        self._cleanup = contextlib.ExitStack()
        return self

    async def __aexit__(self, kind, error, traceback):
        for process in reversed(self._processes):
            await stop(process)
        self._cleanup.close()
        if isinstance(error, Exception):
            for log in sorted(self._root.glob("*.log")):
                if tail := log.read_text(errors="replace")[-1500:]:
                    print(f"--- {log.name}\n{tail}", file=sys.stderr)
        shutil.rmtree(self._root)

    def afterwards(self, step):
        """Do this once the processes have ended."""
        self._cleanup.callback(step)

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self._root))

    async def spawn(self, command, *, env=None, cwd=None, piped=False):
        """It gets none of the user's settings, credentials or HTTP proxies."""
        bare = {"PATH": os.environ["PATH"], "HOME": str(self._root), "LANG": "C.UTF-8"}
        stream = PIPE if piped else DEVNULL
        with (self._root / f"{len(self._processes)}-{Path(command[0]).name}.log").open("wb") as log:
            process = await asyncio.create_subprocess_exec(
                *map(str, command),
                stdin=stream,
                stdout=stream,
                stderr=log,
                cwd=cwd or self._root,
                env=bare | (env or {}),
                limit=2**26,
            )
        self._processes.append(process)
        return process

    async def listen(self, command, port, **options):
        """Start a server, and wait until it accepts connections."""
        process = await self.spawn(command, **options)
        async with asyncio.timeout(PATIENCE):
            while process.returncode is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        return process
                await asyncio.sleep(0.02)
        raise WrongReply(f"{command[0]} exited with {process.returncode}")

    async def http_echo(self):
        port = free_port()
        await self.listen([*echo_command(), port], port)
        return f"http://127.0.0.1:{port}/mcp"


async def stop(process):
    with contextlib.suppress(ProcessLookupError):
        if process.stdin:
            process.stdin.close()
        process.terminate()
        try:
            await asyncio.wait_for(process.wait(), 10)
        except TimeoutError:
            process.kill()
            await process.wait()
