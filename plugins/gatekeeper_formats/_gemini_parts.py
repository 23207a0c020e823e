"""Gemini's content parts, and what Gemini CLI's results say of how a tool ended."""

from typing import Any

from gatekeeper.plugin import HOSTS, NOT_RECORDED, Message, ToolResult
from gatekeeper_formats._recorded import as_list
from gatekeeper_formats._steps import identifier, mapping, text_of

_ENDED = ("success", "error", "cancelled")
_HOST = HOSTS["gemini"]


def parts_with(content: Any, key: str) -> list[Any]:
    return [part[key] for part in as_list(content) if key in mapping(part)]


def user_messages(content: Any, *, from_agent: bool) -> list[Message]:
    text = text_of(content) or ""
    if not text and parts_with(content, "functionResponse"):
        return []
    (author, typed), *added = _HOST.split_prompt(text, from_agent=from_agent)
    first = Message("user", typed.rstrip("\n") or None, source=author)
    return [first, *(Message("user", part, source=source) for source, part in added)]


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
    if error and _HOST.refused(value):
        return ToolResult(value, id=identifier(call_id), error=True, status="denied")
    return ToolResult(value, id=identifier(call_id), error=_HOST.command_failed(tool, value) or error)
