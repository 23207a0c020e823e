"""Decoding one line, and saying what is wrong with a record that cannot be decoded."""

import json
import re
from typing import Any, NamedTuple, TypeAlias

from gatekeeper._model.files import describe_os_error
from gatekeeper._model.values import TOO_DEEP, parse_json, too_deep

MAX_RECORD_BYTES = 64 * 2**20
TOO_LARGE = "larger than the limit of 64 MiB for a record"
NOT_UTF8 = "not UTF-8 text"
REST_IS_LOST = "the rest of the file cannot be read"
EXCERPT = 4096

_BETWEEN_VALUES = re.compile(r"[ \t\r\n,\ufeff]*")
_FIRST_KEY = re.compile(r'\s*(\{\s*"[^"]{1,40}")')


class Damaged(NamedTuple):
    """A record that is not JSON, with as much of its text as there is."""

    cause: str
    text: str = ""
    unbounded: bool = False
    """Any number of records may have been lost with it."""

    @property
    def records(self) -> int | None:
        """How many records it stands for. A writer that was cut off and restarted leaves two on one line."""
        if self.unbounded:
            return None
        opening = _FIRST_KEY.match(self.text)
        return self.text.count(opening[1]) if opening else 1


class Several(list[Any]):
    """The values of a line that holds more than one, as joining files that lack a final newline gives."""


Record: TypeAlias = tuple[int, Any]
"""A line number, and then a raw line as bytes, a decoded value, or `Damaged`."""


def decode_line(line: bytes) -> Any:
    """A line's value, `Several` or `Damaged`."""
    try:
        text = line.decode("utf-8-sig")
    except UnicodeDecodeError:
        return Damaged(NOT_UTF8, line.decode(errors="replace"))
    try:
        return parse_json(text)
    except ValueError as failure:
        if getattr(failure, "msg", None) == "Extra data" and text.lstrip()[0] in "{[":
            return _several(text)
        return Damaged(cause_of(failure, len(text.rstrip())), text)


def cause_of(failure: Exception, length: int) -> str:
    """Why text of this length is not JSON, without quoting it."""
    if isinstance(failure, RecursionError) or str(failure) == TOO_DEEP:
        return TOO_DEEP
    if not isinstance(failure, json.JSONDecodeError):
        return "not valid JSON: a number has too many digits"
    if failure.pos >= length or failure.msg.startswith("Unterminated"):
        return "not valid JSON: it is cut off"
    what = failure.msg.removesuffix(" at").removesuffix(" starting")
    return f"not valid JSON: {what[0].lower()}{what[1:]} at column {failure.colno}"


def broken_stream(failure: Exception) -> Damaged:
    return Damaged(f"{REST_IS_LOST}: {describe_os_error(failure)}", unbounded=True)


def _several(text: str) -> Several | Damaged:
    values, decode, at = Several(), json.JSONDecoder().raw_decode, 0
    while (space := _BETWEEN_VALUES.match(text, at)) and (at := space.end()) < len(text):
        if text[at] not in "{[":
            # A stray bracket has closed the record early, so what was decoded is only a part of it.
            return Damaged(f"not valid JSON: extra data at column {at + 1}", text)
        try:
            value, at = decode(text, at)
        except (ValueError, RecursionError) as failure:
            values.append(Damaged(cause_of(failure, len(text.rstrip())), text[at:]))
            break
        values.append(Damaged(TOO_DEEP) if too_deep(value) else value)
    return values
