"""A YAML file as plain JSON values, with the line of every key."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from policy_rules import KeyPath, PolicyError, Problem

_TAG = "tag:yaml.org,2002:"
_TEXTS = ("str", "timestamp", "value")
_SCALARS = (*_TEXTS, "null", "bool", "int", "float")
_DEEPEST = 64
_MOST_VALUES = 500_000


class ConfigError(Exception):
    """The file cannot be used. The text has one line per problem."""


def stamp_of(path: Path) -> object:
    """Differs once the file has been written or replaced."""
    try:
        stat = path.stat()
    except OSError as error:
        return error.errno
    return stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns


class Document:
    def __init__(self, path: Path) -> None:
        """Raises ConfigError."""
        self._name = str(path)
        self.stamp = stamp_of(path)  # before the reading, so that no later change can be missed
        self._lines: dict[KeyPath, int] = {}
        self._yaml = YAML(typ="safe", pure=True)
        try:
            content = path.read_bytes()
        except OSError as error:
            remedy = "name a configuration file with --config or SECOND_KEY_CONFIG"
            raise ConfigError(f"{path}: {error.strerror}; {remedy}") from None
        root = self._compose(content)
        if not isinstance(root, MappingNode):
            raise self._error(1, 'there are no settings here; start with "upstreams:" and "tools:"')
        self.data: dict[str, Any] = self._value(root, ())

    def line(self, path: KeyPath) -> int:
        """The line of a key, or of the nearest section that holds it."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def locate(self, path: KeyPath) -> str:
        return f"{self._name}:{self.line(path)}"

    def report(self, problems: Iterable[Problem]) -> str:
        ordered = sorted(problems, key=lambda problem: self.line(problem.path))
        lines = (f"{self.locate(problem.path)}: {' '.join(problem.message.splitlines())}" for problem in ordered)
        return "\n".join(dict.fromkeys(lines))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Turn a PolicyError into the ConfigError that gives each problem's line."""
        try:
            yield
        except PolicyError as error:
            raise ConfigError(self.report(error.problems)) from None

    def _error(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self._name}:{line}: {message}")

    def _compose(self, content: bytes) -> Any:
        try:
            return self._yaml.compose(content)
        except MarkedYAMLError as error:
            start = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
            remedy = (
                'indent with spaces, close brackets, and quote text that has ": " or starts with * ! { [ or a quote'
            )
            nearby = content.splitlines()[max(error.problem_mark.line - 3, 0) : error.problem_mark.line + 1]
            if any("\N{NO-BREAK SPACE}".encode() in line for line in nearby):
                remedy = "replace the no-break space on this line, or just above, with a plain one"
            raise self._error(
                error.problem_mark.line + 1, f"not valid YAML: {error.problem}{start}; {remedy}"
            ) from None
        except ReaderError as error:
            line = content.count(b"\n", 0, error.position) + 1
            raise self._error(line, f"unreadable character ({error.reason}); save the file as UTF-8 text") from None
        except RecursionError:
            raise self._error(1, "the file is nested too deeply; flatten it") from None

    def _value(self, node: Node, path: KeyPath) -> Any:
        line = node.start_mark.line + 1
        self._lines.setdefault(path, line)
        if len(path) > _DEEPEST or len(self._lines) > _MOST_VALUES:
            raise self._error(line, "this is nested or repeated without end; check that no alias contains itself")
        kind = str(node.tag).removeprefix(_TAG)
        if isinstance(node, MappingNode) and kind == "map":
            mapping = {}
            for name, (key, value) in self._pairs(node, 0).items():
                self._lines[*path, name] = key.start_mark.line + 1
                mapping[name] = self._value(value, (*path, name))
            return mapping
        if isinstance(node, SequenceNode) and kind == "seq":
            return [self._value(item, (*path, index)) for index, item in enumerate(node.value)]
        if not isinstance(node, ScalarNode) or kind not in _SCALARS:
            raise self._error(line, f'YAML reads "{node.tag}" as a tag; put the whole value in quotes')
        if kind == "null":
            return None
        if kind in _TEXTS or _is_text(path):
            return str(node.value)
        try:
            scalar = self._yaml.constructor.construct_object(node)
            if isinstance(scalar, float) and not math.isfinite(scalar):
                raise ValueError(scalar)
        except (ValueError, KeyError):
            raise self._error(line, "this is not a number that JSON can hold; put it in quotes if it is text") from None
        return scalar

    def _pairs(self, node: Node, depth: int) -> dict[str, tuple[Node, Node]]:
        """A mapping's own keys, over those that it merges in with `<<`."""
        if not isinstance(node, MappingNode) or depth > _DEEPEST:
            raise self._error(node.start_mark.line + 1, '"<<" needs another mapping; point it at the anchor of one')
        own: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise self._error(line, "a key must be plain text; put a value that starts with { or [ in quotes")
            if key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._error(line, f'duplicate key "{key.value}"; merge it with the one on line {first}')
            own[key.value] = (key, value)
        if "<<" in own:
            merged = own.pop("<<")[1]
            for source in merged.value if isinstance(merged, SequenceNode) else [merged]:
                own = self._pairs(source, depth + 1) | own
        return own


def _is_text(path: KeyPath) -> bool:
    """Where a number or boolean is meant as written: `1.10` is not `1.1`, and `007` is not `7`."""
    match path:
        case ("policy_version" | "tenant" | "listen",) | ("agents" | "reviewers", _, "token_sha256" | "on_behalf_of"):
            return True
        case ("upstreams", _, "args" | "env" | "headers", _) | ("rules", _, "id" | "when" | "unless"):
            return True
        case ("upstreams", _, "oauth", "client_id" | "client_secret"):
            return True
        case ("oidc", _, "client_id" | "client_secret" | "audience") | ("oidc", _, "barred", *_):
            return True
        case ("reviewers", _, "known_as", *_):
            return True
        case ("tools", _, "facts", _, "input", _) | ("tools", _, "compare", _, _):
            return True
    return False
