"""`second-key store`."""

from pathlib import Path
from typing import Annotated

import typer

from proxy.cli.common import BAD_INPUT, ConfigOption, fail, load_config, run, say
from store import copying, grants, queries, verify
from store.database import is_postgres, open_database
from store.journal import open_journal
from store.states import State

store = typer.Typer(no_args_is_help=True, help="Back up or move the store.")


@store.command()
def copy(
    target: Annotated[str, typer.Argument(help="A SQLite file or a postgresql:// URL.")],
    source: Annotated[str | None, typer.Option("--from", help="Default: the configuration's store.")] = None,
    config: ConfigOption = None,
) -> None:
    """Copy this tenant's packets and audit chain to an empty store, and verify the copy. Proxies can keep running."""
    loaded = load_config(config)
    origin, destination = _location(source or loaded.store), _location(target)
    if origin == destination:
        fail("The target is the store itself.", BAD_INPUT)
    run(_copy(origin, destination, loaded.tenant))


def _location(text: str) -> str:
    if "://" in text and not is_postgres(text):
        fail("A store is a SQLite file or a postgresql:// URL.", BAD_INPUT)
    return text if is_postgres(text) else str(Path(text).resolve())


async def _copy(origin: str, destination: str, tenant: str) -> None:
    async with open_database(origin, tenant, create=False) as source, open_database(destination, tenant) as target:
        counts = await copying.copy(source, target, tenant)
    async with open_journal(destination, tenant) as journal:
        head, _, problem = await verify.verify(journal)
        approved = (await queries.page(journal, state=State.APPROVED, limit=1)).packets
        granted = await grants.in_force(journal, journal.now())
    if problem:
        fail(f"The store was copied as it is, but its audit chain does not verify: {problem}.")
    say(f"Copied {counts['packets']} packets and {counts['events']} events. The chain verifies, with head {head}")
    if approved:
        say("It holds approvals that are not yet sent. Run proxies on one of the two stores only, or both send them.")
    if granted:
        say("It holds grants in force, which may have ended since. After a restore, check `second-key grants`.")
