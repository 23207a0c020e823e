"""The native capture's records, to and from events."""

from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any

from gatekeeper._model.errors import CaptureError, RecordError, suggest
from gatekeeper._model.events import (
    NOT_RECORDED,
    Approval,
    Event,
    Gap,
    Message,
    SessionEnd,
    SessionInfo,
    ToolCall,
    ToolResult,
    Turn,
    Unreadable,
    Unsupported,
)
from gatekeeper._model.values import parse_arguments

NATIVE_VERSION = 1
HEADER = {"type": "capture", "version": NATIVE_VERSION}

_Record = Mapping[str, Any]
_KIND_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a number", dict: "an object"}


def native_events(record: object, session: str) -> list[Event]:
    """The events of one native record, in `session` unless it names its own. Raises `RecordError`."""
    if not isinstance(record, dict):
        raise RecordError("not a JSON object")
    kind = _optional(record, "type", str) or "call"
    if kind not in _READERS:
        raise RecordError(f"unknown record type ({suggest(kind, _READERS)})")
    own_session = _identifier(record, "session")
    place = {"session": own_session or session, "timestamp": _optional(record, "timestamp", str, float, int)}
    if kind != "turn":
        place["sequence"] = _if_fitting(record, "sequence", int)
    return _READERS[kind](record, place)


def native_record(event: Event) -> dict[str, Any]:
    """The native record that reads back as `event`. Fields at their defaults are left out."""
    record: dict[str, Any] = {"type": _TYPE_NAMES[type(event)]}
    if session := getattr(event, "session", None):
        record["session"] = session
    for field in fields(event):
        value = getattr(event, field.name)
        if value is not field.default and field.name != "session":
            record[field.name] = list(value) if isinstance(value, tuple) and field.name == "masked" else value
    usage = {side: record.pop(f"{side}_tokens") for side in ("input", "output") if f"{side}_tokens" in record}
    return record | {"usage": usage} if usage else record


def _optional(record: _Record, key: str, *kinds: type) -> Any:
    value = record.get(key)
    if type(value) is float and int in kinds and float not in kinds and value.is_integer():
        return int(value)  # As table tools write whole numbers.
    if value is not None and type(value) not in kinds:
        raise RecordError(f"'{key}' must be {' or '.join(_KIND_NAMES[kind] for kind in kinds[:2])}")
    return value


def _if_fitting(record: _Record, key: str, kind: type) -> Any:
    """For a key that the first release did not know, and that a capture may use for something else."""
    try:
        return _optional(record, key, kind)
    except RecordError:
        return None


def _required(record: _Record, key: str, kind: type) -> Any:
    value = _optional(record, key, kind)
    if value is None or value == "":
        raise RecordError(f"'{key}' is missing")
    return value


def _identifier(record: _Record, key: str) -> str | None:
    value = _optional(record, key, str, int)
    return None if value is None else str(value)


def _choice(record: _Record, key: str, *choices: str) -> Any:
    value = record.get(key)
    if value is not None and value not in choices:
        raise RecordError(f"'{key}' must be one of {', '.join(choices)}")
    return value


def _masked_paths(record: _Record) -> tuple[str, ...]:
    paths = record.get("masked") or []
    if not isinstance(paths, list) or not all(isinstance(path, str) for path in paths):
        raise RecordError("'masked' must be a list of argument paths")
    return tuple(paths)


def _usage(record: _Record) -> dict[str, int]:
    usage = _optional(record, "usage", dict) or {}
    return {side: count for side in ("input", "output") if (count := _optional(usage, side, int)) is not None}


def _call(record: _Record, place: _Record) -> list[Event]:
    call = ToolCall(
        _required(record, "tool", str),
        parse_arguments(record.get("arguments")),
        id=_identifier(record, "id"),
        agent=_optional(record, "agent", str),
        turn=_optional(record, "turn", str, int),
        parent=_identifier(record, "parent"),
        cwd=_optional(record, "cwd", str),
        masked=_masked_paths(record),
        resolved=_optional(record, "resolved", dict),
        verdict=_optional(record, "verdict", dict),
        policy=_optional(record, "policy", str),
        coding_agent=_optional(record, "coding_agent", str),
        hides_calls=bool(_optional(record, "hides_calls", bool)),
        caller=_if_fitting(record, "caller", dict),
        trace_id=_if_fitting(record, "trace_id", str),
        **place,
    )
    if "result" not in record and record.get("error") is None and record.get("status") is None:
        return [call]
    return [call, *_result({**record, "masked": None, "verdict": None}, place)]


def _result(record: _Record, place: _Record) -> list[Event]:
    result = ToolResult(
        record.get("result", NOT_RECORDED),
        id=_identifier(record, "id"),
        error=_optional(record, "error", bool),
        status=_choice(record, "status", "executed", "failed", "denied"),
        masked=bool(record.get("masked")),
        verdict=_optional(record, "verdict", dict),
        **place,
    )
    return [result]


def _approval(record: _Record, place: _Record) -> list[Event]:
    approval = Approval(
        _required(record, "approved", bool),
        id=_identifier(record, "id"),
        arguments=parse_arguments(record.get("arguments")),
        masked=_masked_paths(record),
        verdict=_optional(record, "verdict", dict),
        by=_if_fitting(record, "by", str),
        **place,
    )
    return [approval]


def _message(record: _Record, place: _Record) -> list[Event]:
    role = _choice(record, "role", "system", "user", "assistant") or _required(record, "role", str)
    source = _choice(record, "source", "human", "agent", "host")
    return [Message(role, _optional(record, "text", str), source=source, masked=bool(record.get("masked")), **place)]


def _turn(record: _Record, place: _Record) -> list[Event]:
    usage = _usage(record)
    turn = Turn(
        finish_reason=_optional(record, "finish_reason", str),
        input_tokens=usage.get("input"),
        output_tokens=usage.get("output"),
        streamed=bool(_optional(record, "streamed", bool)),
        **place,
    )
    return [turn]


def _session(record: _Record, place: _Record) -> list[Event]:
    labels, truncated = _optional(record, "labels", dict), _optional(record, "truncated", bool)
    usage, caller = _usage(record) or None, _if_fitting(record, "caller", dict)
    return [SessionInfo(labels=labels or {}, truncated=bool(truncated), usage=usage, caller=caller, **place)]


def _unreadable(record: _Record, place: _Record) -> list[Event]:
    return [Unreadable(_required(record, "file", str), _required(record, "line", int), _required(record, "cause", str))]


def _header(record: _Record, place: _Record) -> list[Event]:
    version = record.get("version", NATIVE_VERSION)
    if str(version) not in (f"{NATIVE_VERSION}", f"{NATIVE_VERSION}.0"):
        raise CaptureError(
            f"this is a native capture of version {str(version)[:20]}, and only version {NATIVE_VERSION} can be read",
            hint="upgrade Gatekeeper",
        )
    return []


_READERS: dict[str, Callable[[_Record, _Record], list[Event]]] = {
    "call": _call,
    "result": _result,
    "approval": _approval,
    "message": _message,
    "turn": _turn,
    "session": _session,
    "end": lambda record, place: [SessionEnd(**place)],
    "gap": lambda record, place: [Gap(calls=_optional(record, "calls", int), **place)],
    "unreadable": _unreadable,
    "unsupported": lambda record, place: [Unsupported(_required(record, "kind", str))],
    "capture": _header,
}
_TYPE_NAMES: dict[type, str] = {
    ToolCall: "call",
    ToolResult: "result",
    Approval: "approval",
    Message: "message",
    Turn: "turn",
    SessionInfo: "session",
    SessionEnd: "end",
    Gap: "gap",
    Unreadable: "unreadable",
    Unsupported: "unsupported",
}
