"""Measure Second Key at the usual size of each thing and at ten times it. A wrong reply fails the run."""

import argparse
import resource
import sys
from time import perf_counter

import uvloop

from bench.connection import WrongReply
from bench.growth import calls, commands, history, packets
from bench.lab import Lab
from bench.report import figure, machine, table

# The last size of each is ten times the one before it.
SECTIONS = {
    "stdio": (calls.stdio, "in flight", (1, 10, 100)),
    "payloads": (calls.payloads, "KiB", (1, 51, 512, 5120)),
    "rules": (calls.rules, "rules", (100, 1000)),
    "tools": (calls.tools, "tools", (200, 2000)),
    "limits": (calls.limits, "earlier calls", (500, 5000)),
    "labels": (calls.labels, "earlier calls", (500, 5000)),
    "paths": (calls.paths, "paths", (1, 10)),
    "pending": (packets.pending, "pending", (1000, 10_000)),
    "postgres": (packets.postgres, "pending", (1000, 10_000)),
    "events": (history.events, "events", (100_000, 1_000_000)),
    "commands": (commands.commands, "rules", (50, 500)),
}


async def report(name, seconds):
    section, unit, sizes = SECTIONS[name]
    began, columns = perf_counter(), []
    for size in sizes:
        async with Lab() as lab:
            columns.append(await section(lab, size, seconds))
    rows = []
    for measure in columns[0]:
        *_, before, last = values = [column[measure] for column in columns]
        rows.append([measure, *map(figure, values), f"{last / before:.1f}x" if before else ""])
    print(table([name, *(f"{size:,} {unit}" for size in sizes), "Last step"], rows), end="\n\n", flush=True)
    print(f"({name} took {perf_counter() - began:.0f} s)", file=sys.stderr)


def main():
    names = list(SECTIONS)
    parser = argparse.ArgumentParser(prog="python -m bench.growth", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="SECTION", help=", ".join(names))
    parser.add_argument("--seconds", type=float, default=1, help="of each load")
    options = parser.parse_args()
    # A waiting call is an open socket here and in the proxy, which inherits this.
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    print(machine(), end="\n\n")
    for name in options.only:
        try:
            uvloop.run(report(name, options.seconds))
        except WrongReply as error:
            sys.exit(f"Wrong reply in {name}: {error}")


if __name__ == "__main__":
    main()
