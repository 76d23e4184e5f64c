"""An agent client's MCP file, in JSON with comments or in TOML."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from proxy.setup import jsonc
from proxy.setup.errors import SetupError

_TABLES = (("mcpServers",), ("servers",), ("mcp", "servers"), ("mcp.servers",), ("mcp_servers",))


@dataclass(frozen=True, slots=True)
class Section:
    """One table of servers."""

    path: tuple[str, ...]
    entries: dict[str, Any]
    project: str | None = None  # the folder that Claude Code keeps these servers to
    off: Collection[str] = ()  # the names that the file turns off from outside their entries


class ClientFile:
    def __init__(self, path: Path) -> None:
        """Raises SetupError."""
        self.path = path
        self.is_toml = path.suffix.lower() == ".toml"
        try:
            self.content = path.read_bytes()
            self._encoding = json.detect_encoding(self.content)
            self._text = self.content.decode(self._encoding)
            data = tomlkit.parse(self._text).unwrap() if self.is_toml else jsonc.loads(self._text.rstrip() or "{}")
        except OSError as error:
            raise SetupError(f"{path}: {error.strerror}") from None
        except UnicodeError:
            raise SetupError(f"{path}: unreadable character; save the file as UTF-8 text") from None
        except jsonc.JsoncError as error:
            raise SetupError(f"{path}:{error.line}: {error}") from None
        except TOMLKitError as error:
            raise SetupError(f"{path}: not valid TOML: {error}") from None
        except RecursionError:
            raise SetupError(f"{path}: the file is nested too deeply to be a client's") from None
        self.data: dict[str, Any] = data if isinstance(data, dict) else {}

    def at(self, *path: str) -> dict[str, Any]:
        """The table at a path; empty if there is none."""
        value: Any = self.data
        for step in path:
            value = value.get(step) if isinstance(value, dict) else None
        return value if isinstance(value, dict) else {}

    def sections(self) -> Iterator[Section]:
        for path in _TABLES:
            if entries := self.at(*path):
                off, allowed = _names(self.at("mcp").get("excluded")), _names(self.at("mcp").get("allowed"))
                yield Section(path, entries, off=[*off, *(name for name in entries if allowed and name not in allowed)])
                break
        for project in self.at("projects"):
            if entries := self.at(*(where := ("projects", project, "mcpServers"))):
                yield Section(where, entries, project, self.turned_off(project))

    def turned_off(self, project: str) -> list[str]:
        return _names(self.at("projects", project).get("disabledMcpServers"))

    def replaced(self, changes: Sequence[tuple[Sequence[str], Collection[str], dict[str, Any]]]) -> bytes:
        """The content after each (table, names to remove, entries to add)."""
        text = self._text
        for path, old, new in changes:
            text = (_replace_in_toml if self.is_toml else jsonc.replace)(text, path, old, new)
        return text.encode(self._encoding)


def _names(value: object) -> list[str]:
    return [name for name in value if isinstance(name, str)] if isinstance(value, list) else []


def _replace_in_toml(text: str, path: Sequence[str], old: Collection[str], new: dict[str, Any]) -> str:
    document = tomlkit.parse(text.replace("\r\n", "\n"))
    table: Any = document[path[0]]
    for name, entry in new.items():
        if name in table:
            # Key by key: a table owns the comments that follow it, which are about the next one.
            for key in list(table[name]):
                del table[name][key]
            table[name].update(entry)
        else:
            table[name] = entry
    for name in old:
        if name not in new:
            del table[name]
    written = document.as_string()
    # tomlkit drops a table's comments with it. Those at the margin may be about anything, so they are kept.
    lost = [line for line in text.splitlines() if line.startswith("#") and line not in written]
    if lost:
        written = "\n".join([written.rstrip("\n"), "", *lost, ""])
    return written.replace("\n", "\r\n") if "\r\n" in text else written
