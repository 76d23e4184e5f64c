"""The templates' environment. Whatever a template prints is escaped, invisible characters included."""

import asyncio
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.responses import HTMLResponse, Response

from proxy.review.bounds import LONGEST_NOTE
from proxy.review.masking import step
from proxy.review.pages import markup, words
from proxy.text import plural, span, timestamp, visible

# Path, name, and the key that leads there after `g`.
NAVIGATION = [
    ("/", "Queue", "q"),
    ("/history", "History", "h"),
    ("/blocked", "Blocked", "b"),
    ("/stats", "Statistics", "t"),
    ("/grants", "Grants", "r"),
    ("/status", "Status", "s"),
]


async def render(template: str, status: int = 200, **values: Any) -> Response:
    # A card of megabytes must not hold up the calls that this process relays.
    return HTMLResponse(await asyncio.to_thread(lambda: _environment().get_template(template).render(values)), status)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("proxy.review.pages"),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=lambda value: visible(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    filters = [
        *(markup.text, markup.line, markup.fold, markup.exact_json, markup.verbatim, markup.diff_lines),
        *(words.label, words.moment, words.time_left, words.percent),
        *(plural, span, step, timestamp),
    ]
    environment.filters.update({function.__name__: function for function in filters})
    environment.globals.update(navigation=NAVIGATION, longest_note=LONGEST_NOTE)
    return environment
