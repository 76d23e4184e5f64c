"""The values that travel through the gate."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from policy_rules import Decision, Plan, Scope
from proxy.config import Config
from proxy.gate.live import LivePolicy
from proxy.observe.meters import Meters
from proxy.upstreams.pool import Pool
from proxy.upstreams.tool import Tool
from proxy.upstreams.upstream import Upstream
from proxy.wire.messages import Json
from store.journal import Journal

if TYPE_CHECKING:
    from proxy.observe.tracing import Tracing


class Parts(NamedTuple):
    """What the steps of the gate work with."""

    journal: Journal
    live: LivePolicy
    pool: Pool
    meters: Meters
    tracing: "Tracing | None" = None


class Call(msgspec.Struct):
    agent: str
    run: str
    workspace: str
    upstream: Upstream
    tool: Tool
    arguments: Json
    holder: str = ""
    person: str | None = None  # from the token


class Judgement(msgspec.Struct):
    """A decision, and what it was made from."""

    config: Config
    plan: Plan
    scope: Scope
    facts: Json
    decision: Decision
    final: bool = False  # it is denied whatever the facts and the history say, so neither was read


@dataclass(frozen=True, slots=True)
class Blocked:
    """Nothing was sent. The message is for the agent and may quote it, so only the rest is audited."""

    reason: str
    message: str
    detail: dict[str, Any] = field(default_factory=dict)


POLICY_STALE = Blocked("policy_stale", "This proxy's configuration file is not the one in force on its store.")
STORE_UNAVAILABLE = Blocked("store_unavailable", "The audit store cannot be written, and nothing runs unrecorded.")
PAUSED = Blocked("paused", "A person has paused all calls like this one that are not reads.")
UNCLASSIFIED = Blocked("tool_unclassified", "The policy has no entry for this tool.")


def unavailable(upstream: str, why: object) -> Blocked:
    return Blocked("upstream_unavailable", f"The upstream {upstream} is unavailable: {why}.")
