"""Pausing and unpausing, for the command line, the API and the page alike. Any reviewer may do either."""

from typing import Any

from proxy.config import Config
from proxy.review import limits
from proxy.review.actions import Rejection, Switch
from store import pauses
from store.journal import Journal


async def switch(
    journal: Journal, config: Config, actor: str, asked: Switch, *, paused: bool
) -> dict[str, Any] | Rejection:
    """Gives the pauses now in force. Every admission and claim is guarded by them, so they hold on every host."""
    if asked.agent is not None and asked.upstream is not None:
        return Rejection(422, "invalid_scope", "Name an agent or an upstream, not both.")
    if problem := limits.note_problem(asked.note):
        return Rejection(422, "invalid_note", problem)
    await journal.refresh()
    scope = pauses.scope(asked.agent, asked.upstream)
    # A pause can outlive its agent or upstream in the file, and must still be possible to end.
    for name, known in ((asked.agent, config.policy.spec.agents), (asked.upstream, config.upstream_names)):
        if name is not None and name not in known and (not name or scope not in journal.pauses):
            return Rejection(422, "invalid_scope", f'"{name[:100]}" is not one of: {", ".join(known)}.')
    await journal.write(lambda tx: pauses.switch(tx, scope, paused, actor, asked.note))
    return journal.pauses
