"""Cutting a byte stream into messages, by lines or as server-sent events, in bounded memory."""

import re
from typing import NamedTuple

from proxy.wire.messages import MAX_MESSAGE_BYTES

_KEPT = 200
# Every SDK writes the id first or last, beside "jsonrpc" at most, so a nested "id" cannot match.
_ID = rb'"id"\s*:\s*(\d{1,18}|"[\w.:-]*")'
_PLAIN = rb'"(?:jsonrpc|method)"\s*:\s*"[\w./]*"'
_ID_AT_AN_END = re.compile(rb"^\s*{\s*(?:%b\s*,\s*)*%b|%b(?:\s*,\s*%b)*\s*}\s*$" % (_PLAIN, _ID, _ID, _PLAIN))


class Oversize(bytes):
    """What is left of a message past the limit: its first and last bytes, where its id is."""


def id_in(unreadable: bytes) -> int | str | None:
    """The id of a message that cannot be decoded, so that whoever waits on it can be told."""
    if not (match := _ID_AT_AN_END.search(_ends(unreadable))):
        return None
    found = (match[1] or match[2]).decode()
    return int(found) if found.isdigit() else found[1:-1]


class Lines:
    def __init__(self, limit: int = MAX_MESSAGE_BYTES) -> None:
        self._limit = limit
        self._parts: list[bytes] = []
        self._size = 0

    def feed(self, chunk: bytes) -> list[bytes]:
        *lines, rest = chunk.split(b"\n")
        if lines and self._size:
            self._add(lines[0])
            whole = b"".join(self._parts)
            lines[0] = Oversize(whole) if self._size > self._limit else whole
            self._parts, self._size = [], 0
        if rest:
            self._add(rest)
        if len(chunk) > self._limit:
            return [Oversize(_ends(line)) if len(line) > self._limit else line for line in lines]
        return lines

    def _add(self, part: bytes) -> None:
        self._parts.append(part)
        self._size += len(part)
        if self._size > self._limit:
            self._parts = [_ends(b"".join(self._parts))]


def _ends(data: bytes) -> bytes:
    return data[:_KEPT] + data[_KEPT:][-_KEPT:]


class ServerEvent(NamedTuple):
    name: bytes
    data: bytes


class Events:
    """Reads a `text/event-stream`, and remembers where and when to resume it."""

    def __init__(self, limit: int = MAX_MESSAGE_BYTES) -> None:
        self._limit = limit
        self.last_id: str | None = None
        self.retry_seconds = 1.0
        self.restart()

    def restart(self) -> None:
        self._lines = Lines(self._limit + len(b"data: \r"))
        self._begin()

    def feed(self, chunk: bytes) -> list[ServerEvent]:
        events = []
        for line in self._lines.feed(chunk):
            if line not in (b"", b"\r"):
                self._field(line)
                continue
            self.last_id = self._id or self.last_id  # only now: a stream resumes after the last whole event
            if data := b"\n".join(self._data):
                events.append(ServerEvent(self._name, Oversize(data) if self._size > self._limit else data))
            self._begin()
        return events

    def _begin(self) -> None:
        self._name = b"message"
        self._id: str | None = None
        self._data: list[bytes] = []
        self._size = -1

    def _field(self, line: bytes) -> None:
        name, _, value = line.removesuffix(b"\r").partition(b":")
        value = value.removeprefix(b" ")
        if name == b"data":
            self._data.append(value)
            self._size += 1 + (self._limit + 1 if isinstance(line, Oversize) else len(value))
            if self._size > self._limit:
                self._data = [_ends(b"\n".join(self._data))]
        elif name == b"event":
            self._name = value or b"message"
        elif name == b"id" and (text := value.decode(errors="replace")).isprintable():
            self._id = text
        elif name == b"retry" and value.isdigit() and len(value) < 9:
            self.retry_seconds = int(value) / 1000
