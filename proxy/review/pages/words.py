"""States, reasons and times in the words that the page uses."""

from datetime import datetime
from decimal import Decimal
from typing import NamedTuple


class Label(NamedTuple):
    words: str
    tone: str  # a class in the style sheet


_LABELS = {
    "read": Label("Read", "plain"),
    "write": Label("Write", "info"),
    "destructive": Label("Destructive", "bad"),
    "external_send": Label("External send", "warn"),
    "pending_review": Label("Pending review", "warn"),
    "approved": Label("Approved", "good"),
    "denied": Label("Denied", "bad"),
    "approval_invalid": Label("Void", "bad"),
    "effect_started": Label("Sending", "info"),
    "effect_succeeded": Label("Succeeded", "good"),
    "effect_failed": Label("Failed", "bad"),
    "effect_unknown": Label("Outcome unknown", "warn"),
    "allow": Label("Allow", "good"),
    "review": Label("Review", "warn"),
    "deny": Label("Deny", "bad"),
}


def label(name: str) -> Label:
    return _LABELS.get(name) or Label(name.replace("_", " ").capitalize(), "plain")


def moment(at: str) -> str:
    """The script puts the browser's own time zone in its place."""
    return datetime.fromisoformat(at).strftime("%d %b %Y, %H:%M:%S UTC")


def time_left(until: str, now: str) -> str:
    """The script keeps this current, in the same words."""
    seconds = int((datetime.fromisoformat(until) - datetime.fromisoformat(now)).total_seconds())
    for unit, size in (("d", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds // size} {unit} left"
    return f"{seconds} s left" if seconds > 0 else "expired"


def percent(change: float) -> str:
    """Rounded, but never to zero."""
    value = Decimal(repr(change)) * 100
    return f"{float(value):+.2g}%" if abs(value) < 1 else f"{value:+,.1f}".removesuffix(".0") + "%"
