"""Time Second Key beside its peers, in interleaved rounds, and print the medians against the targets.

Where a peer has several set-ups, all are timed and the best counts. A missed target is reported; only a wrong reply
fails the run.
"""

import argparse
import asyncio
import subprocess
import sys
from functools import partial
from time import perf_counter
from typing import NamedTuple

import uvloop

from bench import floor, ours, usage
from bench.clients import HANDSHAKE, MODERN, StdioClient
from bench.connection import WrongReply
from bench.lab import PATIENCE, Lab, stop
from bench.load import Sample, median
from bench.peers import fastmcp_proxy, hangar, mcp_proxy
from bench.report import figure, machine, table

HEADER = ["Work", ours.NAME, "Peer", "Which", "Ratio", "Target", "Result", "CPU each, ours", "CPU each, peer"]
UNITS = {"per_second": "/s", "median_ms": " ms", "resident_mib": " MiB"}
NODE_WARM_UP = 4  # in rounds: its compiler needs several seconds of load


class Row(NamedTuple):
    work: str
    field: str  # of a sample
    target: float
    samples: dict[str, Sample]

    def cells(self):
        values = {name: getattr(sample, self.field) for name, sample in self.samples.items()}
        own, more_is_better = values.pop(ours.NAME), self.field == "per_second"
        peer = (max if more_is_better else min)(values, key=values.get)
        ratio = own / values[peer]
        met = ratio >= self.target if more_is_better else ratio <= self.target
        return [
            self.work,
            *(figure(value) + UNITS[self.field] for value in (own, values[peer])),
            peer,
            f"{ratio:.2f}x",
            f"{self.target}x or {'more' if more_is_better else 'less'}",
            "met" if met else "**missed**",
            *(f"{figure(self.samples[name].cpu_us / 1000)} ms" for name in (ours.NAME, peer)),
        ]


async def interleave(options, contenders):
    """The order turns each round, so that a noisy moment falls on all alike."""
    names = list(contenders)
    samples = {name: [] for name in names}
    for number in range(options.rounds):
        turn = number % len(names)
        for name in names[turn:] + names[:turn]:
            await usage.quiet()
            samples[name].append(await contenders[name]())
    medians = {name: median(each) for name, each in samples.items()}
    for name, sample in medians.items():
        print(f"  {name}:", *(f"{key}={figure(value)}" for key, value in sample._asdict().items()), file=sys.stderr)
    return medians


async def over_stdio(options):
    for era in (MODERN, HANDSHAKE):
        async with Lab() as lab:
            servers = [await ours.Installation(lab).serve()]
            await servers[0].calls(options.seconds, era=era)
            for protocol in mcp_proxy.PROTOCOLS:
                servers.append(await mcp_proxy.serve(lab, protocol))
                await servers[-1].calls(options.seconds * NODE_WARM_UP, era=era)
            if "calls" in options.only:
                runs = {each.name: partial(each.calls, options.seconds, era=era) for each in servers}
                work = f"Allowed calls, stdio upstream, 32 connections, {era}"
                yield Row(work, "per_second", 3, await interleave(options, runs))
            if "latency" in options.only:
                servers.append(await floor.serve(lab))
                runs = {each.name: partial(each.calls, options.seconds / 3, 1, era) for each in servers}
                samples = await interleave(options, runs)
                bare = samples.pop(floor.NAME)
                yield Row(f"Median latency, one connection, {era}", "median_ms", 0.6, samples)
                yield Row(f"The same, with a {floor.NAME} in our place", "median_ms", 0.6, samples | {ours.NAME: bare})


async def over_http(options):
    async with Lab() as lab:
        url = await lab.http_echo()
        servers = [await ours.Installation(lab, url=url).serve()]
        servers += [await fastmcp_proxy.serve(lab, url, mode) for mode in fastmcp_proxy.MODES]
        for server in servers:
            await server.calls(options.seconds)
        samples = await interleave(options, {each.name: partial(each.calls, options.seconds) for each in servers})
    if "http" in options.only:
        yield Row("Allowed calls, HTTP upstream, 32 connections", "per_second", 6, samples)
    if "memory" in options.only:
        yield Row("Resident memory under load, HTTP upstream", "resident_mib", 1, samples)


async def held(options):
    async with Lab() as lab:
        own, peer = [await side.Installation(lab).serve() for side in (ours, hangar)]
        ways = {
            own.name: own.approvals,
            f"{peer.name}, polled": peer.approvals_polled,
            f"{peer.name}, event stream": peer.approvals_pushed,
        }
        for connections in (1, 8):
            runs = {name: partial(way, options.seconds, connections) for name, way in ways.items()}
            for run in runs.values():
                await run()
            work = f"Hold, approve, result, {connections} at a time"
            yield Row(work, "per_second", 10, await interleave(options, runs))


async def first_list(installation):
    """From the spawn to a list that has the upstream's tools."""
    began = perf_counter()
    process = await installation.stdio()
    async with asyncio.timeout(PATIENCE):
        client = await StdioClient.open(process, HANDSHAKE)
        while "read" not in await client.tools():
            await asyncio.sleep(0.005)
    took = perf_counter() - began
    sample = Sample(1 / took, took * 1e3, usage.cpu_seconds(process.pid) * 1e6, usage.resident_mib(process.pid))
    await stop(process)
    return sample


async def starts(options):
    async with Lab() as lab:
        used = {side.NAME: partial(first_list, side.Installation(lab)) for side in (ours, hangar)}
        for run in used.values():
            await run()
        new = {side.NAME: lambda side=side: first_list(side.Installation(lab)) for side in (ours, hangar)}
        for store, runs in (("with a store", used), ("from nothing", new)):
            work = f"Start to first `tools/list` over stdio, {store}"
            yield Row(work, "median_ms", 0.7, await interleave(options, runs))


EXPERIMENTS = {("calls", "latency"): over_stdio, ("http", "memory"): over_http, ("hold",): held, ("start",): starts}


async def compare(options):
    rows = []
    for names, experiment in EXPERIMENTS.items():
        if set(names) & set(options.only):
            async for row in experiment(options):
                print(f"done: {row.work}", file=sys.stderr)
                rows.append(row.cells())
    return rows


def main():
    names = [name for group in EXPERIMENTS for name in group]
    parser = argparse.ArgumentParser(prog="python -m bench.compare", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names, metavar="ROW", help=", ".join(names))
    parser.add_argument("--seconds", type=float, default=1.5, help="of each round; warm-ups scale with it")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    where = machine()
    try:
        rows = uvloop.run(compare(options))
    except WrongReply as error:
        sys.exit(f"Wrong reply: {error}")
    node = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout.strip()
    print(table(HEADER, rows))
    print(f"\nMedians of {options.rounds} rounds of {options.seconds} s, with Node {node}. {where}")


if __name__ == "__main__":
    main()
