"""Messages with a role, as OpenAI's chat API and Anthropic's API have them. Several formats wrap these."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import Accounted, Gap, Message, RecordError, ToolCall, ToolResult, Unsupported
from gatekeeper_formats._blocks import block_steps
from gatekeeper_formats._steps import (
    Broken,
    Step,
    call_of,
    each,
    free_text,
    identifier,
    mapping,
    moment,
    result_of,
    text_of,
    turn_of,
    unknown,
)
from gatekeeper_formats._unread import holds_call, passed_over

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
# Where other libraries' messages keep their calls.
_FOREIGN_KEYS = ("toolInvocations", "parts", "function_calls")
_READ_KEYS = frozenset(("role", "content", "tool_calls", "toolCalls", "function_call", *_FOREIGN_KEYS))


def is_chat_message(value: Any) -> bool:
    """A role alone is not enough: lists of accounts have one too."""
    return mapping(value).get("role") in _ROLES and any(
        key in value for key in ("content", "tool_calls", "toolCalls", "function_call")
    )


def message_steps(message: Any) -> Iterator[Step]:
    """An assistant's message starts with its `Turn`."""
    if not isinstance(message, dict) or "role" not in message:
        raise RecordError("a message has no role")
    timestamp = moment(message.get("timestamp"))
    for step in _steps(message):
        if not isinstance(step, (Unsupported, Accounted, Broken)):
            step.timestamp = timestamp
        yield step


def _steps(message: dict[str, Any]) -> Iterator[Step]:
    role, content = message["role"], message.get("content")
    if role == "assistant":
        yield turn_of(message.get("finish_reason") or message.get("stop_reason"), message.get("usage"))
        if text := text_of(content) or text_of(message.get("refusal")):
            yield Message("assistant", text)
        calls = list(_calls(message))
        yield from calls
        # Beside calls that were read, other keys only repeat them.
        for key in () if calls else message:
            if key not in _READ_KEYS and holds_call({key: message[key]}):
                yield from (unknown("message key", key), Gap())
    elif role in ("tool", "function"):
        parts = content if isinstance(content, list) else []
        answers = [part for part in parts if mapping(part).get("type") == "tool-result"]
        yield from block_steps(answers) if answers else [_result(message)]
    elif role in ("system", "developer", "user"):
        blocks, text = list(block_steps(content)), text_of(content)
        yield from blocks
        if text is not None or not blocks:
            yield Message("user" if role == "user" else "system", text)
    else:
        yield from passed_over(unknown("message role", role), content)
    if role != "assistant" and (message.get("tool_calls") or message.get("toolCalls")):
        yield from (Unsupported("tool calls in a message that is not the assistant's"), Gap())
    for key in filter(message.get, _FOREIGN_KEYS):
        yield from passed_over(unknown("message key", key), {key: message[key]})


def _calls(message: dict[str, Any]) -> Iterator[Step]:
    entries = message.get("tool_calls") or message.get("toolCalls") or message.get("function_call") or []
    calls = list(each(entries if isinstance(entries, list) else [entries], _call, "a tool call"))
    # Gateways that translate between the two APIs may give a call in both shapes.
    known = {call.id for call in calls if isinstance(call, ToolCall)}
    yield from calls
    for step in block_steps(message.get("content")):
        if not (isinstance(step, ToolCall) and step.id in known):
            yield step


def _call(entry: Any) -> Iterator[Step]:
    if custom := entry.get("custom"):
        yield call_of(custom.get("name"), free_text(custom.get("input")), entry.get("id"))
    else:
        function = entry.get("function") or entry
        sent = function.get("arguments", function.get("args", function.get("input")))
        yield call_of(function.get("name", entry.get("toolName")), sent, entry.get("id", entry.get("toolCallId")))


def _result(message: dict[str, Any]) -> ToolResult:
    error = message.get("error", message.get("is_error"))
    return ToolResult(
        result_of(message, "content"),
        id=identifier(message.get("tool_call_id", message.get("toolCallId", message.get("id")))),
        error=error if isinstance(error, bool) else None,
    )
