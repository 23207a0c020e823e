"""Messages with a role, as OpenAI's chat API and Anthropic's API have them. Several formats wrap these."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import Accounted, Gap, Message, RecordError, ToolCall, ToolResult, Unsupported
from gatekeeper_formats._blocks import block_steps, is_result_block
from gatekeeper_formats._recorded import ROLES
from gatekeeper_formats._results import block_value
from gatekeeper_formats._steps import (
    Broken,
    Step,
    call_of,
    each,
    free_text,
    identifier,
    moment,
    text_of,
    turn_of,
    unknown,
)
from gatekeeper_formats._unread import holds_call, lost, passed_over
from gatekeeper_formats._written_calls import holds_written_call, writes_call

_TOOL_ROLES = ("tool", "function", "ipython", "toolresult", "tool_result", "tool-response", "tool_response")
_ROLES: dict[str, str] = {**ROLES, "chatbot": "assistant", "bot": "assistant"} | dict.fromkeys(_TOOL_ROLES, "tool")
_ARGUMENT_KEYS = ("arguments", "args", "input", "parameters")
# Where other libraries' messages keep their calls.
_FOREIGN_KEYS = ("toolInvocations", "parts", "function_calls")
# These say that something was done, whatever its shape.
_ACTION_KEYS = ("action", "actions", "command", "tool_call", "tool_use", "tool_name", "functionCall")
_READ_KEYS = frozenset(("role", "content", "tool_calls", "toolCalls", "function_call", *_FOREIGN_KEYS))


def role_of(message: Any) -> str | None:
    """`system`, `user`, `assistant` or `tool`, from any library's word for it, in any case or as an enum's name."""
    role = message.get("role") if isinstance(message, dict) else None
    if not isinstance(role, str):
        return None
    return _ROLES.get(role) or _ROLES.get(role.rpartition(".")[2].strip().lower())


def is_chat_message(value: Any) -> bool:
    """A role alone is not enough: lists of accounts have one too."""
    return role_of(value) is not None and any(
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
    role, content = role_of(message), message.get("content")
    if role == "assistant":
        yield turn_of(message.get("finish_reason") or message.get("stop_reason"), message.get("usage"))
        if text := text_of(content) or text_of(message.get("refusal")):
            yield Message("assistant", text)
        calls = list(_calls(message))
        yield from calls
        if not calls and not message.keys() <= _READ_KEYS:
            yield from _beside_content(message)
    elif role == "tool":
        parts = content if isinstance(content, list) else []
        answers = [part for part in parts if is_result_block(part)]
        yield from block_steps(answers) if answers else [_result(message)]
    elif role in ("system", "user"):
        blocks, text = list(block_steps(content)), text_of(content)
        yield from blocks
        if text is not None or not blocks:
            yield Message("user" if role == "user" else "system", text)
    else:
        notice = unknown("message role", message["role"])
        written = "call" in str(message["role"]).lower() or writes_call(text_of(content))
        yield from [lost(notice)] if written else passed_over(notice, content)
    if role != "assistant" and (message.get("tool_calls") or message.get("toolCalls")):
        yield from (Unsupported("tool calls in a message that is not the assistant's"), Gap())
    for key in filter(message.get, _FOREIGN_KEYS):
        notice = unknown("message key", key)
        written = key == "function_calls" or (role == "assistant" and writes_call(text_of(message[key])))
        yield from [lost(notice)] if written else passed_over(notice, {key: message[key]})


def _beside_content(message: dict[str, Any]) -> Iterator[Step]:
    for key, value in message.items():
        if key in _READ_KEYS or key.startswith(("reasoning", "thinking")):
            continue
        if isinstance(value, (dict, list)) and holds_call({key: value}):
            yield from (unknown("message key", key), Gap())
        elif holds_written_call(value) or (key in _ACTION_KEYS and value):
            yield lost(unknown("message key", key))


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
        sent = function.get(next(filter(function.__contains__, _ARGUMENT_KEYS), None))
        yield call_of(function.get("name", entry.get("toolName")), sent, entry.get("id", entry.get("toolCallId")))


def _result(message: dict[str, Any]) -> ToolResult:
    error = message.get("error", message.get("is_error", message.get("isError")))
    if error is None and message.get("status") == "error":
        error = True
    return ToolResult(
        block_value(message, "content"),
        id=identifier(message.get("tool_call_id", message.get("toolCallId", message.get("id")))),
        error=error if isinstance(error, bool) else None,
    )
