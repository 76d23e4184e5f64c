"""The section on each command's start-up, and the way to time a command."""

import asyncio
from time import perf_counter
from typing import NamedTuple

from bench import usage
from bench.connection import WrongReply
from bench.lab import stop
from bench.ours import PROGRAM, Installation, hold, policy

LONGEST_SECONDS = 180
TRIES = 2


class Done(NamedTuple):
    ms: float
    peak_mib: float


async def run(lab, command, expected=b"", env=None):
    """The command must succeed, and print `expected` near its start."""
    began = perf_counter()
    process = await lab.spawn(command, env=env, piped=True)
    process.stdin.close()

    async def output():
        start = b""
        while chunk := await process.stdout.read(2**20):
            start += chunk if len(start) < 2**16 else b""
        await process.wait()
        return start, perf_counter() - began

    # The peak is read while it runs: the one that the kernel reports at exit is never below this process's own.
    reading, peak = asyncio.create_task(output()), 0
    async with asyncio.timeout(LONGEST_SECONDS):
        while not reading.done():
            peak = max(peak, usage.peak_mib(process.pid))
            await asyncio.wait([reading], timeout=0.05)
    printed, seconds = reading.result()
    if process.returncode or not printed or expected not in printed:
        raise WrongReply(f"{command[1]} exited with {process.returncode}, and printed {printed[:500]}")
    return Done(seconds * 1e3, peak)


async def commands(lab, rules, seconds):
    installation = Installation(lab, rules=policy(rules))
    proxy = await installation.serve()
    async with proxy.clients(1) as (client,):
        packets = [(await hold(client))[1]["packet"] for _ in range(2 * TRIES + 1)]
    await stop(proxy.process)

    plain = {name: lambda name=name: [PROGRAM, name] for name in ("--version", "--help", "token", "schema")}
    operands = {
        "check --offline": list,
        "check": list,
        "explain": lambda: ["echo.read", '{"text": "hello"}'],
        "pending": list,
        "show": lambda: packets[:1],
        "approve": lambda: [packets.pop()],
        "deny": lambda: [packets.pop()],
        "audit head": list,
        "audit verify": list,
        "audit export": list,
        "stats": list,
        "replay": lambda: [installation.config],
        "pins": list,
        "grants": list,
        "pause": list,
        "unpause": list,
    }
    configured = {name: lambda name=name: installation.command(*name.split(), *operands[name]()) for name in operands}
    env = {"SECOND_KEY_TOKEN": installation.reviewer_token}
    return {
        f"`{name}` (ms)": min([(await run(lab, command(), env=env)).ms for _ in range(TRIES)])
        for name, command in (plain | configured).items()
    }
