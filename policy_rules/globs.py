"""Globs over tool keys: `*` is any run of characters, `?` is any one, and everything else is literal."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase, translate
from typing import Generic, TypeVar

T = TypeVar("T")


def is_glob(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def literal_length(pattern: str) -> int:
    return len(pattern) - pattern.count("*") - pattern.count("?")


def matches(pattern: str, text: str) -> bool:
    return fnmatchcase(text, pattern.replace("[", "[[]"))


def overlap(first: str, second: str) -> str | None:
    """The glob for the keys that two one-star globs both match, if there are any."""
    if first.count("*") != 1 or second.count("*") != 1 or "?" in first + second:
        return None
    (short_head, head), (short_tail, tail) = (
        sorted(pair, key=len) for pair in zip(first.split("*"), second.split("*"), strict=True)
    )
    return f"{head}*{tail}" if head.startswith(short_head) and tail.endswith(short_tail) else None


class GlobIndex(Generic[T]):
    """Values by pattern. Globs are filed under their literal start, so a look-up tries only those that could match."""

    def __init__(self, items: Iterable[tuple[str, T]]) -> None:
        self._exact: dict[str, list[T]] = {}
        globs: dict[str, list[T]] = {}
        for pattern, value in items:
            (globs if is_glob(pattern) else self._exact).setdefault(pattern, []).append(value)
        self._by_start: dict[str, list[tuple[re.Pattern[str], list[T]]]] = {}
        for pattern, values in globs.items():
            start = re.split(r"[*?]", pattern, maxsplit=1)[0]
            self._by_start.setdefault(start, []).append((re.compile(translate(pattern.replace("[", "[[]"))), values))
        self._lengths = sorted({len(start) for start in self._by_start})

    def find(self, key: str) -> Iterator[T]:
        yield from self._exact.get(key, ())
        for length in self._lengths:
            if length > len(key):
                break
            for pattern, values in self._by_start.get(key[:length], ()):
                if pattern.match(key):
                    yield from values
