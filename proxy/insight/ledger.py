"""What a simulated policy remembers: charges to its limits, and labels seen. Each is forgotten when it lapses."""

import heapq
from collections.abc import Iterable
from decimal import Decimal
from math import inf

from policy_rules import Charge
from store.seen import MEMORY_MS

Viewer = tuple[str, str]  # an agent, and its run if it sees per run


class Ledger:
    def __init__(self) -> None:
        self._used: dict[tuple[str, str], Decimal] = {}
        self._charges: dict[int, dict[str, tuple[Charge, float]]] = {}  # by call and rule, with when each lapses
        self._lapses: list[tuple[float, int, str]] = []
        self._seen: dict[Viewer, dict[str, int]] = {}  # the viewer who saw something longest ago comes first
        self._deliveries: list[tuple[int, Viewer, tuple[str, ...]]] = []

    def advance(self, now: int) -> None:
        while self._lapses and self._lapses[0][0] <= now:
            until, call, rule = heapq.heappop(self._lapses)
            if (entry := self._charges.get(call, {}).get(rule)) and entry[1] == until:
                self._drop(call, rule)
        while self._deliveries and self._deliveries[0][0] <= now:
            at, viewer, labels = heapq.heappop(self._deliveries)
            self._seen[viewer] = self._seen.pop(viewer, {}) | dict.fromkeys(labels, at)
            while max(self._seen[oldest := next(iter(self._seen))].values()) <= at - MEMORY_MS:
                del self._seen[oldest]

    def used(self, charge: Charge) -> Decimal:
        return self._used.get((charge.rule, charge.per), Decimal(0))

    def charge(self, call: int, charge: Charge, until: float) -> None:
        self._used[charge.rule, charge.per] = self.used(charge) + charge.amount
        self._charges.setdefault(call, {})[charge.rule] = (charge, until)
        if until != inf:
            heapq.heappush(self._lapses, (until, call, charge.rule))

    def release(self, call: int) -> None:
        for rule in list(self._charges.get(call, ())):
            self._drop(call, rule)

    def deliver(self, viewer: Viewer, labels: Iterable[str], at: int) -> None:
        if labels := tuple(labels):
            heapq.heappush(self._deliveries, (at, viewer, labels))

    def seen(self, viewer: Viewer, now: int) -> tuple[str, ...]:
        return tuple(sorted(label for label, at in self._seen.get(viewer, {}).items() if at > now - MEMORY_MS))

    def _drop(self, call: int, rule: str) -> None:
        charge, _ = self._charges[call].pop(rule)
        if not self._charges[call]:
            del self._charges[call]
        if left := self._used.pop((rule, charge.per), Decimal(0)) - charge.amount:
            self._used[rule, charge.per] = left
