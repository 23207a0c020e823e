"""What a session should hold for a condition to be true, or false. These are guesses, for a search to try."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

from gatekeeper._conditions.implication import MIRRORED, number_in
from gatekeeper._conditions.shapes import LOOPS
from gatekeeper._conditions.syntax import ARITHMETIC, RELATIONS, Node
from gatekeeper._gate.patterns import Pattern
from gatekeeper._model.settings import SettingError

_NEGATED = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_KEEP_THE_VALUE = (
    *("decoded", "string", "int", "double", "dyn", "lowerAscii", "upperAscii", "trim", "orValue", "value", "or"),
    *("filter", "distinct", "sort", "timestamp"),
)
_MOST_WAYS = 24
_LONGEST_LIST = 200
_NO_LITERAL: Any = object()


class ValuePath(NamedTuple):
    """A root such as `args` or `facts.order`, and keys, of which some may be other values."""

    root: str
    keys: tuple["str | int | ValuePath", ...] = ()

    def then(self, key: "str | int | ValuePath") -> "ValuePath":
        return ValuePath(self.root, (*self.keys, key))


class Wish(NamedTuple):
    """`relation` is one of CEL's comparisons, with a plain value or another path, or `size`, `present` or `absent`."""

    path: ValuePath
    relation: str
    operand: Any = None


Aim = list[Wish]
_Names = Mapping[str, ValuePath | None]


def aims_for(tree: Node, truth: bool) -> list[Aim]:
    return list(islice(_aims(tree, truth, {}), _MOST_WAYS))


def aim_for_value(tree: Node, value: Any) -> Aim:
    """For a formula. Of a sum, the first term gets the value; the parts of a list all do."""
    if tree.kind == "list":
        return [wish for part in tree.children for wish in aim_for_value(part, value)]
    others = 1 if any(node[:2] in (("operator", "*"), ("operator", "/")) for node in tree.walk()) else 0
    return [Wish(term, "==", others if position else value) for position, term in enumerate(_terms(tree, {}))]


def literals_in(tree: Node) -> list[Any]:
    found = (_literal(node) for node in tree.walk() if node.kind in ("text", "number"))
    return [each for each in found if each is not _NO_LITERAL]


def _aims(node: Node, truth: bool, names: _Names) -> Iterator[Aim]:
    kind, word, children = node[:3]
    if (kind, word) == ("operator", "!"):
        yield from _aims(children[0], not truth, names)
    elif kind == "operator" and word in ("&&", "||"):
        yield from _joined(children, truth, names, needs_all=truth == (word == "&&"))
    elif kind == "choice":
        for test, branch in zip((True, False), children[1:], strict=True):
            yield from _together([_some(children[0], test, names), _some(branch, truth, names)])
    elif (kind, word) == ("operator", "in"):
        yield from _membership(*children, truth=truth, names=names)
    elif kind == "operator" and word in RELATIONS:
        yield from _comparison(children[0], word if truth else _NEGATED[word], children[1], names)
    elif kind == "method" and word in LOOPS and (items := _path(children[0], names)):
        inner = _aims(children[-1], truth, {**names, children[1].word: _item(children[0], names)})
        yield from ([Wish(items, "size", 1), *aim] for aim in inner)
        yield [Wish(items, "size", 0)]
    elif word in ("has", "hasValue") and children and (path := _path(children[0], names)):
        yield [Wish(path, "present" if truth else "absent")]
    elif kind == "method" and len(children) == 2 and (path := _path(children[0], names)) and word != "orValue":
        yield from _text_test(path, word, children[1], truth, names)
    elif path := _path(node, names):
        yield [Wish(path, "==", truth)]


def _joined(parts: tuple[Node, ...], truth: bool, names: _Names, *, needs_all: bool) -> Iterator[Aim]:
    if needs_all:
        yield from _together([_some(part, truth, names) for part in parts])
        return
    # With the other parts the opposite, the session shows what this part alone does.
    for chosen in parts:
        others = [_some(part, not truth, names)[:1] for part in parts if part is not chosen]
        yield from _together([*others, _some(chosen, truth, names)[:4]])


def _some(node: Node, truth: bool, names: _Names) -> list[Aim]:
    return list(islice(_aims(node, truth, names), _MOST_WAYS)) or [[]]


def _together(choices: list[list[Aim]]) -> Iterator[Aim]:
    """Varies one part at a time."""
    firsts = [each[0] for each in choices]
    varied = ([*firsts[:at], other, *firsts[at + 1 :]] for at, each in enumerate(choices) for other in each[1:])
    return ([wish for aim in aims for wish in aim] for aims in (firsts, *varied))


def _membership(item: Node, holder: Node, *, truth: bool, names: _Names) -> Iterator[Aim]:
    if holder.kind == "list":
        for each in holder.children:
            yield from _comparison(item, "==" if truth else "!=", each, names)
    elif (container := _path(holder, names)) and (key := _operand(item, names)) is not _NO_LITERAL:
        yield [Wish(container.then(key), "present" if truth else "absent")]
        yield [Wish(container, "size", 1), Wish(container.then(0), "==" if truth else "!=", key)]


def _comparison(left: Node, relation: str, right: Node, names: _Names) -> Iterator[Aim]:
    for side, how, other in ((left, relation, right), (right, MIRRORED.get(relation, relation), left)):
        operand = _operand(other, names)
        if side.word == "size" and side.children and isinstance(operand, int):
            yield from _sized(side.children[0], how, operand, names)
        elif side.word == "size" and side.children and other.word == "size" and other.children:
            for mine, theirs in ((1, 1), (2, 1), (1, 2)):
                paths = _path(side.children[0], names), _path(other.children[0], names)
                yield [Wish(path, "size", size) for path, size in zip(paths, (mine, theirs), strict=True) if path]
        elif (path := _path(side, names)) and operand is not _NO_LITERAL:
            yield [Wish(path, how, operand)]
            if how in ("<", ">") and type(operand) in (int, float):
                yield [Wish(path, "==", operand + (0.001 if how == ">" else -0.001))]
        elif path or side.word in (*ARITHMETIC, "sum"):
            yield from _extremes(side, how, operand, names)


def _extremes(side: Node, relation: str, operand: Any, names: _Names) -> Iterator[Aim]:
    """For a sum or a difference, one term at the limit and the others at nothing."""
    terms = [path.then(0) if side.word == "sum" else path for path in _terms(side, names)]
    limit = operand if type(operand) in (int, float) else 0 if relation[0] == "<" else 10**6
    for term in terms:
        rest = [Wish(each, "==", 1 if side.word in "*/" else 0) for each in terms if each is not term]
        yield [*rest, Wish(term, relation, limit)]


def _terms(node: Node, names: _Names) -> list[ValuePath]:
    if path := _path(node, names):
        return [path]
    is_sum = node.word == "sum" or (node.kind == "operator" and node.word in ARITHMETIC)
    return [term for child in node.children for term in _terms(child, names)] if is_sum else []


def _sized(items: Node, relation: str, limit: int, names: _Names) -> Iterator[Aim]:
    size = {">": limit + 1, "!=": limit + 1, "<": limit - 1}.get(relation, limit)
    if (path := _path(items, names)) is None or size < 0:
        return
    if size <= _LONGEST_LIST:
        counted: list[Aim] = [[]]
        if items[:2] == ("method", "filter"):
            first = _item(items.children[0], names)
            counted = _some(items.children[-1], True, {**names, items.children[1].word: first})
        yield from ([Wish(path, "size", 1), *aim, Wish(path, "size", size)] for aim in counted)
    if size <= _LONGEST_LIST**2:
        yield [Wish(path, "==", "x" * size)]


def _text_test(path: ValuePath, test: str, argument: Node, truth: bool, names: _Names) -> Iterator[Aim]:
    wanted = _operand(argument, names)
    texts = [wanted] if truth else ["other"]
    if isinstance(wanted, str) and truth:
        texts += [f"{wanted}_1", f"1_{wanted}"]
        with suppress(SettingError):
            texts = Pattern(wanted).examples() if test == "matches" else texts
    yield from ([Wish(path, "==", text)] for text in texts if text is not _NO_LITERAL)


def _path(node: Node, names: _Names) -> ValuePath | None:
    kind, word, children = node[:3]
    if kind in ("root", "name"):
        return ValuePath(word) if kind == "root" else names.get(word)
    holder = _path(children[0], names) if children else None
    if holder is None:
        return None
    if kind == "field":
        return holder.then(word.lstrip("?").strip("`"))
    if kind == "index":
        key = _operand(children[1], names)
        return holder.then(0 if key is _NO_LITERAL else key)
    return holder if kind in ("call", "method") and word in (*_KEEP_THE_VALUE, "map") else None


def _item(items: Node, names: _Names) -> ValuePath | None:
    """Where the first item of a list comes from."""
    if items[:2] == ("method", "map"):
        return _path(items.children[-1], {**names, items.children[1].word: _item(items.children[0], names)})
    path = _path(items, names)
    return path and path.then(0)


def _operand(node: Node, names: _Names) -> Any:
    return _path(node, names) or _literal(node)


def _literal(node: Node) -> Any:
    if node.kind == "number":
        return number_in(node.word)
    if node.kind == "name":
        return {"true": True, "false": False}.get(node.word, _NO_LITERAL)
    if node[:2] == ("call", "timestamp"):
        return _literal(node.children[0])
    with suppress(ValueError, SyntaxError):
        if node.kind == "text" and isinstance(text := ast.literal_eval(node.word), str):
            return text
    return _NO_LITERAL
