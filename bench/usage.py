"""What a process and its descendants use. The echo server is left out, though a proxy may have started it."""

import asyncio
import contextlib
import os
from pathlib import Path

GONE = (FileNotFoundError, ProcessLookupError)


async def quiet():
    """Wait, for up to two seconds, until whatever ran last has finished its clean-up."""

    def busy_ticks():
        user, nice, system = Path("/proc/stat").read_text().split()[1:4]
        return int(user) + int(nice) + int(system)

    for _ in range(20):
        before = busy_ticks()
        await asyncio.sleep(0.1)
        if busy_ticks() - before <= 1:
            return


def cpu_seconds(pid):
    def own(member):
        fields = Path(f"/proc/{member}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    return _total(pid, own)


def resident_mib(pid):
    return _total(pid, lambda member: _memory(member, "VmRSS"))


def peak_mib(pid):
    return _total(pid, lambda member: _memory(member, "VmHWM"))


def _memory(pid, field):
    kib = Path(f"/proc/{pid}/status").read_text().partition(f"{field}:")[2].split()
    return int(kib[0]) / 1024 if kib else 0  # one that has just ended has none


def _total(pid, own):
    folder, total = Path(f"/proc/{pid}"), 0
    with contextlib.suppress(*GONE):
        if not any(word.endswith(b"/echo.py") for word in (folder / "cmdline").read_bytes().split(b"\0")[:2]):
            total = own(pid)
            for children in folder.glob("task/*/children"):
                total += sum(_total(child, own) for child in children.read_text().split())
    return total
