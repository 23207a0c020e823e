"""The short cut for the commonest native lines. Whatever it is unsure of goes the long way, which has the last word."""

import re
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from gatekeeper.plugin import NOT_RECORDED, Event, Message, SessionEnd, SessionInfo, ToolCall, ToolResult, Turn

# Fewer brackets than this cannot nest past the engine's limit.
_FEW_BRACKETS = 200
# Whatever is shaped like a call has one of these. Only the long way looks under keys that the format does not know.
_HINT_OF_A_CALL = re.compile(
    rb'(?:[nN]ame|[tT]ool|action|function|[cC]alls?|[uU]ses?|nvocations?|CallId)"(?<!: "call")(?<!:"call")'
)


class _NativeLine(msgspec.Struct, gc=False):
    type: Literal["call", "result", "message", "turn", "session", "end"] = "call"
    session: str = ""
    timestamp: str | int | float | None = None
    id: str | None = None
    tool: str = ""
    arguments: dict[str, Any] | None = None
    agent: str | None = None
    turn: int | str | None = None
    parent: str | None = None
    cwd: str | None = None
    masked: None = None
    resolved: dict[str, Any] | None = None
    verdict: dict[str, Any] | None = None
    policy: str | None = None
    coding_agent: str | None = None
    hides_calls: bool = False
    caller: dict[str, Any] | None = None
    sequence: int | None = None
    trace_id: str | None = None
    result: Any = NOT_RECORDED
    error: bool | None = None
    status: Literal["executed", "failed", "denied"] | None = None
    role: Literal["system", "user", "assistant"] | None = None
    text: str | None = None
    source: Literal["human", "agent", "host"] | None = None
    finish_reason: str | None = None
    labels: dict[str, Any] | None = None
    truncated: None = None


class _PlainLine(_NativeLine, forbid_unknown_fields=True):
    pass


class _BareCall(msgspec.Struct, gc=False, forbid_unknown_fields=True):
    """All that a log of calls alone needs. Each field less makes every line quicker."""

    tool: str
    arguments: dict[str, Any] | None = None
    id: str | None = None
    session: str = ""
    timestamp: str | int | float | None = None
    agent: str | None = None
    type: Literal["call"] = "call"


def line_reader(default_session: str) -> Callable[[bytes], Event | None]:
    decode: Callable[[bytes], _NativeLine] = msgspec.json.Decoder(_PlainLine).decode
    decode_bare: Callable[[bytes], _BareCall] | None = msgspec.json.Decoder(_BareCall).decode
    has_other_keys = False

    def read_line(line: bytes) -> Event | None:
        nonlocal decode, decode_bare, has_other_keys
        if decode_bare is not None and (len(line) <= 2 * _FEW_BRACKETS or not _has_many_brackets(line)):
            try:
                bare = decode_bare(line)
                if bare.tool:
                    session = bare.session or default_session
                    return ToolCall(bare.tool, bare.arguments, bare.id, session, bare.timestamp, bare.agent)
            except (msgspec.DecodeError, UnicodeDecodeError):
                # A header is no sign that the other lines are more than calls.
                decode_bare = decode_bare if line.startswith(b'{"type": "capture"') else None
        try:
            it = decode(line)
        except msgspec.ValidationError as failure:
            if "unknown field" in str(failure):
                decode, has_other_keys = msgspec.json.Decoder(_NativeLine).decode, True
            return None
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            return None  # msgspec refuses NaN, 1e999 and lone surrogates, which real logs have.
        if len(line) > 2 * _FEW_BRACKETS:
            may_nest = it.arguments or it.verdict or it.caller or it.resolved or type(it.result) in (dict, list)
            if (may_nest or it.labels or has_other_keys) and _has_many_brackets(line):
                return None
        if has_other_keys and len(_HINT_OF_A_CALL.findall(line)) > (it.type == "call"):
            return None
        session = it.session or default_session
        if it.type == "call":
            if not it.tool or it.result is not NOT_RECORDED or it.error is not None or it.status is not None:
                return None
            return ToolCall(
                it.tool, it.arguments, it.id, session, it.timestamp, it.agent, it.turn, it.parent, it.cwd,
                (), it.resolved, it.verdict, it.policy, it.coding_agent, it.hides_calls, it.caller, it.sequence,
                it.trace_id,
            )  # fmt: skip
        if it.type == "result":
            return ToolResult(
                it.result, id=it.id, error=it.error, status=it.status, verdict=it.verdict,
                session=session, timestamp=it.timestamp, sequence=it.sequence,
            )  # fmt: skip
        if it.tool:
            return None
        if it.type == "message":
            return it.role and Message(
                it.role, it.text, source=it.source, session=session, timestamp=it.timestamp, sequence=it.sequence
            )
        # Beside a key that it does not know, there may be a turn's or a session's usage.
        if has_other_keys or it.arguments or it.verdict or it.resolved or it.result is not NOT_RECORDED:
            return None
        if it.type == "session":
            return SessionInfo(
                labels=it.labels or {}, caller=it.caller, session=session, timestamp=it.timestamp, sequence=it.sequence
            )
        if it.caller or it.labels:
            return None
        if it.type == "turn":
            return Turn(finish_reason=it.finish_reason, session=session, timestamp=it.timestamp)
        return SessionEnd(session=session, timestamp=it.timestamp, sequence=it.sequence)

    return read_line


def _has_many_brackets(line: bytes) -> bool:
    # Searching is many times quicker than counting.
    if line.rfind(b"{") < _FEW_BRACKETS and line.find(b"[") < 0:
        return False
    return line.count(b"{") + line.count(b"[") > _FEW_BRACKETS
