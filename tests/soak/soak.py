"""The run, its checks and its figures. The file's name keeps it out of `make test`."""

import contextlib
import itertools
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.crash import promises
from tests.crash.bank import Ledger, open_bank
from tests.crash.stories import PLOTS, Story
from tests.soak.fleet import Fleet
from tests.support.postgres import PostgresServer
from tests.support.stores import sql

PACKETS = 5000
MISHAPS = {"kill_proxy": 100, "kill_upstream": 5, "crash_postgres": 2}
AGENTS = 12
MOST_SECONDS = 900
MOST_GROWTH_MIB = 5  # over the second half, by when caches have filled
SEED = int(os.environ.get("SOAK_SEED", "1"))

pytestmark = [pytest.mark.both_stores, pytest.mark.timeout(MOST_SECONDS)]


@pytest.fixture(scope="module")
def postgres():
    with contextlib.closing(PostgresServer(durable=True)) as server:
        yield server


def plots():
    """Every plot in turn, until they make enough packets. An edit makes two."""
    packets = 0
    for name, plot in itertools.cycle(PLOTS.items()):
        if packets >= PACKETS:
            return
        packets += (name != "allowed") + plot.edit
        yield name, plot


def schedule(stories, store_kind):
    """Mishaps, by the number of the story at which they happen, so that they keep pace on any machine."""
    mishaps = [name for name, count in MISHAPS.items() for _ in range(count)]
    mishaps = [name for name in mishaps if name != "crash_postgres" or store_kind == "postgres"]
    chance = random.Random(SEED)
    return dict(zip(chance.sample(range(len(stories) - 4 * AGENTS), len(mishaps)), mishaps, strict=True))


def test_the_promises_hold(rig, store_kind, request):
    bank = open_bank(rig)
    fleet = Fleet(rig, bank, request.getfixturevalue("postgres") if store_kind == "postgres" else None, SEED)
    ledger = Ledger(bank)
    stories = [Story(plot, f"{name}-{number}", rig, ledger, fleet) for number, (name, plot) in enumerate(plots())]
    began = time.monotonic()

    memory = play(stories, schedule(stories, store_kind), fleet)

    report(rig, store_kind, stories, fleet, memory, time.monotonic() - began)
    promises.check(rig, ledger, stories)
    promises.check_chain(rig)
    assert sql(rig.store, "SELECT count(*) FROM packets")[0][0] >= PACKETS
    assert memory[-1] - memory[len(memory) // 2] < MOST_GROWTH_MIB


def play(stories, mishaps, fleet):
    """Gives the memory of the proxy that is spared, as each story began."""
    memory, one_at_a_time = [], threading.Lock()

    def one(number):
        memory.append(fleet.resident_mib())
        if number in mishaps:
            with one_at_a_time:  # in an agent's place, so that mishaps cannot fall behind the traffic
                getattr(fleet, mishaps[number])()
        stories[number].play()

    with ThreadPoolExecutor(AGENTS) as agents:
        list(agents.map(one, range(len(stories))))
    return memory


def report(rig, store_kind, stories, fleet, memory, seconds):
    unknown = [story for story in stories if story.packet and story.ending == "effect_unknown"]
    figures = {
        "seconds": round(seconds),
        "calls": len(stories),
        "packets": dict(sql(rig.store, "SELECT state, count(*) FROM packets GROUP BY state")),
        "events": sql(rig.store, "SELECT count(*) FROM events")[0][0],
        **fleet.mishaps,
        "decisions acknowledged": sum(len(story.acknowledged) for story in stories),
        "held calls told as unknown": dict(Counter("arrived" if it.sends else "did not arrive" for it in unknown)),
        "resent under their idempotency key": sum(len(it.sends) > 1 for it in stories if it.plot.tool == "keyed"),
        "resident MiB at each quarter": [round(memory[len(memory) * part // 4 - 1], 1) for part in (1, 2, 3, 4)],
    }
    print(f"\n{store_kind}, seed {SEED}", *(f"  {name}: {value}" for name, value in figures.items()), sep="\n")
