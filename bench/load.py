"""Repeat jobs side by side, for a bounded time and count."""

import asyncio
import contextlib
import statistics
from functools import partial
from time import perf_counter
from typing import NamedTuple

from bench import usage
from bench.clients import MODERN, HttpClient
from bench.lab import PATIENCE

MOST_JOBS = 1_000_000
CONNECTIONS = 32


class Sample(NamedTuple):
    per_second: float
    median_ms: float
    cpu_us: float  # of the proxy, per job
    resident_mib: float


async def drive(pid, jobs, seconds, count=MOST_JOBS):
    """Each job starts again as soon as it is done."""
    latencies = []
    turns = iter(range(count))

    async def repeat(job):
        for _ in turns:
            began = perf_counter()
            await job()
            latencies.append((ended := perf_counter()) - began)
            if ended > start + seconds:
                return

    cpu, start = usage.cpu_seconds(pid), perf_counter()
    async with asyncio.timeout(seconds + PATIENCE):
        await asyncio.gather(*map(repeat, jobs))
    rate = len(latencies) / (perf_counter() - start)
    cpu_each = (usage.cpu_seconds(pid) - cpu) / len(latencies)
    return Sample(rate, statistics.median(latencies) * 1e3, cpu_each * 1e6, usage.resident_mib(pid))


def median(samples):
    return Sample(*map(statistics.median, zip(*samples, strict=True)))


class Server:
    """A proxy that serves MCP over HTTP. Each sample has new connections, since servers close idle ones."""

    def __init__(self, name, process, port, headers=None):
        self.name = name
        self.process = process
        self.pid = process.pid
        self.port = port
        self._headers = headers

    @contextlib.asynccontextmanager
    async def clients(self, count, era=MODERN):
        with contextlib.ExitStack() as stack:
            opened = [await HttpClient.open(self.port, era, self._headers) for _ in range(count)]
            yield [stack.enter_context(contextlib.closing(client)) for client in opened]

    async def calls(self, seconds, connections=CONNECTIONS, era=MODERN, count=MOST_JOBS, **call):
        async with self.clients(connections, era) as clients:
            return await drive(self.pid, [partial(client.echo, **call) for client in clients], seconds, count)
