"""Copies of JSON values with their secrets replaced by a marker, and a list of where that happened."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import msgspec

from proxy.review import secret_shapes as shapes
from proxy.text import plural

MARKER = re.compile(r"\[masked: \d+ characters?\]")
DEEPEST = 64
MOST_ECHOES = 100
MOST_LISTED = 1000


class Masked(msgspec.Struct):
    """A place where the proxy hid something, which tells its marker from one that the agent typed."""

    path: str  # a JSON Pointer into the card
    characters: int


class Masker:
    def __init__(self, known: Sequence[str] = ()) -> None:
        self.masked: list[Masked] = []
        self._hidden: dict[str, None] = {}
        self._shown: list[str] = []
        self._echoes = known

    def follow_echoes(self) -> None:
        """From here on, also mask the secrets found so far wherever they come up again.

        One that is in plain sight elsewhere is left out. Otherwise an agent could hide a recipient by also
        giving it as its `password`.
        """
        shown = "\0".join(self._shown)
        secrets = [secret for secret in self._hidden if len(secret) >= 4][:MOST_ECHOES]
        secrets = [secret for secret in secrets if secret not in shown]
        self._echoes = list({form for secret in secrets for form in (secret, _json(secret)[1:-1])})

    def value(self, value: Any, path: str, key: str = "") -> Any:
        """Mask a value that is kept under the name `key`, and will be at `path` on the card."""
        return self._walk(value, path, key if shapes.names_a_secret(key) else "", False, 0)

    def text(self, text: str, path: str) -> str:
        return self._cover(text, path, chain(shapes.spans(text), _occurrences(text, self._echoes)))

    def _walk(self, value: Any, path: str, secret_key: str, among_secrets: bool, depth: int) -> Any:
        if isinstance(value, str):
            if (secret_key and shapes.could_be_one(secret_key, value)) or (among_secrets and shapes.is_one_word(value)):
                return self._cover(value, path, [(0, len(value))])
            return self.text(value, path)
        if not isinstance(value, dict | list):
            return value
        if depth == DEEPEST:
            # As text, so that no depth can exhaust the stack of whatever draws the card.
            return self.text(_json(value), path)
        if isinstance(value, list):
            items = []
            for index, item in enumerate(value):
                items.append(self._walk(item, f"{path}/{index}", secret_key, among_secrets, depth + 1))
            return items
        members: dict[str, Any] = {}
        for name, item in value.items():
            shown = self._key(name, path, len(members))
            inner = _secret_key(name, value)
            members[shown] = self._walk(item, step(path, shown), inner, among_secrets or bool(secret_key), depth + 1)
        return members

    def _key(self, name: str, path: str, position: int) -> str:
        found = list(shapes.spans(name))
        if not found:
            return name
        # Numbered, or two masked keys of one length would collapse into one member.
        listed = len(self.masked)
        shown = f"{self._cover(name, path, found)} #{position + 1}"
        for entry in self.masked[listed:]:
            entry.path = step(path, shown)
        return shown

    def _cover(self, text: str, path: str, spans: Iterable[shapes.Span]) -> str:
        parts, position, hidden = [], 0, 0
        for start, end in _merged(spans):
            size = end - start
            parts += [text[position:start], f"[masked: {plural(size, 'character', 'd')}]"]
            self._hidden[text[start:end]] = None
            position, hidden = end, hidden + size
        parts.append(text[position:])
        self._shown += parts[::2]
        if hidden and len(self.masked) < MOST_LISTED:
            self.masked.append(Masked(path, hidden))
        return "".join(parts)


def covered(text: str, secrets: Sequence[str] = ()) -> str:
    """The text without these secrets, and without those that show by their shape."""
    return Masker(secrets).text(text, "")


def _secret_key(name: str, siblings: dict[str, Any]) -> str:
    """The name that makes this member a secret: its own, or the one beside it in `{name, value}`."""
    label = siblings.get("name", siblings.get("key")) if name == "value" else name
    return label if isinstance(label, str) and shapes.names_a_secret(label) else ""


def _occurrences(text: str, secrets: Sequence[str]) -> Iterator[shapes.Span]:
    for secret in secrets:
        end = 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            yield start, end


def _merged(spans: Iterable[shapes.Span]) -> list[shapes.Span]:
    merged: list[shapes.Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def step(path: str, key: str) -> str:
    """The path of a member, as `Masked` gives it."""
    # Cut short, or a huge key would be copied into the path of everything under it.
    return f"{path[:1024]}/{key[:256].replace('~', '~0').replace('/', '~1')}"


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
