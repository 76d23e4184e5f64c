"""The queue: what waits, with what this reviewer can decide first."""

from typing import NamedTuple

from starlette.responses import RedirectResponse, Response

from proxy.review.bulk import sharing_a_subject
from proxy.review.listing import Brief, briefs
from proxy.review.pages.inbox import SECTIONS, Inbox, Section
from proxy.review.pages.visit import Visit

PAGE = 50


class Shown(NamedTuple):
    name: Section
    heading: str
    total: int
    packets: list[Brief]
    shared: set[str]
    more: int | None  # where the next page starts


async def show(visit: Visit) -> Response:
    inbox = await visit.inbox()
    agent, tool, chosen = visit.query("agent"), visit.query("tool"), visit.query("section")
    start = (visit.number("start") or 0) if chosen else 0
    sections = [await _section(inbox.only(agent, tool), name, start) for name in SECTIONS if chosen in (None, name)]
    return await visit.page(
        "queue.html",
        sections=[section for section in sections if section.packets],
        pins=[] if chosen else inbox.only(agent, tool).pins,
        filtered=bool(agent or tool or chosen),
        agents=sorted({kind.agent for kind in inbox.counts}),
        tools=sorted({kind.tool for kind in inbox.counts}),
    )


async def next_packet(visit: Visit) -> Response:
    """The packet after the one named by `after`, so that one can be skipped; past the end, the first."""
    ids = [packet.id for packet in await (await visit.inbox()).packets("yours", PAGE)]
    if (after := visit.query("after")) in ids:
        at = ids.index(after)
        ids = ids[at + 1 :] + ids[:at]
    return RedirectResponse(f"/packets/{ids[0]}" if ids else "/", 303)


async def _section(inbox: Inbox, name: Section, start: int) -> Shown:
    found, total = await inbox.packets(name, PAGE, start), inbox.count(name)
    shown = await briefs(inbox.journal, found, inbox.now)
    shared = await sharing_a_subject(inbox.journal, found)
    return Shown(name, SECTIONS[name], total, shown, shared, start + PAGE if start + PAGE < total else None)
