"""Rewriting a checked tree, so that values are fetched one at a time and compared as a tool will see them.

`args.amount > 100` becomes `_compare([1, _read([0]), 100])`, where 0 and 1 are positions in `sites`. Loops, logic
and the other functions stay with the CEL library.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from gatekeeper._conditions.facts import Fact
from gatekeeper._model.sameness import NUL_STAND_IN
from tests.conditions.reference.checking import LOOPS
from tests.conditions.reference.evaluation import SHAPE_ONLY, FieldStep, Read
from tests.conditions.reference.operators import Calculation, Expected, ValueComparison
from tests.conditions.reference.optionals import optional_holders
from tests.conditions.reference.syntax import ARITHMETIC, ORDERINGS, RELATIONS, Node

_GIVE_NUMBERS = ("size", "sum", "int", "uint", "double")
_GIVE_TEXT = ("string", "lowerAscii", "upperAscii", "trim", "substring", "replace", "join")
_DONE_IN_PYTHON = ("sum", "decoded")
_STRONGEST_FIRST: tuple[Expected, ...] = ("number", "text", "flag")
_WRITTEN_NUL = re.compile(r"\\(?:[xX]00|000|u0000|U00000000)")


class Rewriter:
    """Rewrites the parts of one condition."""

    def __init__(self, facts: Mapping[str, Fact]) -> None:
        self.sites: list[Any] = []
        self._facts = facts
        self._optionals: set[int] = set()

    def program(self, tree: Node, *, keeps_value: bool = False) -> str:
        """With `keeps_value`, the program is true, and leaves the value in its evaluation."""
        self._optionals = optional_holders(tree)
        return f"_keep([{self._handed_over(tree)}])" if keeps_value else self.source(tree)

    def _handed_over(self, node: Node, *, numeric: bool = False) -> str:
        """The source of a value that Python is to be given."""
        if id(node) in self._optionals:
            return f"_refuse_optional({self._site(node.written)})"
        return self.source(node, numeric=numeric)

    def source(self, node: Node, *, numeric: bool = False) -> str:
        """With `numeric`, a number is wanted, so `+` adds and does not join."""
        if node[:2] == ("root", "now"):
            return "_now()"
        if _is_path(node):
            return f"{self._read(node, 'maybe')}.first()" if _is_optional(node) else self._read(node, "value")
        if node.kind == "operator":
            return self._operator(node, numeric)
        if node.kind in ("call", "method"):
            return self._call(node)
        parts = [self.source(child, numeric=numeric and node.kind == "choice") for child in node.children]
        match node.kind:
            case "field":
                return f"{parts[0]}.{node.word}"
            case "index":
                return f"{parts[0]}[{node.word}{parts[1]}]"
            case "choice":
                return "({} ? {} : {})".format(*parts)
            case "maybe":
                return f"?{parts[0]}"
            case "list":
                return f"[{', '.join(parts)}]"
            case "map":
                return "{" + ", ".join(map("{}: {}".format, parts[::2], parts[1::2])) + "}"
            case "text" if _WRITTEN_NUL.search(node.word) and node.word[0] not in "bB":
                return f'{node.word}.replace("\\x00", "{NUL_STAND_IN}")'
        return node.word

    def _operator(self, node: Node, numeric: bool) -> str:
        if node.word in RELATIONS and not any(map(_stays_in_library, node.children)):
            return self._comparison(node)
        if node.word in ARITHMETIC and len(node.children) == 2 and not _joins(node):
            left, right = node.children
            joins = node.word == "+" and not numeric and _expected(node) != "number"
            site = self._site(Calculation(node.word, left.written, right.written, joins))
            operands = ", ".join(self._handed_over(each, numeric=not joins) for each in node.children)
            return f"_calculate({site}, {operands})"
        parts = [self._number(child) if node.word == "-" else self.source(child) for child in node.children]
        return f"({node.word}{parts[0]})" if len(parts) == 1 else f"({f' {node.word} '.join(parts)})"

    def _comparison(self, node: Node) -> str:
        left, right = node.children
        kinds = {_expected(left), _expected_of_items(right) if node.word == "in" else _expected(right)}
        expected = next((kind for kind in _STRONGEST_FIRST if kind in kinds), None)
        limit_first = _is_constant(left) and not _is_constant(right)
        comparison = ValueComparison(node.word, left.written, right.written, expected, limit_first)
        if node.word == "in" and _is_path(right):
            return self._read(right, "member", self._handed_over(left), membership=comparison)
        numeric = expected == "number" or (node.word in ORDERINGS and expected is None)
        sides = ", ".join(self._handed_over(side, numeric=numeric) for side in node.children)
        return f"_compare([{self._site(comparison)}, {sides}])"

    def _number(self, node: Node) -> str:
        return f"_number([{self._site(node.written)}, {self._handed_over(node, numeric=True)}])"

    def _call(self, node: Node, *, counted: bool = False) -> str:
        name, children = node.word, node.children
        first = children[0] if children else node
        if name == "has" and _is_path(first):
            return self._read(first, "presence")
        if name == "matches":
            text, pattern = children
            # Patterns are matched against the text as it was, so that one for control characters finds a NUL.
            parts = [self.source(text), pattern.word if pattern.kind == "text" else self.source(pattern)]
            subject, written = parts
            return f'{subject}.replace("{NUL_STAND_IN}", "\\x00").matches({written})'
        if not children:
            return f"{name}()"
        if name in _DONE_IN_PYTHON and id(first) in self._optionals:
            return self._handed_over(first)
        rest = map(self._number if first[:2] == ("name", "math") else self.source, children[1:])
        parts = [self._subject(node, counted), *rest]
        if node.kind == "call":
            return f"{name}({', '.join(parts)})"
        return f"{parts[0]}.{name}({', '.join(parts[1:])})"

    def _subject(self, call: Node, counted: bool) -> str:
        """What a function is applied to, read with only as much as the function needs of it."""
        subject = call.children[0]
        if call.word == "size" and subject[:2] == ("method", "filter"):
            return self._call(subject, counted=True)
        if not _is_path(subject) or _is_optional(subject):
            return self.source(subject)
        return self._read_subject(call, subject, counted)

    def _read_subject(self, call: Node, subject: Node, counted: bool) -> str:
        if call.word == "size":
            return self._read(subject, "value", uses=(SHAPE_ONLY,))
        if call.word in LOOPS and (counted or call.word not in ("filter", "sortBy")):
            uses = [use for body in call.children[2:] for use in _uses(call.children[1].word, body)]
            return self._read(subject, "container", uses=(SHAPE_ONLY, *uses))
        takes_a_list = call.word in (*LOOPS, "sum", "join", "distinct", "flatten", "sort", "slice")
        return self._read(subject, "container" if takes_a_list else "value")

    def _read(self, node: Node, want: Any, *last: str, **detail: Any) -> str:
        written, steps, computed = node.written, [], list(last)
        while node.kind != "root":
            field = node.word.lstrip("?").strip("`") if node.kind == "field" else None
            steps.append(FieldStep(field, node.word.startswith("?"), node.written))
            if field is None:
                computed.insert(0, self._handed_over(node.children[1]))
            node = node.children[0]
        root = self._facts.get(node.word, node.word)
        site = self._site(Read(root, tuple(reversed(steps)), written, want, **detail))
        return f"_read([{', '.join((site, *computed))}])"

    def _site(self, site: object) -> str:
        self.sites.append(site)
        return str(len(self.sites) - 1)


def _is_path(node: Node) -> bool:
    if node.kind in ("field", "index"):
        return _is_path(node.children[0])
    return node.kind == "root" and node.word != "now"


def _is_optional(node: Node) -> bool:
    return node.kind in ("field", "index") and (node.word.startswith("?") or _is_optional(node.children[0]))


def _joins(node: Node) -> bool:
    """Whether a `+` is plainly one of texts or of lists."""
    return node.word == "+" and any(
        each.kind in ("text", "list")
        or each[:2] in (("method", "map"), ("method", "filter"))
        or _expected(each) == "text"
        for each in node.children
    )


def _is_constant(node: Node) -> bool:
    return not any(each.kind in ("root", "name") for each in node.walk())


def _stays_in_library(node: Node) -> bool:
    """Types and optional values cannot be handed to Python."""
    if node.kind == "method":
        return node.word in ("first", "last", "optMap", "optFlatMap", "or") or node.children[0].word == "optional"
    return _is_optional(node) or node[:2] == ("call", "type")


def _expected(node: Node) -> Expected:
    if node.kind == "number" or (node.kind in ("call", "method") and node.word in _GIVE_NUMBERS):
        return "number"
    if (node.kind == "text" and node.word[0] not in "bB") or (
        node.kind in ("call", "method") and node.word in _GIVE_TEXT
    ):
        return "text"
    if node.kind == "name" and node.word in ("true", "false"):
        return "flag"
    if node.kind != "operator" or node.word not in ARITHMETIC:
        return None
    kinds = set(map(_expected, node.children))
    if node.word == "+" and "text" in kinds:
        return "text"
    return "number" if "number" in kinds or node.word in ("*", "/", "%") else None


def _expected_of_items(node: Node) -> Expected:
    kinds = set(map(_expected, node.children)) if node.kind == "list" else set()
    return kinds.pop() if len(kinds) == 1 else None


def _uses(variable: str, node: Node, fields: str = "") -> Iterator[str]:
    """The paths within a list that a loop's body reaches through its variable."""
    if node[:2] == ("name", variable):
        yield f"[*]{fields}"
    inner = f'["{node.word.lstrip("?").strip("`")}"]{fields}' if node.kind == "field" else ""
    for child in node.children:
        yield from _uses(variable, child, inner)
