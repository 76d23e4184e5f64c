"""Changed tools as a reviewer sees them, and the one place where one is accepted or kept blocked."""

import asyncio
import re
from typing import TYPE_CHECKING, Any, Literal

import msgspec

from proxy.review.actions import Rejection
from proxy.review.diff import diff
from proxy.text import timestamp
from store import pins
from store.database import Reader
from store.journal import Journal, Transaction
from store.pins import Pin, PinState

if TYPE_CHECKING:
    from proxy.config import Config

Verdict = Literal["accepted", "rejected"]

VERDICTS: dict[str, Verdict] = {"accept": "accepted", "reject": "rejected"}
UNKNOWN = Rejection(
    404, "unknown_pin", "That upstream has no definition with this hash. Its tool may have changed again."
)
_NAME = re.compile(r"[\w-]+")


class PinBrief(msgspec.Struct):
    """One definition of a tool. It is `new` if no other was accepted before it."""

    upstream: str
    tool: str
    hash: str
    state: PinState
    new: bool
    risk: str | None
    at: str  # when it was first seen, or decided


class PinCard(PinBrief):
    """`diff` and `definition` are the upstream's text. Nothing is masked, since the agent would be given all of it."""

    diff: list[str]
    definition: dict[str, Any]


class PinListing(msgspec.Struct):
    pins: list[PinBrief]


async def blocked(journal: Journal, config: "Config") -> list[PinBrief]:
    """Those that wait or are kept blocked, unless the configuration has since made that moot."""
    pinned = set(config.upstream_names) - set(config.unpinned)
    found = (_brief(config, it) for it in await pins.unaccepted(journal) if it.upstream in pinned)
    return [it for it in found if it.risk]


async def waiting(journal: Journal, config: "Config") -> list[PinBrief]:
    return [it for it in await blocked(journal, config) if it.state == "waiting"]


async def read_pin(journal: Journal, config: "Config", upstream: str, digest: str) -> PinCard | Rejection:
    if (found := await _find(journal, upstream, digest)) is None:
        return UNKNOWN
    lines = await asyncio.to_thread(diff, found.before, found.definition)
    return PinCard(**msgspec.structs.asdict(_brief(config, found.pin)), diff=lines, definition=found.definition)


async def decide(journal: Journal, reviewer: str, upstream: str, digest: str, verdict: Verdict) -> Rejection | None:
    """Any reviewer may. The hash names what they read, so a definition that came since is never accepted with it."""

    async def work(tx: Transaction) -> Rejection | None:
        if (found := await _find(tx, upstream, digest)) is None:
            return UNKNOWN
        if not await pins.decide(tx, found.pin, verdict, reviewer):
            return Rejection(409, "wrong_state", f"This definition is {found.pin.state} already.")
        return None

    return await journal.write(work)


async def _find(reader: Reader, upstream: str, digest: str) -> pins.Change | None:
    return (
        await pins.change(reader, upstream, digest) if _NAME.fullmatch(upstream) and _NAME.fullmatch(digest) else None
    )


def _brief(config: "Config", pin: Pin) -> PinBrief:
    entry = config.policy.entry(pin.tool)
    risk = entry.risk if entry else None
    return PinBrief(pin.upstream, pin.tool, pin.hash, pin.state, pin.replaces is None, risk, timestamp(pin.at))
