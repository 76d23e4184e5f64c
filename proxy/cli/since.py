"""`--since`, which `stats` and `replay` share."""

from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated

import typer

from proxy.cli.common import BAD_INPUT, fail
from store.database import wall_clock

SinceOption = Annotated[
    str | None,
    typer.Option("--since", metavar="WHEN", help="A time ago such as 7d, or a date or time in ISO 8601 (default UTC)."),
]


def start_of(text: str | None) -> int | None:
    """Milliseconds since 1970."""
    from policy_rules.fields import seconds

    if text is None:
        return None
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        start = round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
        if start > wall_clock():
            fail(f"--since {text} is in the future.", BAD_INPUT)
        return max(start, 0)
    try:
        return wall_clock() - round(seconds(text) * 1000)
    except ValueError:
        fail("--since takes a time ago of up to 365d, such as 12h or 7d, or a date such as 2026-01-31.", BAD_INPUT)
