"""Sections on the way of a call: its transport, its size, and the size of the policy and of the tool list."""

from functools import partial
from time import perf_counter

from bench import usage
from bench.clients import HANDSHAKE, StdioClient
from bench.connection import WrongReply
from bench.lab import PATIENCE
from bench.load import drive
from bench.ours import USUAL_RULES, Installation, policy


def throughput(work, sample):
    return {f"{work}, per second": sample.per_second, f"{work}, CPU each (µs)": sample.cpu_us}


async def warm_calls(proxy, seconds, **options):
    await proxy.calls(seconds / 4, **options)
    return await proxy.calls(seconds, **options)


async def stdio(lab, in_flight, seconds):
    process = await Installation(lab).stdio()
    jobs = [(await StdioClient.open(process, HANDSHAKE)).echo] * in_flight
    await drive(process.pid, jobs, 0)
    await drive(process.pid, jobs, seconds / 4)
    sample = await drive(process.pid, jobs, seconds)
    return throughput("Allowed calls", sample) | {"Median latency (ms)": sample.median_ms}


async def payloads(lab, kib, seconds):
    proxy = await Installation(lab).serve()
    await proxy.approvals(0)
    allowed = await warm_calls(proxy, seconds, connections=1, size=kib * 1024)
    peak = usage.peak_mib(proxy.pid)
    approved = await proxy.approvals(seconds, size=kib * 1024)
    return {
        "Allowed call (ms)": allowed.median_ms,
        "Allowed call, CPU (ms)": allowed.cpu_us / 1000,
        "Peak memory after those (MiB)": peak,
        "Hold, approve, result (ms)": approved.median_ms,
        "Hold, approve, result, CPU (ms)": approved.cpu_us / 1000,
        "Peak memory after both (MiB)": usage.peak_mib(proxy.pid),
    }


async def rules(lab, count, seconds):
    figures = {}
    for case, on_called in (("3 rules on the tool", None), ("all rules on the tool", count)):
        began = perf_counter()
        proxy = await Installation(lab, rules=policy(count, on_called)).serve()
        await proxy.calls(0, 1)
        figures[f"Start to first result, {case} (ms)"] = (perf_counter() - began) * 1e3
        figures |= throughput(f"Allowed calls, {case}", await warm_calls(proxy, seconds))
        figures[f"Hold, approve, result, {case} (ms)"] = (await proxy.approvals(seconds / 2)).median_ms
    return figures


async def tools(lab, count, seconds):
    proxy = await Installation(lab, listed=count).serve()
    async with proxy.clients(1) as (client,):

        async def listing():
            if (listed := sum(not name.startswith("approval_") for name in await client.tools())) != count:
                raise WrongReply(f"{listed} of {count} tools were listed")

        first, later = [await drive(proxy.pid, [listing], limit) for limit in (0, seconds / 2)]
    return {
        "First `tools/list` (ms)": first.median_ms,
        "Later `tools/list` (ms)": later.median_ms,
        **throughput("Allowed calls", await warm_calls(proxy, seconds)),
        "Hold, approve, result (ms)": (await proxy.approvals(seconds)).median_ms,
        "Peak memory (MiB)": usage.peak_mib(proxy.pid),
    }


async def _after(proxy, earlier, seconds, work):
    await proxy.calls(PATIENCE, count=earlier)
    figures = throughput(work, await proxy.calls(seconds, count=earlier))
    return figures | {f"{work}, one connection (ms)": (await proxy.calls(seconds / 4, 1)).median_ms}


async def limits(lab, earlier, seconds):
    """Every call is charged to the same bucket."""
    rule = {"id": "limited", "tool": "echo.read", "effect": "allow", "limit": {"max": 10**9, "window": "1h"}}
    proxy = await Installation(lab, rules=[*policy(USUAL_RULES), rule]).serve()
    return await _after(proxy, earlier, seconds, "Allowed calls under a limit")


async def labels(lab, earlier, seconds):
    """The called tool both leaves a label and has a rule that reads them."""
    entries = {"echo.*": {"risk": "write", "labels": ["private"]}, "echo.read": {"risk": "read", "labels": ["web"]}}
    rule = {"id": "leak", "tool": "echo.read", "effect": "deny", "when": "'private' in seen"}
    proxy = await Installation(lab, tools=entries, rules=[*policy(USUAL_RULES), rule]).serve()
    return await _after(proxy, earlier, seconds, "Allowed calls with a label")


async def paths(lab, count, seconds):
    folder = lab.folder()
    files = [folder / f"{number}.txt" for number in range(count)]
    for file in files:
        file.touch()
    entries = {"echo.*": {"risk": "write"}, "echo.read": {"risk": "read", "paths": ["files"]}}
    rule = {"id": "env", "tool": "echo.read", "effect": "deny", "when": "paths.exists(p, path_matches(p, '.env*'))"}
    proxy = await Installation(lab, tools=entries, rules=[*policy(USUAL_RULES), rule]).serve()
    measure = partial(warm_calls, proxy, files=list(map(str, files)))
    figures = throughput("Allowed calls with `paths`", await measure(seconds))
    return figures | {"One connection (ms)": (await measure(seconds / 4, connections=1)).median_ms}
