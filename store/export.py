"""The chain as JSON Lines, which can be verified without a store."""

import json
import re
from collections.abc import Iterable
from typing import Any

import msgspec

from store.audit import Head, Link, Verdict, Walk
from store.canonical import canonical

_NOT_PLAIN = re.compile(r"[^ -~]+")


class _Line(msgspec.Struct, forbid_unknown_fields=True):
    actor: str | None
    agent: str | None
    at: int
    call_key: str | None
    detail: Any
    event: str
    packet: str | None
    prev: str
    risk: str | None
    seq: int
    tenant: str
    tool: str | None
    hash: str


_decode = msgspec.json.Decoder(_Line).decode


def line_of(link: Link, stored: str) -> str:
    line = msgspec.json.encode({**msgspec.structs.asdict(link), "hash": stored}).decode()
    # In ASCII, so that a note can neither act on a terminal nor split a line.
    return _NOT_PLAIN.sub(lambda match: json.dumps(match[0])[1:-1], line)


def tenant_of(line: bytes) -> str | None:
    """None if the line is not an event."""
    parsed = _parse(line)
    return parsed[0].tenant if parsed else None


def verify(lines: Iterable[bytes], saved: Iterable[Head]) -> Verdict:
    walk = Walk(saved)
    for number, line in enumerate(lines, 1):
        parsed = _parse(line)
        if problem := walk.take([parsed]) if parsed else f"line {number} is not an event":
            return Verdict(walk.head, problem)
    return Verdict(walk.head, walk.end())


def _parse(line: bytes) -> tuple[Link, str] | None:
    try:
        event = _decode(line)
        event.detail = msgspec.Raw(canonical(event.detail))
    except (ValueError, RecursionError):
        return None
    return Link(*msgspec.structs.astuple(event)[:-1]), event.hash
