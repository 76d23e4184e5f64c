"""Which upstream a resource belongs to. URIs are never rewritten, since results and prompts quote them."""

import asyncio

from proxy.upstreams.listing import RESOURCES, TEMPLATES
from proxy.upstreams.roster import Roster
from proxy.upstreams.upstream import Upstream


async def owner_of(roster: Roster, uri: str) -> Upstream | None:
    """The one upstream that is asked. Trying each in turn would show every one of them the URI."""
    if len(roster.upstreams) == 1:
        return roster.upstreams[0]
    if owner := _listed_by(roster, uri) or _templated_by(roster, uri):
        return owner
    await asyncio.gather(roster.gather(RESOURCES, anew=True), roster.gather(TEMPLATES, anew=True))
    return _listed_by(roster, uri) or _templated_by(roster, uri) or _likeliest(roster, uri)


def _names(upstream: Upstream) -> list[str]:
    return [item[kind.identity] for kind in (RESOURCES, TEMPLATES) for item in upstream.listings[kind].items or ()]


def _listed_by(roster: Roster, uri: str) -> Upstream | None:
    return next((upstream for upstream in roster.upstreams if uri in _names(upstream)), None)


def _templated_by(roster: Roster, uri: str) -> Upstream | None:
    """By the longest start that a template spells out."""
    starts = [
        (item["uriTemplate"].partition("{")[0], upstream)
        for upstream in roster.upstreams
        for item in upstream.listings[TEMPLATES].items or ()
    ]
    fitting = [(start, upstream) for start, upstream in starts if uri.startswith(start)]
    return max(fitting, key=lambda pair: len(pair[0]))[1] if fitting else None


def _likeliest(roster: Roster, uri: str) -> Upstream | None:
    """The only upstream with that scheme, or with resources at all."""
    scheme = uri.partition(":")[0] + ":"
    having = [it for it in roster.upstreams if it.greeting and RESOURCES.capability in it.greeting.capabilities]
    candidates = [it for it in having if any(name.startswith(scheme) for name in _names(it))] or having
    return candidates[0] if len(candidates) == 1 else None
