"""The names that clients see: valid everywhere, unique, and the same on every start."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Sequence

_VALID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_INVALID = re.compile(r"[^A-Za-z0-9_-]")


def lead(upstream: str, prefix: str | None, alone: bool) -> str:
    """What an upstream's exposed names start with."""
    if prefix is None:
        prefix = "" if alone else upstream
    return f"{prefix}__" if prefix else ""


def marked(name: str, key: str) -> str:
    """A valid form of the name that only this key has."""
    return f"{_INVALID.sub('_', name)[:55]}_{hashlib.sha256(key.encode()).hexdigest()[:8]}"


def expose(wanted: Sequence[tuple[str, str]], reserved: Collection[str]) -> list[str]:
    """A name for each (name, key). Where two want one name neither gets it, so that no call goes to the wrong one."""
    counts = Counter([*(name for name, _ in wanted), *(marked(name, key) for name, key in wanted), *reserved])
    return [name if counts[name] == 1 and _VALID.fullmatch(name) else marked(name, key) for name, key in wanted]
