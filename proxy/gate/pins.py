"""A tool is used only with a definition that was there at first sight, or that a reviewer has accepted since."""

from collections.abc import Collection

from policy_rules import Policy
from proxy.gate.call import Parts
from proxy.upstreams.listing import TOOLS
from proxy.upstreams.tool import Tool
from proxy.upstreams.upstream import Upstream
from store import pins
from store.audit import Event
from store.journal import Transaction


class Pins:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        parts.journal.listeners.append(self._notice)

    async def check(self, upstream: Upstream) -> None:
        """Mark the upstream's tools that may be used, and put the others before a reviewer."""
        policy, tools = self._parts.live.config.policy, list(upstream.tools.values())
        if not upstream.spec.pin:
            accepted = tools
        elif upstream.listings[TOOLS].items is None or (tools and not any(_in_doubt(policy, tool) for tool in tools)):
            return
        else:
            accepted = await self._parts.journal.write(lambda tx: _compare(tx, policy, upstream.name, tools))
        for tool in accepted:
            tool.accepted = True

    def _notice(self, event: Event) -> None:
        if event.event == "tool_accepted":
            for audience in self._parts.pool.audiences.values():
                audience.tell(TOOLS.changed)


def _in_doubt(policy: Policy, tool: Tool) -> bool:
    return not tool.accepted and policy.entry(tool.key) is not None


async def _compare(tx: Transaction, policy: Policy, upstream: str, tools: Collection[Tool]) -> list[Tool]:
    states = await pins.states(tx, upstream)
    known = {key for key, _ in states}  # in any state, or a blocked tool could get in by changing once more
    fresh = []
    for tool in tools:
        sighting = pins.Sighting(tool.key, tool.digest, tool.definition)
        if (tool.key, tool.digest) in states:
            continue
        # Whoever wrote an entry for exactly this name expected the tool. A glob was written for the tools of its day.
        if not states or (tool.key not in known and tool.key in policy.spec.tools):
            fresh.append(sighting)
        elif policy.entry(tool.key):
            await pins.hold(tx, upstream, sighting)
    if fresh or not states:
        await pins.pin(tx, upstream, fresh, first=not states)
    states |= {(it.tool, it.hash): "accepted" for it in fresh}
    return [tool for tool in tools if states.get((tool.key, tool.digest)) == "accepted"]
