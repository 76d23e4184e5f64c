"""`second-key audit`: verify, head and export."""

import json
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeVar

import msgspec
import typer

from proxy.cli.common import BAD_INPUT, REFUSED, ConfigOption, JsonOption, fail, load_config, print_json, run, say
from store import audit as chain
from store.journal import Journal, open_journal

if TYPE_CHECKING:
    from proxy.config import Config

T = TypeVar("T")

_HEAD = re.compile(r"([1-9][0-9]{0,18}):([0-9a-f]{64})")
_NOT_PLAIN = re.compile(r"[^ -~]+")

audit = typer.Typer(no_args_is_help=True, help="Verify and export the audit chain.")


@audit.command()
def verify(
    saved: Annotated[
        str | None, typer.Option("--head", metavar="SEQ:HASH", help="A head saved earlier with `audit head`.")
    ] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """Check every event against its hash, and name the first place that is wrong."""
    expected = None if saved is None else _parse_head(saved)
    sound, problem = read_store(load_config(config), lambda journal: chain.verify(journal, expected))
    if not problem and sound == chain.GENESIS:
        problem = "it has no events"
    if as_json:
        print_json({"ok": not problem, "events": sound.seq, "head": str(sound), "problem": problem})
        raise typer.Exit(REFUSED if problem else 0)
    if problem:
        fail(f"The audit chain does not verify: {problem}.")
    say(f"The audit chain verifies: {sound.seq} event{'s' * (sound.seq != 1)}, head {sound}")
    if expected is None:
        say("A cut or a rewrite of its end shows only against a head that was saved elsewhere: pass --head.")


@audit.command()
def head(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Print the newest event as SEQ:HASH. Keep it where the store's writers cannot reach."""
    newest = read_store(load_config(config), chain.head)
    if newest == chain.GENESIS:
        fail("The audit chain has no events.")
    if as_json:
        print_json(newest._asdict())
    else:
        say(str(newest))


@audit.command()
def export(config: ConfigOption = None) -> None:
    """Write every event as a line of JSON, with all that is needed to recompute its hash."""
    read_store(load_config(config), _export)


def read_store(config: "Config", read: Callable[[Journal], Awaitable[T]]) -> T:
    """Use a store that exists. Raises `Missing` rather than create one."""

    async def opened() -> T:
        async with open_journal(config.store, config.tenant, create=False) as journal:
            return await read(journal)

    return run(opened())


async def _export(journal: Journal) -> None:
    async for link, stored in chain.links(journal):
        line = msgspec.json.encode({**msgspec.structs.asdict(link), "hash": stored}).decode()
        # In ASCII, so that a note can neither act on a terminal nor split a line.
        print(_NOT_PLAIN.sub(lambda match: json.dumps(match[0])[1:-1], line))


def _parse_head(text: str) -> chain.Head:
    match = _HEAD.fullmatch(text.strip().lower())
    if match is None:
        fail("--head takes SEQ:HASH, as `second-key audit head` prints it.", BAD_INPUT)
    return chain.Head(int(match[1]), match[2])
