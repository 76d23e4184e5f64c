"""The syntax tree of a CEL expression, and what can be learnt from it.

The evaluator offers its tree only as a serialized `cel.expr.ParsedExpr`. The few field numbers that are needed
come from the CEL specification's syntax.proto, which spares a dependency on protobuf.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from policy_rules.errors import KeyPath
from policy_rules.values import Selection


@dataclass(frozen=True, slots=True)
class Node:
    """`value` is a name, field, function or constant; for a loop, the names that it binds."""

    kind: Literal["constant", "name", "field", "has", "call", "list", "map", "loop"]
    value: Any = None
    children: tuple["Node", ...] = ()
    function_bytes: memoryview | None = None  # a view into the serialized tree, to rename the function in place

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True, slots=True)
class Read:
    """A variable and the fields below it, such as `("input", "amount")`."""

    path: tuple[str, ...]
    presence_only: bool = False


def parse(serialized: bytearray) -> Node:
    parsed_expr = _fields(memoryview(serialized))[2][0]  # the payload of a google.protobuf.Any
    return _node(_fields(parsed_expr)[2][0])


def plain_path(node: Node) -> KeyPath | None:
    """`a.b["c"][0]` as its steps, or None if the expression does anything more."""
    if node.kind == "name":
        return (node.value,)
    if node.kind == "field":
        step = node.value
    elif node.kind == "call" and node.value == "_[_]" and node.children[1].kind == "constant":
        step = node.children[1].value
    else:
        return None
    start = plain_path(node.children[0])
    return (*start, step) if start and (isinstance(step, str) or (isinstance(step, int) and step < 2**63)) else None


def reads(node: Node, bound: frozenset[str] = frozenset()) -> Iterator[Read]:
    match node:
        case Node("has", str(field), (operand,)) | Node("call", "@in", (Node("constant", str(field)), operand)):
            if path := _field_path(operand, bound):
                # `"x" in input.tags` may search a list, so only a variable known to be a map is spared reading.
                if node.kind == "call" and path not in (("input",), ("facts",)):
                    yield Read(path)
                yield Read((*path, field), presence_only=True)
                return
        case Node("loop", names, (items, *body)):
            yield from reads(items, bound)
            for child in body:
                yield from reads(child, bound | names)
            return
        case _ if path := _field_path(node, bound):
            yield Read(path)
            return
    for child in node.children:
        yield from reads(child, bound)


def selection_of(found: frozenset[Read]) -> Selection:
    root: Selection = {}
    for read in found:
        level: Selection | None = root
        for name in read.path if read.presence_only else read.path[:-1]:
            level = None if level is None else level.setdefault(name, {})
        if level is not None and not read.presence_only:
            level[read.path[-1]] = None
    return root


def _field_path(node: Node, bound: frozenset[str]) -> tuple[str, ...] | None:
    path = plain_path(node) or ()
    names = tuple(step for step in path if isinstance(step, str))
    return names if names and names == path and names[0] not in bound else None


def _node(data: memoryview) -> Node:
    kind, body = next((number, _fields(values[0])) for number, values in _fields(data).items() if number > 2)

    def text(number: int) -> str:
        return str(body[number][0], "utf-8")

    def nodes(*numbers: int) -> tuple[Node, ...]:
        return tuple(_node(child) for number in numbers for child in body.get(number, ()))

    match kind:
        case 3:  # only texts and indexes matter here
            return Node("constant", text(6) if 6 in body else b"" if 7 in body else body[3][0] if 3 in body else None)
        case 4:
            return Node("name", text(1).removeprefix("."))
        case 5:
            return Node("has" if 3 in body else "field", text(2), nodes(1))
        case 6:
            return Node("call", text(2), nodes(1, 3), body[2][0])
        case 7:
            return Node("list", None, nodes(1))
        case 8:
            entries = map(_fields, body.get(2, ()))
            return Node("map", None, tuple(_node(entry[n][0]) for entry in entries for n in (3, 4) if n in entry))
        case _:
            return Node("loop", frozenset({text(1), text(3)}), nodes(2, 4, 5, 6, 7))


def _fields(data: memoryview) -> dict[int, list[Any]]:
    """One protobuf message: integers, and views of everything else, by field number."""
    fields: dict[int, list[Any]] = {}
    at = 0
    while at < len(data):
        tag, at = _varint(data, at)
        value: int | memoryview
        if tag & 7 == 0:
            value, at = _varint(data, at)
        else:
            size, at = _varint(data, at) if tag & 7 == 2 else (8, at)
            value, at = data[at : at + size], at + size
        fields.setdefault(tag >> 3, []).append(value)
    return fields


def _varint(data: memoryview, at: int) -> tuple[int, int]:
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1
