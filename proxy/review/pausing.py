"""Pausing and unpausing, for the command line, the API and the page alike. Any reviewer may do either."""

from typing import TYPE_CHECKING, Any

import msgspec

from proxy.review import bounds
from proxy.review.actions import Rejection, Switch
from proxy.text import timestamp
from store import pauses
from store.journal import Journal

if TYPE_CHECKING:
    from proxy.config import Config


class Pause(msgspec.Struct):
    """`scope` is `all`, `agent:NAME` or `upstream:NAME`."""

    scope: str
    actor: str
    note: str | None
    at: str

    @property
    def what(self) -> str:
        return "everything" if self.scope == pauses.EVERYTHING else f"the {self.scope.replace(':', ' ', 1)}"


class PauseListing(msgspec.Struct):
    pauses: list[Pause]


def listed(stored: dict[str, Any]) -> list[Pause]:
    return [Pause(scope, it["actor"], it["note"], timestamp(it["at"])) for scope, it in sorted(stored.items())]


async def switch(
    journal: Journal, config: "Config", actor: str, asked: Switch, *, paused: bool
) -> dict[str, Any] | Rejection:
    """Gives the pauses now in force. Every admission and claim is guarded by them, so they hold on every host."""
    if asked.agent is not None and asked.upstream is not None:
        return Rejection(422, "invalid_scope", "Name an agent or an upstream, not both.")
    if problem := bounds.note_problem(asked.note):
        return Rejection(422, "invalid_note", problem)
    await journal.refresh()
    scope = pauses.scope(asked.agent, asked.upstream)
    # A pause can outlive its agent or upstream in the file, and must still be possible to end.
    for name, known in ((asked.agent, config.policy.spec.agents), (asked.upstream, config.upstream_names)):
        if name is not None and name not in known and (not name or scope not in journal.pauses):
            return Rejection(422, "invalid_scope", f'"{name[:100]}" is not one of: {", ".join(known)}.')
    await journal.write(lambda tx: pauses.switch(tx, scope, paused, actor, asked.note))
    return journal.pauses
