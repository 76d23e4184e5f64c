"""Sections with a backlog of pending packets, a tenth of which have a call waiting on them."""

import asyncio
import statistics
from functools import partial
from time import perf_counter

from bench import usage
from bench.connection import WrongReply
from bench.growth.calls import throughput, warm_calls
from bench.growth.commands import run
from bench.growth.pages import page_times
from bench.lab import PATIENCE
from bench.load import CONNECTIONS, drive
from bench.ours import Installation, approve, hold, resume

APPROVALS = 20
WAIT_SECONDS = 300


async def pending(lab, count, seconds, **sections):
    installation = Installation(lab, **sections)
    proxy = await installation.serve()
    figures = throughput("Allowed calls, empty store", await warm_calls(proxy, seconds))
    held = []

    async def keep(client):
        held.append(await hold(client))

    async with proxy.clients(CONNECTIONS) as clients:
        figures |= throughput("Holds", await drive(proxy.pid, [partial(keep, it) for it in clients], PATIENCE, count))
    if len(held) < count:
        raise WrongReply(f"only {len(held)} of {count} calls were held in time")
    await proxy.approvals(0)  # so that the history is not empty
    other = await installation.serve()
    async with proxy.clients(count // 10) as clients:
        pairs = zip(clients, held, strict=False)
        waits = [asyncio.create_task(resume(client, *call, wait_seconds=WAIT_SECONDS)) for client, call in pairs]
        try:
            await proxy.calls(seconds / 2)  # by its end the waiting calls have been taken in
            figures |= throughput("Allowed calls, with the backlog", await proxy.calls(seconds))
            figures["Idle CPU (% of a core)"] = await _idle_percent(proxy.pid, seconds * 3)
            if any(wait.done() for wait in waits):
                raise WrongReply("a call did not wait for its approval")
            figures |= await _approval_times(other, held, waits)
            figures["Hold, approve, result (ms)"] = (await proxy.approvals(seconds / 2)).median_ms
            figures |= await page_times(proxy, installation)
            figures["Resident memory (MiB)"] = usage.resident_mib(proxy.pid)
        finally:
            for wait in waits:
                wait.cancel()
    return figures | {"`pending` (ms)": (await run(lab, installation.command("pending"), b"echo.write")).ms}


async def postgres(lab, count, seconds):
    """CPU and memory are the proxy's alone."""
    from tests.support.postgres import PostgresServer  # which needs the `postgres` extra

    server = PostgresServer(durable=True)
    lab.afterwards(server.close)
    return await pending(lab, count, seconds, store=server.new_store())


async def _idle_percent(pid, seconds):
    await asyncio.sleep(0.5)  # for the writes that follow a load
    before = usage.cpu_seconds(pid)
    await asyncio.sleep(seconds)
    return (usage.cpu_seconds(pid) - before) / seconds * 100


async def _approval_times(other, held, waits):
    """From asking one process to approve, to the result of the call that waits in another."""
    times = []
    with await other.reviewer() as reviewer:
        for number in range(APPROVALS + 1):
            await asyncio.sleep(number * 0.003)  # or each would fall at the same point of a polling period
            began = perf_counter()
            await approve(reviewer, held[number][1])
            await asyncio.wait_for(waits[number], PATIENCE)
            times.append((perf_counter() - began) * 1e3)
    del times[0]  # the other process's first request
    work = "Approval to result across processes"
    return {f"{work}, median (ms)": statistics.median(times), f"{work}, worst (ms)": max(times)}
