"""TOML documents that remember which line each key is on, so that errors and chains can point there."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.settings import KeyPath
from gatekeeper._model.values import TOO_DEEP, too_deep

_TOKEN = re.compile(
    r"""
      (?P<skip> \#[^\n]* | \s+ )
    | "{3} (?: [^"\\]++ | \\. | "(?!"") )*+ "{3,5}
    | '{3} .*? '{3,5}
    | " (?: [^"\\]++ | \\. )*+ "
    | ' [^']* '
    | [][{}=,.]
    | [^][{}=,.\s\#"']+
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass
class TomlDocument:
    """A parsed file. `data` is its content."""

    name: str
    text: str
    data: dict[str, Any]

    @classmethod
    def parse(cls, name: str, text: str, error: type[GatekeeperError] = GatekeeperError) -> "TomlDocument":
        """Raises `error` with the line of a syntax mistake."""
        import tomli

        try:
            data = tomli.loads(text)
        except tomli.TOMLDecodeError as failure:
            line = text.split("\n")[failure.lineno - 1].strip()
            problem = f"not valid TOML: {failure.msg}" + (f", in: {line[:80]}" if line else "")
            raise error(problem, name, failure.lineno, _syntax_hint(failure.msg, line)) from None
        except RecursionError:
            raise error(TOO_DEEP, name) from None
        except ValueError:
            raise error("a number has too many digits", name) from None
        if too_deep(data):
            raise error(TOO_DEEP, name)
        return cls(name, text, data)

    def line(self, path: KeyPath) -> int:
        """The line of the key or item at `path`, or of the nearest one around it."""
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    @cached_property
    def _lines(self) -> dict[KeyPath, int]:
        return _LineFinder(self.text).lines


def _syntax_hint(message: str, line: str) -> str | None:
    if "\\" in line:
        return "write text that has backslashes in single quotes: '\\d+'"
    if any(quote in line for quote in "\u201c\u201d\u2018\u2019"):
        return "use straight quotes"
    if message == "Invalid value":
        return "text needs quotes, and true and false are in lower case"
    return None


class _LineFinder:
    """Walks text that is known to be valid TOML, since tomli keeps no positions."""

    def __init__(self, text: str) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._tables: Counter[KeyPath] = Counter()
        self._tokens = self._scan(text)
        self._token, self._line = next(self._tokens)
        table: KeyPath = ()
        while self._token:
            if self._token == "[":
                table = self._header()
            else:
                self._pair(table)

    @staticmethod
    def _scan(text: str) -> Iterator[tuple[str, int]]:
        line = 1
        for match in _TOKEN.finditer(text):
            if match.lastgroup is None:
                yield match[0], line
            line += match[0].count("\n")
        while True:
            yield "", line

    def _take(self) -> str:
        taken = self._token
        self._token, self._line = next(self._tokens)
        return taken

    def _key(self) -> list[str]:
        parts = [self._take().strip("\"'")]
        while self._token == ".":
            self._take()
            parts.append(self._take().strip("\"'"))
        return parts

    def _header(self) -> KeyPath:
        line = self._line
        self._take()
        repeated = self._token == "[" and bool(self._take())
        path: KeyPath = ()
        parts = self._key()
        for position, part in enumerate(parts, 1):
            path += (part,)
            self.lines.setdefault(path, line)
            if repeated and position == len(parts):
                self._tables[path] += 1
            if path in self._tables:
                path += (self._tables[path] - 1,)
        self.lines.setdefault(path, line)
        for _ in range(1 + repeated):
            self._take()
        return path

    def _pair(self, path: KeyPath) -> None:
        line = self._line
        for part in self._key():
            path += (part,)
            self.lines.setdefault(path, line)
        self._take()
        self._value(path)

    def _value(self, path: KeyPath) -> None:
        line, opener = self._line, self._take()
        if opener not in ("[", "{"):
            # Decimals and dates are several tokens.
            while self._token not in ("", ",", "]", "}") and self._line == line:
                self._take()
            return
        position = 0
        while self._token not in ("", "]", "}"):
            if opener == "{":
                self._pair(path)
            else:
                self.lines[(*path, position)] = self._line
                self._value((*path, position))
                position += 1
            if self._token == ",":
                self._take()
        self._take()


def fits_toml(value: Any, levels: int = 50) -> bool:
    """Whether TOML can hold a JSON value. It has no null, huge number or lone surrogate, and its parser recurses."""
    if isinstance(value, (dict, list)):
        members = [*value, *value.values()] if isinstance(value, dict) else value
        return levels > 0 and all(fits_toml(member, levels - 1) for member in members)
    if isinstance(value, str):
        return not re.search("[\ud800-\udfff]", value)
    return isinstance(value, (int, float)) and abs(value) < 2**63
