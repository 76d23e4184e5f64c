"""Asking every upstream for its tools once, for commands that look at a configuration."""

import asyncio

from proxy.config import Config
from proxy.upstreams.audience import Audience
from proxy.upstreams.listing import TOOLS
from proxy.upstreams.upstream import Upstream
from proxy.wire.messages import Json


async def survey(config: Config, workspace: str) -> dict[str, list[Json] | str]:
    """Each upstream's tool definitions, or why it gave none."""
    audience = Audience()
    # Some servers list a tool only to a client that can answer its questions.
    audience.offer({"elicitation": {"form": {}, "url": {}}, "sampling": {}, "roots": {}})
    upstreams = [Upstream(name, config.upstream(name, workspace), audience) for name in config.upstream_names]
    try:
        failures = await asyncio.gather(*(upstream.refresh(TOOLS) for upstream in upstreams))
        return {it.name: why or it.listings[TOOLS].items or [] for it, why in zip(upstreams, failures, strict=True)}
    finally:
        await asyncio.gather(*(upstream.link.close() for upstream in upstreams))
