"""Finding the parts of an expression that can multiply size or work without reading anything, so they are metered.

A name that `cel.bind` or a loop gives to a value costs nothing to repeat, however large the value is.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeAlias

from gatekeeper._conditions.metering import Meter
from gatekeeper._conditions.shapes import LOOPS, bound_name
from gatekeeper._conditions.syntax import Node

Metered: TypeAlias = tuple[Node, Callable[[Meter, Any], None]]

_SELECTORS = ("value", "orValue", "hasValue", "first", "last")


def metered_parts(node: Node, names: Mapping[str, int], loops: int = 0, *, whole: bool = True) -> Iterator[Metered]:
    """`names` has the number of loops around each local name's value. Without `whole`, little of `node` is used."""
    if whole and _is_repeated(node, names, loops):
        yield node, Meter.use
    is_function = node.kind in ("call", "method")
    is_loop = node.kind == "method" and node.word in LOOPS and len(node.children) > 2
    if is_function and node.word == "size" and _is_repeated(node.children[0], names, loops):
        yield node, Meter.measure
    if is_loop and node.word in ("map", "sortBy"):
        body = node.children[-1]
        if not _is_small(body) and (loops or _start(body)[:2] != ("name", node.children[1].word)):
            yield body, Meter.keep
    if _gathers(node):
        parts = (each for each in node.children if not (_gathers(each) or _is_small(each)))
        yield from ((each, Meter.keep) for each in parts if _has_name(each, names))
    name = bound_name(node)
    for position, child in enumerate(node.children):
        if name is None or position == 0 or (node.word == "bind" and position == 2):
            in_part = position == 0 and (is_loop or _selects(node) or (is_function and node.word in ("has", "size")))
            yield from metered_parts(child, names, loops, whole=not in_part)
        elif position > 1:
            yield from metered_parts(child, {**names, name: loops + is_loop}, loops + is_loop)


def _is_repeated(node: Node, names: Mapping[str, int], loops: int) -> bool:
    """The items of a loop that runs once add up to its list, which was paid for."""
    start = _start(node)
    return start.kind == "name" and start.word in names and loops > min(names[start.word], 1)


def _selects(node: Node) -> bool:
    return node.kind in ("field", "index") or (node.kind == "method" and node.word in _SELECTORS)


def _start(node: Node) -> Node:
    return _start(node.children[0]) if _selects(node) else node


def _gathers(node: Node) -> bool:
    return node.kind in ("list", "map", "maybe") or node[:2] == ("operator", "+")


def _is_small(node: Node) -> bool:
    return node.kind == "number" or (node.kind == "operator" and node.word != "+")


def _has_name(node: Node, names: Mapping[str, int]) -> bool:
    return any(each.kind == "name" and each.word in names for each in node.walk())
