"""The tree of an expression that the CEL library has already accepted. The library does not expose its own."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

ORDERINGS = ("<", "<=", ">", ">=")
RELATIONS = (*ORDERINGS, "==", "!=", "in")
ARITHMETIC = ("+", "-", "*", "/", "%")

_LEVELS = (("||",), ("&&",), RELATIONS, ("+", "-"), ("*", "/", "%"))
_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*)
    |(?P<text>[bB]?(?:[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"]*"|'[^']*')
        |"{3}(?:\\.|.)*?"{3}|'{3}(?:\\.|.)*?'{3}|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'))
    |(?P<number>0[xX][0-9a-fA-F]+[uU]?|(?:\d*\.\d+|\d+)(?:[eE][+-]?\d+)?[uU]?)
    |(?P<name>\w+|`[^`]*`)
    |(?P<mark>&&|\|\||[<>=!]=|.)""",
    re.VERBOSE | re.DOTALL,
)

Kind = Literal[
    "text", "number", "name", "root", "field", "index", "call", "method", "operator", "choice", "list", "map", "maybe"
]


class Node(NamedTuple):
    """`word` is a literal, a name or an operator, or `?` for an optional index. An optional field's starts with `?`."""

    kind: Kind
    word: str
    children: tuple["Node", ...]
    written: str
    """As the policy has it, on one line."""

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()


class _Token(NamedTuple):
    kind: str
    word: str
    spaced: bool


def parse(expression: str) -> Node:
    """Raises `ValueError` for the one thing that CEL has and conditions do not: protobuf messages."""
    parser = _Parser(expression)
    tree = parser.expression()
    parser.expect("")
    return tree


class _Parser:
    def __init__(self, expression: str) -> None:
        self._tokens: list[_Token] = []
        self._at = 0
        spaced = False
        for match in _TOKEN.finditer(expression):
            if match.lastgroup != "space":
                self._tokens.append(_Token(str(match.lastgroup), match[0], spaced))
            spaced = match.lastgroup == "space"
        self._tokens.append(_Token("end", "", False))

    def expression(self) -> Node:
        start, test = self._at, self._binary(0)
        if not self._take("?"):
            return test
        chosen = self.expression()
        self.expect(":")
        return self._node(start, "choice", "?", test, chosen, self.expression())

    def expect(self, word: str) -> None:
        if not self._take(word):
            raise ValueError(f"'{self._tokens[self._at].word}' cannot be used here")

    def _binary(self, level: int) -> Node:
        if level == len(_LEVELS):
            return self._unary()
        start, left = self._at, self._binary(level + 1)
        while operator := self._take(*_LEVELS[level]):
            operands = [left, self._binary(level + 1)]
            while operator.word in ("&&", "||") and self._take(operator.word):
                operands.append(self._binary(level + 1))
            left = self._node(start, "operator", operator.word, *operands)
        return left

    def _unary(self) -> Node:
        start = self._at
        if operator := self._take("!", "-"):
            operand = self._unary()
            if operator.word == "-" and operand.kind == "number" and operand.word[0] != "-":
                return self._node(start, "number", f"-{operand.word}")
            return self._node(start, "operator", operator.word, operand)
        node = self._primary()
        while step := self._take(".", "["):
            optional = "?" if self._take("?") else ""
            if step.word == "[":
                key = self.expression()
                self.expect("]")
                node = self._node(start, "index", optional, node, key)
                continue
            name = self._next().word
            if self._take("("):
                node = self._node(start, "method", name, node, *self._items(")"))
            else:
                node = self._node(start, "field", optional + name, node)
        return node

    def _primary(self) -> Node:
        start = self._at
        self._take(".")
        token = self._next()
        if token.kind in ("text", "number"):
            return self._node(start, "text" if token.kind == "text" else "number", token.word)
        if token.word == "(":
            inner = self.expression()
            self.expect(")")
            return inner
        if token.word == "[":
            return self._node(start, "list", "", *self._items("]"))
        if token.word == "{":
            return self._node(start, "map", "", *self._items("}"))
        if self._take("("):
            return self._node(start, "call", token.word, *self._items(")"))
        return self._node(start, "name", token.word)

    def _items(self, closing: str) -> list[Node]:
        """A map's keys and values alternate."""
        items = []
        while not self._take(closing):
            start = self._at
            items.append(self._node(start, "maybe", "?", self.expression()) if self._take("?") else self.expression())
            self._take(",", ":")
        return items

    def _node(self, start: int, kind: Kind, word: str, *children: Node) -> Node:
        written = "".join(" " * token.spaced + token.word for token in self._tokens[start : self._at])
        return Node(kind, word, children, written.lstrip())

    def _take(self, *words: str) -> _Token | None:
        return self._next() if self._tokens[self._at].word in words else None

    def _next(self) -> _Token:
        self._at += 1
        return self._tokens[self._at - 1]
