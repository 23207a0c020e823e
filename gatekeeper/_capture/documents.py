"""Records of a file whose JSON values span lines."""

import codecs
import json
import re
from collections.abc import Iterator
from typing import Any

from gatekeeper._capture.damage import (
    EXCERPT,
    MAX_RECORD_BYTES,
    NOT_UTF8,
    REST_IS_LOST,
    TOO_LARGE,
    Damaged,
    Record,
    cause_of,
)
from gatekeeper._model.values import MAX_DEPTH, TOO_DEEP, too_deep

CHUNK = 2**20

_NOT_SPACE = re.compile(r"[^ \t\r\n\ufeff]")
_BAD_BYTE = re.compile(r"[\udc80-\udcff]")
_KEY = re.compile(r'"[^"]*"\s*:')


class Documents:
    """Values that span lines. The items of a leading array are records, so a large one is never held whole."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        # A byte that is not UTF-8 is kept as a surrogate, so that it costs only the record it is in.
        self._chunks = codecs.iterdecode(chunks, "utf-8-sig", "surrogateescape")
        self._decode = json.JSONDecoder().raw_decode
        self._text = ""
        self._at = 0
        self._filled = 0
        """The length of the text without its trailing space."""
        self._line = 1
        self._indent: str | None = ""
        """Of the current record; None if it does not start a line."""

    def records(self) -> Iterator[Record]:
        in_array = self._next_mark() == "["
        if in_array:
            self._step_over_mark()
        while mark := self._next_mark():
            if mark == "," or (in_array and mark == "]"):
                in_array = in_array and mark == ","
                self._step_over_mark()
                continue
            line = self._line
            value, end = self._value()
            if end is not None:
                self._advance(end)
                self._indent = None
                yield line, value
                continue
            bounded = self._indent is not None and value.cause != TOO_LARGE
            goes_on = self._skip_to_next_record()
            if not bounded and not goes_on and not value.cause.endswith("cut off"):
                value = value._replace(cause=f"{value.cause}, so {REST_IS_LOST}")
            yield line, value._replace(unbounded=not (bounded and goes_on))
            if not goes_on:
                return
        if in_array:
            yield self._line, Damaged("not valid JSON: the array is cut off", unbounded=True)

    def _step_over_mark(self) -> None:
        self._at += 1
        self._indent = None

    def _value(self) -> tuple[Any, int | None]:
        """The next value or `Damaged`, and where it ends, if that is known."""
        if self._text[self._at] not in "{[":
            rest = self._text[self._at : self._at + EXCERPT]
            if _KEY.match(rest):
                return Damaged("not valid JSON: a key stands outside any object", rest), None
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except (ValueError, RecursionError) as failure:
                if self._may_go_on(failure):
                    if len(self._text) - self._at > MAX_RECORD_BYTES:
                        return Damaged(TOO_LARGE, self._excerpt()), None
                    if self._read_more():
                        continue
                return Damaged(self._cause(failure), self._excerpt()), None
            fault = self._fault(value, end)
            return Damaged(fault, self._excerpt(end)) if fault else value, end

    def _fault(self, value: Any, end: int) -> str | None:
        text, at = self._text, self._at
        if end - at > MAX_RECORD_BYTES:
            return TOO_LARGE
        if text.count("[", at, end) + text.count("{", at, end) > MAX_DEPTH and too_deep(value):
            return TOO_DEEP
        return NOT_UTF8 if not text.isascii() and _BAD_BYTE.search(text, at, end) else None

    def _may_go_on(self, failure: Exception) -> bool:
        # The longest token that can be cut short without being a string is -Infinity, or an escape in one.
        return isinstance(failure, json.JSONDecodeError) and (
            failure.msg.startswith("Unterminated") or failure.pos > len(self._text) - len("\\ud83d\\ude00")
        )

    def _cause(self, failure: Exception) -> str:
        cause = cause_of(failure, self._filled)
        lines = self._text.count("\n", self._at, getattr(failure, "pos", self._at))
        return f"{cause} of line {self._line + lines}" if lines and "column" in cause else cause

    def _excerpt(self, end: int | None = None) -> str:
        """The start of the current record, and nothing of the next."""
        excerpt = self._text[self._at : min(end or len(self._text), self._at + EXCERPT)]
        return excerpt.partition(self._opener())[0]

    def _opener(self) -> str:
        """Records of a pretty-printed file start at the same indentation."""
        return f"\n{self._indent or ''}{{"

    def _skip_to_next_record(self) -> bool:
        opener = self._opener()
        while (found := self._text.find(opener, self._at)) < 0:
            self._advance(max(self._at, len(self._text) - len(opener)))
            if not self._read_more():
                return False
        self._advance(found)
        return True

    def _next_mark(self) -> str:
        while not (mark := _NOT_SPACE.search(self._text, self._at)):
            if len(self._text) - self._at > CHUNK:
                self._advance(len(self._text))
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
        pieces, wanted = [], max(CHUNK, len(self._text) - self._at)
        for piece in self._chunks:
            pieces.append(piece)
            wanted -= len(piece)
            if wanted <= 0:
                break
        if pieces:
            self._text, self._at = self._text[self._at :] + "".join(pieces), 0
            self._filled = len(self._text.rstrip())
        return bool(pieces)
