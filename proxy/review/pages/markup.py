"""Other people's text as HTML that shows all of it, and does nothing."""

import json
import re
from typing import Any

import msgspec
from markupsafe import Markup, escape

from proxy.review.masking import MARKER
from proxy.text import visible

FOLD_CHARACTERS = 700
FOLD_LINES = 14
_UNUSUAL = re.compile(r"[^\n\t -~]")


def text(value: object, masked: bool = False, keep: str = "\n\t") -> Markup:
    """Escapes are drawn apart from text that only looks like one, and so are the markers of a `masked` value."""
    html = str(escape(str(value)))
    if masked:
        html = MARKER.sub(r'<span class="mask">\g<0></span>', html)
    hidden = {char: shown for char in set(html) if (shown := visible(char, keep)) != char}
    marks = {ord(char): f'<span class="escape">{shown}</span>' for char, shown in hidden.items()}
    return Markup(html.translate(marks) if marks else html)


def line(value: object) -> Markup:
    """Isolated, so that right-to-left letters cannot reorder the words around it."""
    return Markup("<bdi>{}</bdi>").format(text(value, keep=""))


def fold(value: str) -> tuple[str, str]:
    """What is shown at once, and the rest. A short rest is not worth a click."""
    head = "\n".join(value[:FOLD_CHARACTERS].split("\n")[:FOLD_LINES])
    rest = value[len(head) :]
    return (head, rest) if len(rest) > 200 or rest.count("\n") > 4 else (value, "")


def exact_json(value: Any) -> str:
    """JSON that reads back as the value, with each invisible character as an escape."""
    compact = msgspec.json.encode(value).decode()
    shown = msgspec.json.format(compact, indent=0 if len(compact) < 60 else 2)
    return _UNUSUAL.sub(lambda it: it[0] if visible(it[0]) == it[0] else json.dumps(it[0])[1:-1], shown)


def verbatim(value: str) -> Markup:
    """A textarea's content. The parser drops one leading line break, so it is given one to drop."""
    return escape("\n" + value)
