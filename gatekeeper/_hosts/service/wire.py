"""Requests' bodies, checked within the limits, and the JSON of replies.

An event's `timestamp`, `verdict`, `policy` and `resolved` are ignored. A call's own `caller` holds for that call alone.
"""

import json
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from math import isfinite
from typing import Any, NamedTuple, TypeAlias

import msgspec

from gatekeeper._capture.recognition import find_format
from gatekeeper._model.errors import RecordError, suggest
from gatekeeper._model.events import Event, Message, SessionEnd, SessionInfo, ToolCall, ToolResult, Turn
from gatekeeper._model.native import native_events
from gatekeeper._model.sameness import value_key
from gatekeeper._model.values import too_deep

LiveEvent: TypeAlias = ToolCall | ToolResult | Message | SessionInfo | Turn | SessionEnd

MOST_BODY_BYTES = 8 * 2**20
MOST_LEVELS = 100
MOST_NAME_CHARACTERS = 1024
TOO_LARGE = f"the body is larger than the limit of {MOST_BODY_BYTES // 2**20} MiB"
ACCEPTED = '{"accepted":true}'

_LIVE_TYPES = ("call", "result", "message", "session", "turn", "end")
_ANSWER_FIELDS = {"approved": (bool, "true or false"), "arguments": (dict, "an object"), "by": (str, "text")}
_TOO_DEEP = f"the body is nested more than {MOST_LEVELS} levels deep"


class Rejected(Exception):
    """A request that is not carried out. The message quotes no captured value."""

    def __init__(self, status: int, problem: str) -> None:
        super().__init__(problem)
        self.status = status


class GivenAnswer(NamedTuple):
    approved: bool
    arguments: dict[str, Any] | None = None
    by: str | None = None


def event_in(body: bytes) -> LiveEvent:
    """With no time, place or verdict of its own, since those are the server's."""
    call = _native_line()(body) if body.count(b"[") + body.count(b"{") <= MOST_LEVELS else None
    if type(call) is not ToolCall or call.hides_calls or not (call.session and call.id):
        return _checked_event(body)
    if max(len(call.session), len(call.id), len(call.tool)) > MOST_NAME_CHARACTERS:
        return _checked_event(body)
    call.timestamp = call.sequence = call.verdict = None
    return call


@cache
def _native_line() -> Callable[[bytes], Event | None]:
    """The short cut that replays take too. It leaves whatever is unusual to the long way."""
    return find_format("native")("").read_line


def _checked_event(body: bytes) -> LiveEvent:
    record = _object_in(body)
    kind = record.get("type") or "call"
    if kind == "approval":
        raise Rejected(400, "an approval is not an event: an approver sends it to /v1/approvals/ID")
    if kind not in _LIVE_TYPES:
        raise Rejected(400, f"'type' must be one of {', '.join(_LIVE_TYPES)}")
    for name in ("session", "id") if kind in ("call", "result") else ("session",):
        if record.get(name) in (None, ""):
            raise Rejected(400, f"a {kind} needs its '{name}'")
    for name in ("session", "id", "tool"):
        if type(text := record.get(name)) is str and len(text) > MOST_NAME_CHARACTERS:
            raise Rejected(400, f"'{name}' is longer than the limit of {MOST_NAME_CHARACTERS} characters")
    if record.get("masked"):
        raise Rejected(400, "a record with masked values cannot be judged live")
    if record.get("hides_calls"):
        raise Rejected(400, "a call that hides others cannot be judged live: send each of those")
    if not isinstance(record.get("caller") or {}, dict):
        raise Rejected(400, "'caller' must be an object")
    record["timestamp"] = record["sequence"] = record["verdict"] = None
    if kind == "call" and type(record.get("arguments")) is str:
        record["arguments"] = _opened(record["arguments"])
    try:
        event, *more = native_events(record, "")
    except RecordError as failure:
        raise Rejected(400, str(failure)) from None
    if more:
        raise Rejected(400, "a call is sent before it runs, and its result afterwards as a record of its own")
    return event  # type: ignore[return-value]


def answer_in(body: bytes) -> GivenAnswer:
    given = _object_in(body)
    for name, value in given.items():
        if name not in _ANSWER_FIELDS:
            # A misspelt `arguments` would approve the call unedited.
            raise Rejected(400, f"an answer has an unknown field: {suggest(name[:40], _ANSWER_FIELDS)}")
        if value is not None and type(value) is not _ANSWER_FIELDS[name][0]:
            raise Rejected(400, f"'{name}' must be {_ANSWER_FIELDS[name][1]}")
    if given.get("approved") is None:
        raise Rejected(400, "an answer needs 'approved', which is true or false")
    return GivenAnswer(**given)


def encode(value: Any) -> str:
    try:
        return _ENCODER.encode(value).decode()
    except UnicodeEncodeError:
        # JavaScript cuts text in the middle of a character, and only an escape can give that back.
        return json.dumps(value, default=str)


def digest(*values: Any) -> str:
    """The same for the same JSON values, in any order of keys. `value_key` would cost as much as the verdict."""
    try:
        text = _SORTING.encode(values)
        text = _SORTING.encode(_WHOLE_AS_INTEGERS.decode(text)) if b".0" in text else text
    except UnicodeEncodeError:
        text = value_key(values, "json").encode()
    return sha256(text).hexdigest()[:32]


def _object_in(body: bytes) -> dict[str, Any]:
    try:
        value = _decoded(body.decode("utf-8-sig"))
    except json.JSONDecodeError as failure:
        raise Rejected(400, f"the body is not one JSON value: {failure}") from None
    except UnicodeError:
        raise Rejected(400, "the body is not UTF-8") from None
    if not isinstance(value, dict):
        raise Rejected(400, "the body must be a JSON object")
    return value


def _opened(arguments: str) -> Any:
    """Text that is no JSON object stays as it is: those are broken arguments, which the gates judge."""
    try:
        value = _decoded(arguments)
    except json.JSONDecodeError:
        return arguments
    return value if isinstance(value, dict) else arguments


def _decoded(text: str) -> Any:
    try:
        value = _DECODER.decode(text)
    except RecursionError:
        raise Rejected(400, _TOO_DEEP) from None
    except json.JSONDecodeError:
        raise
    except ValueError:
        raise Rejected(400, "a number is not finite, or has too many digits") from None
    if len(text) > 2 * MOST_LEVELS and text.count("[") + text.count("{") > MOST_LEVELS and too_deep(value, MOST_LEVELS):
        raise Rejected(400, _TOO_DEEP)
    return value


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError(text)
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
_ENCODER = msgspec.json.Encoder(enc_hook=str)
_SORTING = msgspec.json.Encoder(order="deterministic")
_WHOLE_AS_INTEGERS = msgspec.json.Decoder(
    float_hook=lambda text: int(text[:-2]) if text.endswith(".0") else float(text)
)
