"""Deadlines that are nearly always called off. They share one timer, since making and cancelling one is costly."""

import asyncio
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

Ring = Callable[[], object]


class Alarms:
    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self._due: dict[Ring, float] = {}
        self._next = math.inf
        self._timer: asyncio.TimerHandle | None = None

    def set(self, ring: Ring, seconds: float) -> None:
        """In place of any alarm that is set for an equal callback."""
        when = self._due[ring] = self.loop.time() + seconds
        if when < self._next:
            self._wake_at(when)

    def clear(self, ring: Ring) -> None:
        self._due.pop(ring, None)

    def _wake_at(self, when: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._next, self._timer = when, self.loop.call_at(when, self._wake)

    def _wake(self) -> None:
        now, self._next = max(self.loop.time(), self._next), math.inf
        ringing = [ring for ring, when in self._due.items() if when <= now]
        for ring in ringing:
            del self._due[ring]
        if self._due:
            self._wake_at(min(self._due.values()))
        for ring in ringing:
            ring()


class LoopWithAlarms(Alarms):
    """Stands in for the loop, before a library that sets and cancels timers all the time."""

    def __init__(self) -> None:
        super().__init__()
        self.create_task = self.loop.create_task

    def call_later(self, seconds: float, ring: Ring) -> "_Handle":
        self.set(ring, seconds)
        return _Handle(partial(self._due.pop, ring, None))

    def __getattr__(self, name: str) -> Any:
        return getattr(self.loop, name)


class _Handle(msgspec.Struct):
    cancel: Ring
