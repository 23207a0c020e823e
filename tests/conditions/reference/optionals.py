"""Finding the parts of an expression whose value is or holds an optional.

Handing one to Python crashes the CEL library, and inside a list or a map it cannot be tested for at run time.
"""

from collections.abc import Mapping
from typing import TypeAlias

from tests.conditions.reference.checking import bound_name
from tests.conditions.reference.syntax import Node

_Routes: TypeAlias = frozenset[tuple[str, ...]]
"""Each way from a value down to an optional in it: through keys, `_ITEM` and `_OPTIONAL`, with which it ends."""

_ITEM, _OPTIONAL = "[]", "?"
_NOWHERE: _Routes = frozenset()
_KEEP_ITEMS = ("filter", "sortBy", "sort", "distinct", "reverse", "slice", "dyn", "decoded", "or")


def optional_holders(tree: Node) -> set[int]:
    """The `id()` of each such node."""
    holders: set[int] = set()
    _visit(tree, {}, holders)
    return holders


def _visit(node: Node, names: Mapping[str, _Routes], holders: set[int]) -> _Routes:
    name = bound_name(node)
    first_body = len(node.children) if name is None else 3 if node.word == "bind" else 2
    parts = [_visit(child, names, holders) for child in node.children[:first_body]]
    if name is not None:
        given = parts[2] if node.word == "bind" else _inside(parts[0])
        parts += [_visit(body, {**names, name: given}, holders) for body in node.children[first_body:]]
    routes = names.get(node.word, _NOWHERE) if node.kind == "name" else _routes(node, parts)
    if routes:
        holders.add(id(node))
    return routes


def _routes(node: Node, parts: list[_Routes]) -> _Routes:
    match node.kind:
        case "field" | "index":
            return _selected(node, parts[0])
        case "maybe":
            return _opened(parts[0])
        case "choice":
            return parts[1] | parts[2]
        case "operator" if node.word == "+":
            return _NOWHERE.union(*parts)
        case "list":
            return _under(_ITEM, _NOWHERE.union(*parts))
        case "map":
            entries = zip(node.children[::2], parts[1::2], strict=True)
            return _NOWHERE.union(*(_under(_key(k), _opened(v) if k.kind == "maybe" else v) for k, v in entries))
        case "call" | "method" if parts:
            return _returned(node, parts)
    return _NOWHERE


def _selected(node: Node, routes: _Routes) -> _Routes:
    key = node.word.lstrip("?").strip("`") if node.kind == "field" else _key(node.children[1])
    found = frozenset(route[1:] for route in _opened(routes) if _ITEM in (key, route[0]) or key == route[0])
    return _optional(found) if node.word.startswith("?") or (_OPTIONAL,) in routes else found


def _returned(call: Node, parts: list[_Routes]) -> _Routes:
    if call.children[0][:2] == ("name", "optional") and call.word != "unwrap":
        return _optional(parts[-1])
    match call.word:
        case "bind" | "optFlatMap":
            return parts[-1]
        case "map":
            return _under(_ITEM, parts[-1])
        case "optMap":
            return _optional(parts[-1])
        case "first" | "last":
            return _optional(_inside(parts[0]))
        case "value" | "orValue":
            return _opened(parts[0]).union(*parts[1:])
        case "unwrap" | "unwrapOpt":
            return _under(_ITEM, _opened(_inside(parts[-1])))
        case "flatten":
            return parts[0] | _under(_ITEM, _inside(_inside(parts[0])))
    return parts[0].union(*parts[1:] if call.word == "or" else ()) if call.word in _KEEP_ITEMS else _NOWHERE


def _key(node: Node) -> str:
    """A key that is not a plain word may be any."""
    word = node.word[1:-1]
    return word if node.kind == "text" and word.isidentifier() else _ITEM


def _under(step: str, routes: _Routes) -> _Routes:
    return frozenset((step, *route) for route in routes)


def _optional(routes: _Routes) -> _Routes:
    return _under(_OPTIONAL, routes) | {(_OPTIONAL,)}


def _inside(routes: _Routes) -> _Routes:
    return frozenset(route[1:] for route in routes if len(route) > 1)


def _opened(routes: _Routes) -> _Routes:
    return frozenset(filter(None, (route[1:] if route[0] == _OPTIONAL else route for route in routes)))
