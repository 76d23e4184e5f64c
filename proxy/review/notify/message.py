"""What a target is told. It has no arguments, facts or digest, and nothing that could decide a packet."""

import re
import secrets
from typing import Any, NamedTuple

from proxy.review.listing import Brief
from proxy.review.notify.plain import plain
from proxy.text import timestamp
from store.canonical import sha256
from store.outbox import Notice
from store.states import State

_ORDINARY_NAME = re.compile(r"[A-Za-z0-9][\w.-]{0,127}", re.ASCII)


class Message(NamedTuple):
    id: str  # the same for every attempt
    title: str  # the proxy's own words alone, since it becomes a mail header
    lines: list[str]
    url: str | None
    event: dict[str, Any]  # for a webhook


def about(notice: Notice, brief: Brief, *, status: str, roles: list[str], since: int, site: str) -> Message:
    pending, reminder = brief.state is State.PENDING_REVIEW, notice.sent > 0
    summary, url = plain(brief.summary), f"{site}/packets/{brief.id}"
    tool = brief.tool if _ORDINARY_NAME.fullmatch(brief.tool) else plain(brief.tool)
    news = "a call waits for review" if pending else "a call's outcome is unknown"
    lines = [f"Summary (the agent's words): {summary}", f"Tool: {tool} ({brief.risk}), asked by {brief.agent}", status]
    if pending:
        lines.append(f"Expires: {brief.expires_at[:16].replace('T', ' ')} UTC")
    data = {
        "packet": brief.id,
        "summary": summary,
        "tool": tool,
        "risk": brief.risk,
        "agent": brief.agent,
        "roles": roles,
        "expires_at": brief.expires_at,
        "reminder": reminder,
        "url": url,
    }
    return Message(
        "msg_" + sha256([notice.packet, notice.state, notice.target, notice.sent])[:32],
        f"Second Key{' reminder' * reminder}: {news} ({brief.id[4:12]})",
        lines,
        url,
        {"type": f"packet.{brief.state}", "timestamp": timestamp(since), "data": data},
    )


def trial(now: int) -> Message:
    body = "This is a test. Nothing waits for you."
    event = {"type": "notify.test", "timestamp": timestamp(now), "data": {"summary": body}}
    return Message("msg_" + secrets.token_hex(16), "Second Key: a test", [body], None, event)
