"""The tree of an expression, and the parser that makes it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gatekeeper._conditions.literals import number_value, text_value

ORDERINGS = ("<", "<=", ">", ">=")
RELATIONS = (*ORDERINGS, "==", "!=", "in")
ARITHMETIC = ("+", "-", "*", "/", "%")
KEYWORDS = ("true", "false", "null", "in")
RESERVED = (
    *("as", "break", "const", "continue", "else", "for", "function", "if", "import", "let", "loop", "package"),
    *("namespace", "return", "var", "void", "while"),
)
MOST_LEVELS = 100
"""Of a tree. Checking, compiling and evaluating it each take a few of Python's frames for a level."""
TOO_DEEP = "it is nested too deeply"

_MOST_BRACKETS = 40
_MOST_CHARACTERS = 100_000
_LEVELS = (("||",), ("&&",), RELATIONS, ("+", "-"), ("*", "/", "%"))
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators}
_TOKEN = re.compile(
    r"""(?P<space>\s+|//[^\n]*)
    |(?P<text>[bB]?(?:[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\r\n]*"|'[^'\r\n]*')
        |"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}|"(?:\\.|[^"\\\r\n])*"|'(?:\\.|[^'\\\r\n])*'))
    |(?P<number>0[xX][0-9a-fA-F]+[uU]?|\d*\.\d+(?:[eE][+-]?\d+)?|\d+(?:[eE][+-]?\d+|[uU])?)
    |(?P<name>\w+)
    |(?P<quoted>`[\w./ -]+`)
    |(?P<mark>&&|\|\||[<>=!]=|[-+*/%<>=!?:.,()\[\]{}])
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL | re.ASCII,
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


class InvalidExpression(Exception):
    """`place` counts characters from the start of the expression."""

    def __init__(self, cause: str, place: int | None = None) -> None:
        self.cause, self.place = cause, place


class _Token(NamedTuple):
    kind: str
    word: str
    place: int
    start: int
    """Its place once the expression is on one line."""


def parse(expression: str) -> tuple[Node, dict[int, int]]:
    """The tree, and the place of each node by its `id()`. Raises `InvalidExpression`."""
    if len(expression) > _MOST_CHARACTERS:
        raise InvalidExpression(f"it is longer than {_MOST_CHARACTERS:,} characters")
    parser = _Parser(expression)
    tree = parser.expression()
    parser.expect("", "unexpected token after expression")
    return tree, parser.places


class _Parser:
    def __init__(self, expression: str) -> None:
        self.places: dict[int, int] = {}
        self._levels: dict[int, int] = {}
        self._tokens: list[_Token] = []
        self._at = self._brackets = 0
        self._line = ""
        for match in _TOKEN.finditer(expression):
            if match.lastgroup != "space":
                self._tokens.append(_Token(str(match.lastgroup), match[0], match.start(), len(self._line)))
                self._line += match[0]
            elif not self._line.endswith(" "):
                self._line += " "
        self._tokens.append(_Token("end", "", len(expression), len(self._line)))

    def expression(self) -> Node:
        self._brackets += 1
        if self._brackets > _MOST_BRACKETS:
            raise InvalidExpression(TOO_DEEP)
        start, node = self._at, self._binary(0)
        if mark := self._take("?"):
            chosen = self._binary(0)
            self.expect(":", "expected ':' in conditional expression")
            node = self._node(start, mark, "choice", "?", node, chosen, self.expression())
        self._brackets -= 1
        return node

    def expect(self, word: str, problem: str | None = None) -> None:
        if not self._take(word):
            raise self._mistake(problem or f"expected '{word}'")

    def _binary(self, lowest: int) -> Node:
        start, left = self._at, self._unary()
        while (level := _PRECEDENCE.get(self._tokens[self._at].word, -1)) >= lowest:
            operator = self._next()
            operands = [left, self._binary(level + 1)]
            while operator.word in ("&&", "||") and self._take(operator.word):
                operands.append(self._binary(level + 1))
            left = self._node(start, operator, "operator", operator.word, *operands)
        return left

    def _unary(self) -> Node:
        first = self._at
        while self._take("!", "-"):
            pass
        signs = range(first, self._at)
        node = self._member(is_negated=bool(signs) and self._tokens[self._at - 1].word == "-")
        for start in reversed(signs):
            sign = self._tokens[start]
            if sign.word == "-" and node.kind == "number" and node.word[0] != "-" and node.word[-1] not in "uU":
                node = self._node(start, sign, "number", f"-{node.word}")
            else:
                node = self._node(start, sign, "operator", sign.word, node)
        return node

    def _member(self, is_negated: bool) -> Node:
        start, node = self._at, self._primary(is_negated)
        while step := self._take(".", "["):
            optional = "?" if self._take("?") else ""
            if step.word == "[":
                key = self.expression()
                self.expect("]")
                node = self._node(start, step, "index", optional, node, key)
                continue
            name = self._name("name", "quoted")
            if not optional and name.kind == "name" and (bracket := self._take("(")):
                node = self._node(start, bracket, "method", name.word, node, *self._operands())
            else:
                node = self._node(start, step, "field", optional + name.word, node)
        return node

    def _primary(self, is_negated: bool) -> Node:
        start, token = self._at, self._tokens[self._at]
        if token.kind in ("text", "number"):
            return self._literal(is_negated)
        if self._take("("):
            inner = self.expression()
            self.expect(")")
            return inner
        if self._take("["):
            return self._node(start, token, "list", "", *self._items("]"))
        if self._take("{"):
            return self._node(start, token, "map", "", *self._items("}"))
        if self._take("true", "false", "null"):
            return self._node(start, token, "name", token.word)
        if not self._take(".") and (token.kind != "name" or token.word == "in"):
            raise self._mistake("unexpected token" if token.word else "it ends where a value should follow")
        name = self._name("name")
        if name.word in RESERVED:
            raise InvalidExpression(f"reserved identifier: {name.word}", name.place)
        if bracket := self._take("("):
            return self._node(start, bracket, "call", name.word, *self._operands())
        return self._node(start, token, "name", name.word)

    def _literal(self, is_negated: bool) -> Node:
        start, token = self._at, self._next()
        try:
            if token.kind == "text":
                text_value(token.word)
            else:
                # The lowest whole number has no positive counterpart.
                number_value(f"-{token.word}" if is_negated and token.word[-1] not in "uU" else token.word)
        except ValueError as failure:
            raise InvalidExpression(str(failure), token.place) from None
        return self._node(start, token, "text" if token.kind == "text" else "number", token.word)

    def _name(self, *kinds: str) -> _Token:
        if self._tokens[self._at].kind not in kinds or self._tokens[self._at].word in KEYWORDS:
            raise self._mistake("expected identifier after '.'")
        return self._next()

    def _operands(self) -> list[Node]:
        if self._take(")"):
            return []
        operands = [self.expression()]
        while self._take(","):
            operands.append(self.expression())
        self.expect(")")
        return operands

    def _items(self, closing: str) -> list[Node]:
        """A map's keys and values alternate."""
        items = []
        while not self._take(closing):
            start, mark = self._at, self._take("?")
            items.append(self._node(start, mark, "maybe", "?", self.expression()) if mark else self.expression())
            if closing == "}":
                self.expect(":", "expected ':' in map entry")
                items.append(self.expression())
            if not self._take(","):
                self.expect(closing)
                break
        return items

    def _node(self, start: int, mark: _Token, kind: Kind, word: str, *children: Node) -> Node:
        levels = 1 + max([self._levels[id(child)] for child in children], default=0)
        if levels > MOST_LEVELS:
            raise InvalidExpression(TOO_DEEP)
        last = self._tokens[self._at - 1]
        node = Node(kind, word, children, self._line[self._tokens[start].start : last.start + len(last.word)])
        self.places[id(node)], self._levels[id(node)] = mark.place, levels
        return node

    def _mistake(self, problem: str) -> InvalidExpression:
        token = self._tokens[self._at]
        if token.kind == "stray":
            problem = "unterminated string literal" if token.word in "\"'" else "unexpected character"
        return InvalidExpression(f"Syntax error: {problem}", token.place)

    def _take(self, *words: str) -> _Token | None:
        return self._next() if self._tokens[self._at].word in words else None

    def _next(self) -> _Token:
        self._at += 1
        return self._tokens[self._at - 1]
