"""`pause` and `unpause`."""

import getpass
import os
from typing import Annotated

import typer

from proxy.cli.audit import read_store
from proxy.cli.common import BAD_INPUT, REFUSED, ConfigOption, fail, load_config, say
from proxy.cli.review import signed_in
from proxy.review.actions import Rejection, Switch
from proxy.review.pausing import switch

AgentOption = Annotated[str | None, typer.Option(help="Only this agent.")]
UpstreamOption = Annotated[str | None, typer.Option(help="Only this upstream.")]
NoteOption = Annotated[str | None, typer.Option(help="For the audit.")]


def pause(
    agent: AgentOption = None, upstream: UpstreamOption = None, note: NoteOption = None, config: ConfigOption = None
) -> None:
    """Stop all calls but reads, on every host. Approved packets wait."""
    _switch(config, Switch(agent, upstream, note), paused=True)


def unpause(
    agent: AgentOption = None, upstream: UpstreamOption = None, note: NoteOption = None, config: ConfigOption = None
) -> None:
    """End a pause. This needs a reviewer's token."""
    _switch(config, Switch(agent, upstream, note), paused=False)


def _switch(option: ConfigOption, asked: Switch, *, paused: bool) -> None:
    config = load_config(option)
    # In an emergency nobody should have to look for a token, and stopping is always safe.
    actor = f"os:{getpass.getuser()}" if paused and not os.environ.get("SECOND_KEY_TOKEN") else signed_in(config)
    outcome = read_store(config, lambda journal: switch(journal, config, actor, asked, paused=paused))
    if isinstance(outcome, Rejection):
        fail(outcome.message, BAD_INPUT if outcome.status == 422 else REFUSED)
    say(f"Paused: {', '.join(outcome)}." if outcome else "Nothing is paused.")
