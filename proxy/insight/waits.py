"""Waiting times, kept to two significant digits so that any number of them takes the same room."""

from collections import Counter
from itertools import accumulate
from math import inf

from proxy.insight.figures import Band

_BANDS = {"Under 10 s": 10, "10 to 60 s": 60, "1 to 5 min": 300, "5 to 30 min": 1800, "30 min to 4 h": 14400}


class Waits:
    def __init__(self) -> None:
        self._counts: Counter[float] = Counter()

    def add(self, milliseconds: int) -> None:
        self._counts[float(f"{max(milliseconds, 0) / 1000:.2g}")] += 1

    def quantile(self, fraction: float) -> float | None:
        waits, needed = sorted(self._counts), fraction * self._counts.total()
        reached = accumulate(self._counts[wait] for wait in waits)
        return next((wait for wait, count in zip(waits, reached, strict=True) if count >= needed), None)

    def bands(self) -> list[Band]:
        bounds = [0, *_BANDS.values(), inf]
        return [
            Band(name, sum(count for wait, count in self._counts.items() if low <= wait < high))
            for name, low, high in zip([*_BANDS, "Longer"], bounds, bounds[1:], strict=False)
        ]
