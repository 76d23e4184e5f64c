"""The `second-key` command: finds the command's module, and turns known failures into exit codes."""

import sys
from importlib import import_module
from importlib.metadata import version
from typing import Annotated

import typer

from proxy.cli.common import BAD_INPUT, REFUSED, warn
from store.database import StoreError

# Each command is the function, or the Typer group, of its name in its module.
MODULES = {
    "demo": "demo",
    "init": "init",
    "schema": "init",
    "token": "token",
    "stdio": "run",
    "serve": "run",
    "check": "check",
    "explain": "explain",
    "pending": "review",
    "show": "review",
    "approve": "review",
    "deny": "review",
    "review": "review",
    "grants": "grants",
    "pins": "pins",
    "notify": "notify",
    "audit": "audit",
    "stats": "stats",
    "replay": "replay",
    "pause": "pause",
    "unpause": "pause",
    "store": "store",
    "login": "login",
}


def _show_version(asked: bool) -> None:
    if asked:
        print(version("second-key"))
        raise typer.Exit


def second_key(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """An MCP proxy that holds risky tool calls until a person approves exactly that call."""


def main() -> None:
    app = typer.Typer(callback=second_key, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    asked = [name for name in sys.argv[1:2] if name in MODULES]
    for name in asked or ([] if sys.argv[1:] == ["--version"] else MODULES):
        command = getattr(import_module(f"proxy.cli.{MODULES[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    try:
        app(prog_name="second-key")
    except Exception as error:
        from proxy.config import ConfigError

        if not isinstance(error, ConfigError | StoreError):
            raise
        warn(str(error))
        sys.exit(BAD_INPUT if isinstance(error, ConfigError) else REFUSED)


if __name__ == "__main__":
    main()
