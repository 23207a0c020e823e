"""Gemini's content parts, and what Gemini CLI's results say of how a tool ended."""

import re
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, Message, ToolResult
from gatekeeper_formats._steps import identifier, mapping, text_of

_ENDED = ("success", "error", "cancelled")
_REFUSED = (
    r"\[Operation Cancelled\] Reason: User (?:did not allow|denied)|Tool execution (?:for .{1,200} )?denied by policy"
)
# Gemini CLI's own last lines, after whatever the command printed.
_EXIT_CODE = r"(?:\A|\n)Exit Code: (-?\d+)(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\s*(?:</\w+>\s*)?\Z"
_TRAILER_LENGTH = 1000
_INJECTED = (
    "<session_context>", "<state_snapshot>", "<hook_context>", "This is the Gemini CLI. We are setting up", "System: ",
)  # fmt: skip
# What follows this part is the text of the files that the user mentioned.
_FILES_FOLLOW = "--- Content from referenced files ---"


def parts_of(content: Any) -> list[Any]:
    return content if isinstance(content, list) else [] if content is None else [content]


def parts_with(content: Any, key: str) -> list[Any]:
    return [part[key] for part in parts_of(content) if key in mapping(part)]


def user_messages(content: Any, *, from_agent: bool) -> list[Message]:
    typed, marker, files = (text_of(content) or "").partition(_FILES_FOLLOW)
    if not typed and not marker and parts_with(content, "functionResponse"):
        return []
    message = Message("user", typed.rstrip("\n") or None, source="agent" if from_agent else "human")
    if typed.lstrip().startswith(_INJECTED):
        message.source = "host"
    return [message, Message("user", marker + files, source="host")] if marker else [message]


def recorded_result(call: dict[str, Any]) -> ToolResult | None:
    """The result inside an entry of `toolCalls`, unless the call had not ended."""
    status, held = call.get("status"), call.get("result")
    if status not in _ENDED and held is None:
        return None
    answers = parts_with(held, "functionResponse")
    response = answers[0].get("response") if answers else held if text_of(held) is None else text_of(held)
    return result_from(call.get("name"), call.get("id"), response, status)


def result_from(tool: Any, call_id: Any, response: Any, status: Any = None) -> ToolResult:
    error = status != "success" if status in _ENDED else None
    value = NOT_RECORDED if response is None else response
    if isinstance(response, dict):
        error = True if response.get("error") else error
        if len(response) == 1:
            value = response.get("output", response.get("error", response))
    text = value if isinstance(value, str) else ""
    if error and re.match(_REFUSED, text):
        return ToolResult(value, id=identifier(call_id), error=True, status="denied")
    if tool == "run_shell_command" and (code := re.search(_EXIT_CODE, text[-_TRAILER_LENGTH:])):
        error = error or code[1] != "0"
    return ToolResult(value, id=identifier(call_id), error=error)
