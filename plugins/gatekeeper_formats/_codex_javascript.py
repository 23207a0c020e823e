"""JavaScript as a tree of tokens, and the values of its literals. Nothing here runs it."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

COMPUTED: Any = object()
"""Stands for a value that only running the script would give."""

_SPACE = re.compile(r"(?:\s+|//[^\n\r\u2028\u2029]*|/\*.*?(?:\*/|\Z))*+", re.DOTALL)
_TOKEN = re.compile(
    r"""(?P<text>"(?:[^"\\\n]|\\.)*+"|'(?:[^'\\\n]|\\.)*+')|(?P<number>\d[\w.]*)|(?P<word>[\w$]+)"""
    r"|(?P<mark>=>|\.\.\.|\?\.(?!\d)|&&|\|\||\?\?|\+\+|--|[=!]==?|[<>]=|[-+*/%&|^~!?:;,.<>=])",
    re.DOTALL,
)
_REGEX = re.compile(r"/(?:[^/\\\[\n]|\\.|\[(?:[^\]\\\n]|\\.)*+\])++/\w*")
_TEMPLATE_TEXT = re.compile(r"(?:[^`\\$]|\\.|\$(?!\{))*+", re.DOTALL)
_ESCAPE = re.compile(r"\\(?:x(\w\w)|u\{(\w+)\}|u(\w{4})|(\r\n|.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": "", "\r\n": ""}
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_WORDS = {"true": True, "false": False, "null": None}
_OPERATOR_WORDS = ("await", "return", "typeof", "void", "delete", "new", "in", "of", "instanceof", "else", "do", "case",
                   "throw", "yield", "async", "const", "let", "var", "function", "class", "extends")  # fmt: skip
# Constants that are joined to themselves could otherwise double in size with each line.
_GROWTH = 16


class ScriptToken(NamedTuple):
    """`kind` is text, number, word, mark or regex; or for a group, its opening bracket or backtick."""

    kind: str
    source: str = ""
    inner: Sequence["ScriptToken"] = ()
    starts_line: bool = False

    @property
    def code(self) -> str:
        """What to compare with a keyword or a mark, which the same letters in quotes are not."""
        return self.source if self.kind in ("word", "mark") else self.kind if self.kind in _CLOSERS else ""

    @property
    def ends_value(self) -> bool:
        return self.code in ("++", "--") or (self.kind != "mark" and self.code not in _OPERATOR_WORDS)


def tokens_of(script: str) -> list[ScriptToken]:
    """Raises `ValueError` for what it cannot follow."""
    return _group(script, 0, "")[0]


def flattened(tokens: Sequence[ScriptToken]) -> Iterator[ScriptToken]:
    for token in tokens:
        yield token
        yield from flattened(token.inner)


def split(tokens: Sequence[ScriptToken], mark: str) -> list[list[ScriptToken]]:
    """The parts between marks. A mark at the end starts none."""
    parts: list[list[ScriptToken]] = [[]]
    for token in tokens:
        if token.code == mark:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts if parts[-1] else parts[:-1]


class Literals:
    """Gives the values of expressions that are made of literals and of `constants`."""

    def __init__(self, script: str) -> None:
        self.constants: dict[str, Any] = {}
        self._room = _GROWTH * len(script)

    def value_of(self, tokens: Sequence[ScriptToken]) -> Any:
        """A list or an object may have `COMPUTED` members."""
        terms = [self._term(term) for term in split(tokens, "+")]
        return terms[0] if len(terms) == 1 else self._joined(terms) if terms else COMPUTED

    def _term(self, tokens: Sequence[ScriptToken]) -> Any:
        match tokens:
            case [ScriptToken("text", source)]:
                return _unescaped(source)
            case [ScriptToken("number", source)]:
                return _number(source)
            case [ScriptToken("mark", "-"), ScriptToken("number", source)]:
                return _number(f"-{source}")
            case [ScriptToken("word", name)]:
                return _WORDS.get(name, self.constants.get(name, COMPUTED))
            case [ScriptToken("`", _, parts)]:
                return self._joined([self._term([part]) for part in parts])
            case [
                ScriptToken("word", "String"),
                ScriptToken("mark", "."),
                ScriptToken("word", "raw"),
                ScriptToken("`", _, [only]),
            ]:
                return only.source
            case [ScriptToken("(", _, inner)]:
                return self.value_of(inner)
            case [ScriptToken("[", _, inner)] if all(each.code != "..." for each in inner):
                return [self.value_of(item) for item in split(inner, ",")]
            case [ScriptToken("{", _, inner)]:
                return self._object(inner)
            case [
                lines,
                ScriptToken("mark", "."),
                ScriptToken("word", "join"),
                ScriptToken("(", _, [ScriptToken("text", joint)]),
            ]:
                return self._joined(self._term([lines]), _unescaped(joint))
        return COMPUTED

    def _object(self, tokens: Sequence[ScriptToken]) -> Any:
        members = {}
        for member in split(tokens, ","):
            match member:
                case [ScriptToken("word" | "text", key), ScriptToken("mark", ":"), *value]:
                    members[_unescaped(key)] = self.value_of(value)
                case [ScriptToken("word", key)]:
                    members[key] = self.value_of(member)
                case _:
                    return COMPUTED
        return members

    def _joined(self, parts: Any, joint: str = "") -> Any:
        if not isinstance(parts, list) or not all(isinstance(part, str) for part in parts):
            return COMPUTED
        self._room -= sum(len(part) + len(joint) for part in parts)
        return joint.join(parts) if self._room >= 0 else COMPUTED


def is_literal(value: Any) -> bool:
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return value is not COMPUTED and all(map(is_literal, members))


def _group(script: str, at: int, closer: str) -> tuple[list[ScriptToken], int]:
    tokens: list[ScriptToken] = []
    while True:
        space = _matched(_SPACE, script, at)
        at, opener = space.end(), script[space.end() : space.end() + 1]
        if opener == closer:
            return tokens, at + 1
        kind, source, inner = opener, "", list[ScriptToken]()
        if opener in _CLOSERS:
            inner, at = _group(script, at + 1, _CLOSERS[opener])
        elif opener == "`":
            inner, at = _template(script, at + 1)
        elif opener == "/" and not (tokens and tokens[-1].ends_value):
            kind, at = "regex", _matched(_REGEX, script, at).end()
        else:
            found = _matched(_TOKEN, script, at)
            kind, at = str(found.lastgroup), found.end()
            source = found[0][1:-1] if kind == "text" else found[0]
        tokens.append(ScriptToken(kind, source, inner, "\n" in space[0]))


def _template(script: str, at: int) -> tuple[list[ScriptToken], int]:
    parts = []
    while True:
        text = _matched(_TEMPLATE_TEXT, script, at)
        parts.append(ScriptToken("text", text[0]))
        if script.startswith("`", text.end()):
            return parts, text.end() + 1
        inner, at = _group(script, text.end() + len("${"), "}")
        parts.append(ScriptToken("(", "", inner))


def _matched(pattern: re.Pattern[str], script: str, at: int) -> re.Match[str]:
    if (found := pattern.match(script, at)) is None:
        raise ValueError
    return found


def _unescaped(source: str) -> str:
    def character(escape: re.Match[str]) -> str:
        digits = escape[1] or escape[2] or escape[3]
        return chr(int(digits, 16)) if digits else _ESCAPED.get(escape[4], escape[4])

    # Two escapes may be the halves of one character.
    return _ESCAPE.sub(character, source).encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def _number(source: str) -> Any:
    digits = source.replace("_", "")
    if not re.fullmatch(r"-?\d{1,15}(\.\d+)?", digits):
        return COMPUTED
    return float(digits) if "." in digits else int(digits)
