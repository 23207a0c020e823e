"""Gemini CLI's results as its hooks are given them, and what they say of how a tool ended."""

import re
from typing import Any

from gatekeeper.plugin import HOSTS, NOT_RECORDED, ToolResult
from gatekeeper_formats._gemini_parts import parts_with
from gatekeeper_formats._steps import identifier, mapping, text_of, word

_HOST = HOSTS["gemini"]
_ENDED = ("success", "error", "cancelled")
# Shown before the text that a hook gave in the place of a result.
_REPLACED = "Tool result blocked: "
_WITHHELD = re.compile(r"Result withheld by (?:policy gate '|Gatekeeper: )|Blocked, because Gatekeeper could not check")
# The host adds these two after the hook has seen the result.
_REWRITE_NOTICE = re.compile(
    r"\n{2,3}\[System\] Tool input parameters (?:\([^()\n]*\) )?were modified by a hook before execution\.\Z"
)
_CUT_NOTICE = re.compile(r"\AOutput too large\. Showing first |\n\.\.\. \[Tool output truncated to conserve memory")


def has_ended(entry: Any) -> bool:
    return mapping(entry).get("status") in _ENDED or mapping(entry).get("result") is not None


def recorded_result(entry: dict[str, Any]) -> ToolResult | None:
    """The result inside an entry of `toolCalls`, unless the call had not ended."""
    if not has_ended(entry):
        return None
    tool, call_id, response = entry.get("name"), entry.get("id"), _response(entry)
    shown, error = entry.get("resultDisplay"), word(mapping(response).get("error"))
    if error and shown == _REPLACED + error:
        result = _replaced(tool, call_id, error)
        return _as_in_hook(result, tool, "", failure=False)
    result = result_from(tool, call_id, response, entry.get("status"))
    return result if shown is None else _as_in_hook(result, tool, shown, failure=result.result == error)


def streamed_result(tool: str | None, event: dict[str, Any]) -> ToolResult:
    """Of a success, a stream has only what the user was shown, which is nothing for a file and has no exit code."""
    call_id, shown, error = event.get("tool_id"), event.get("output"), word(mapping(event.get("error")).get("message"))
    if error and shown == _REPLACED + error:
        return _replaced(tool, call_id, error)
    result = result_from(tool, call_id, error or shown, event.get("status"))
    if mapping(event.get("error")).get("type") == "policy_violation":
        result.status = "denied"
    elif not result.error:
        result.masked = result.result is not NOT_RECORDED
        result.error = None if tool == _HOST.shell_tool else result.error
    return result


def result_from(tool: Any, call_id: Any, response: Any, status: Any = None) -> ToolResult:
    """From what the model was sent."""
    error = status != "success" if status in _ENDED else None
    value = NOT_RECORDED if response is None else response
    if isinstance(response, dict):
        error = True if response.get("error") else error
        if len(response) == 1:
            value = response.get("output", response.get("error", response))
    if not isinstance(value, str):
        return ToolResult(value, id=identifier(call_id), error=error)
    if error and _HOST.refused(value):
        return ToolResult(value, id=identifier(call_id), error=True, status="denied")
    if error and _WITHHELD.match(value):
        return _replaced(tool, call_id, value)
    value = _REWRITE_NOTICE.sub("", value)
    error = _HOST.command_failed(tool, value) or error
    return ToolResult(value, id=identifier(call_id), error=error, masked=_CUT_NOTICE.search(value) is not None)


def may_be_rewritten(entry: dict[str, Any]) -> bool:
    """Whether a hook can be why a call ended with other arguments than it began with. An error drops the notice."""
    if mapping(entry.get("args")).get("modified_by_user"):
        return False
    output = word(mapping(_response(entry)).get("output")) or ""
    return entry.get("status") == "error" or bool(_REWRITE_NOTICE.search(output) or _CUT_NOTICE.search(output))


def _response(entry: dict[str, Any]) -> Any:
    held = entry.get("result")
    answers = parts_with(held, "functionResponse")
    # A history that is set anew gives each call the responses of its whole turn.
    own = [answer for answer in answers if mapping(answer).get("id") == entry.get("id")] or answers
    return own[0].get("response") if own else held if text_of(held) is None else text_of(held)


def _replaced(tool: Any, call_id: Any, text: str) -> ToolResult:
    """The tool ran. The log has an error only because a hook can replace a result in no other way."""
    if _WITHHELD.match(text):
        return ToolResult(id=identifier(call_id))
    return ToolResult(text, id=identifier(call_id), error=_HOST.command_failed(tool, text) or None, masked=True)


def _as_in_hook(result: ToolResult, tool: Any, shown: Any, *, failure: bool) -> ToolResult:
    text = result.result
    if isinstance(text, str) and result.status != "denied":
        gives_parts = not failure and (tool == "invoke_agent" or str(tool).startswith("mcp_"))
        result.result = {"llmContent": [{"text": text}] if gives_parts else text, "returnDisplay": shown}
        result.result |= {"error": {"message": text}} if failure else {}
    return result
