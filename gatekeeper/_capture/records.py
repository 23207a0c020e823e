"""Splitting a byte stream into JSON records, whether it holds lines, an array or documents."""

import codecs
import json
import re
from collections.abc import Iterator
from functools import partial
from io import BufferedIOBase
from itertools import chain
from typing import Any, NamedTuple, TypeAlias

from gatekeeper._model.values import MAX_DEPTH, TOO_DEEP, parse_json, too_deep

MAX_RECORD_BYTES = 64 * 2**20
TOO_LARGE = "larger than the limit of 64 MiB for a record"
NOT_UTF8 = "not UTF-8 text"

_CHUNK = 2**20
_LINES_TO_TELL_LAYOUT = 8
_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")


class Damaged(NamedTuple):
    """A record that is not JSON, with as much of its text as there is."""

    cause: str
    text: str = ""


Record: TypeAlias = tuple[int, Any]
"""A line number, and then a raw line as bytes, a decoded value, or `Damaged`."""


def split_records(stream: BufferedIOBase) -> Iterator[Record]:
    """Lines are left undecoded, for readers that can do that faster themselves."""
    read_line = partial(stream.readline, MAX_RECORD_BYTES + 1)
    head, filled = [], []
    for line in iter(read_line, b""):
        head.append(line)
        if text := line.removeprefix(codecs.BOM_UTF8).rstrip():
            filled.append(text)
        if len(filled) == _LINES_TO_TELL_LAYOUT or len(line) > MAX_RECORD_BYTES:
            break
    if _is_json_lines(filled):
        return _lines(chain(head, iter(read_line, b"")))
    return _Documents(chain(head, iter(partial(stream.read1, _CHUNK), b""))).records()


def decode_line(line: bytes) -> Any:
    """A line's value, or `Damaged`."""
    try:
        text = line.decode("utf-8-sig")
    except UnicodeDecodeError:
        return Damaged(NOT_UTF8, line.decode(errors="replace"))
    try:
        return parse_json(text)
    except ValueError as failure:
        return Damaged(_cause(failure, len(text.rstrip())), text)


def _is_json_lines(lines: list[bytes]) -> bool:
    if not lines or lines[0].lstrip()[:1] not in (b"{", b"["):
        return True
    if len(lines) > 1 and not isinstance(decode_line(lines[0]), Damaged):
        return True
    if lines[0].lstrip().startswith(b"[") or lines[0].endswith((b"{", b"[")):
        return False
    # The first line is alone or damaged. A document would not go on with a whole object at the margin.
    return len(lines) == 1 or any(line[:1] == b"{" and isinstance(decode_line(line), dict) for line in lines[1:])


def _lines(lines: Iterator[bytes]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_RECORD_BYTES and not line.endswith(b"\n"):
            yield number, Damaged(TOO_LARGE, line[:_CHUNK].decode(errors="replace"))
            next((rest for rest in lines if rest.endswith(b"\n")), None)
        elif len(line) > len(codecs.BOM_UTF8) + 2:
            if not line.isspace():
                yield number, line
        elif line.removeprefix(codecs.BOM_UTF8).strip():
            yield number, line


def _cause(failure: ValueError, length: int) -> str:
    if not isinstance(failure, json.JSONDecodeError):
        return TOO_DEEP if str(failure) == TOO_DEEP else "a number has too many digits"
    if failure.pos >= length or failure.msg.startswith("Unterminated"):
        return "not valid JSON: it is cut off"
    what = failure.msg.removesuffix(" at").removesuffix(" starting")
    return f"not valid JSON: {what[0].lower()}{what[1:]} at column {failure.colno}"


class _Documents:
    """Values that span lines. The items of a leading array are records, so a large one is never held whole."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = codecs.iterdecode(chunks, "utf-8-sig")
        self._decode = json.JSONDecoder().raw_decode
        self._text = ""
        self._at = 0
        self._line = 1
        self._indent = ""

    def records(self) -> Iterator[Record]:
        try:
            in_array = self._next_mark() == "["
            self._at += in_array
            while mark := self._next_mark():
                if mark == "," or (in_array and mark == "]"):
                    in_array = in_array and mark == ","
                    self._at += 1
                    continue
                line, value = self._line, self._value()
                yield line, value
                if isinstance(value, Damaged) and not self._skip_to_next_record():
                    return
            if in_array:
                yield self._line, Damaged("not valid JSON: the array is cut off")
        except UnicodeDecodeError:
            yield self._line, Damaged(f"{NOT_UTF8}, so the rest of the file is lost")

    def _value(self) -> Any:
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except RecursionError:
                return Damaged(TOO_DEEP, self._excerpt())
            except ValueError as failure:
                if not self._may_go_on(failure):
                    return Damaged(self._cause(failure), self._excerpt())
                if len(self._text) - self._at > MAX_RECORD_BYTES:
                    return Damaged(TOO_LARGE, self._excerpt())
                if not self._read_more():
                    return Damaged(self._cause(failure), self._excerpt())
                continue
            if end - self._at > MAX_RECORD_BYTES:
                return Damaged(TOO_LARGE, self._excerpt())
            brackets = self._text.count("[", self._at, end) + self._text.count("{", self._at, end)
            if brackets > MAX_DEPTH and too_deep(value):
                return Damaged(TOO_DEEP, self._excerpt())
            self._advance(end)
            return value

    def _may_go_on(self, failure: ValueError) -> bool:
        # The longest token that can be cut short without being a string is -Infinity, or an escape in one.
        return isinstance(failure, json.JSONDecodeError) and (
            failure.msg.startswith("Unterminated") or failure.pos > len(self._text) - len("\\ud83d\\ude00")
        )

    def _cause(self, failure: ValueError) -> str:
        cause = _cause(failure, len(self._text.rstrip()))
        lines = self._text.count("\n", self._at, getattr(failure, "pos", self._at))
        return f"{cause} of line {self._line + lines}" if lines and "column" in cause else cause

    def _excerpt(self) -> str:
        return self._text[self._at : self._at + 4096]

    def _skip_to_next_record(self) -> bool:
        """Records of a pretty-printed file start at the same indentation."""
        opener = f"\n{self._indent}{{"
        while (found := self._text.find(opener, self._at)) < 0:
            self._advance(max(self._at, len(self._text) - len(opener)))
            if not self._read_more():
                return False
        self._advance(found)
        return True

    def _next_mark(self) -> str:
        while not (mark := _NOT_SPACE.search(self._text, self._at)):
            if not self._read_more():
                return ""
        space = self._text[self._at : mark.start()]
        if "\n" in space:
            self._indent = space.rpartition("\n")[2]
        self._advance(mark.start())
        return mark[0]

    def _advance(self, to: int) -> None:
        self._line += self._text.count("\n", self._at, to)
        self._at = to

    def _read_more(self) -> bool:
        """Doubles what is held, so that decoding a long record again and again stays linear."""
        pieces, wanted = [], max(_CHUNK, len(self._text) - self._at)
        for piece in self._chunks:
            pieces.append(piece)
            wanted -= len(piece)
            if wanted <= 0:
                break
        if pieces:
            self._text, self._at = self._text[self._at :] + "".join(pieces), 0
        return bool(pieces)
