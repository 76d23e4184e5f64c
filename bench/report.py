"""Markdown for the figures, and the machine that they came from."""

import os
import platform
import sqlite3
from pathlib import Path


def figure(value):
    return f"{value:,.0f}" if value >= 100 or value == 0 else f"{value:.3g}"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine():
    """The load from before the run shows whether the machine was quiet."""
    model = Path("/proc/cpuinfo").read_text().partition("model name")[2].partition("\n")[0].strip("\t :")
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{len(os.sched_getaffinity(0))} cores of {model or platform.machine()}, {memory:.0f} GiB, "
        f"Linux {platform.release()}, Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}. "
        f"Load average at the start: {os.getloadavg()[0]:.1f}."
    )
