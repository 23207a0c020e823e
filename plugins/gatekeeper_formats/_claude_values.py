"""Claude Code's arguments and results as its hooks are given them, which is not how the model sends or sees them."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import HOSTS, NOT_RECORDED, ToolCall, ToolResult
from gatekeeper_formats._claude_lines import objects_in
from gatekeeper_formats._steps import mapping, word

_PATH_ARGUMENTS = {"Read": "file_path", "Write": "file_path", "Edit": "file_path", "NotebookEdit": "notebook_path"}
_NO_OUTPUT = "(Bash completed with no output)"
_NUMBERED_LINE = re.compile(r" *(\d+)[\t→](.*)")
# What Gatekeeper's hook puts in the place of a result, or of a part of one.
_WITHHELD = re.compile(r"Result withheld by (?:policy gate '|Gatekeeper: )|Blocked, because Gatekeeper could not check")
_REDACTED = re.compile("(?<![█-▏])(?:█{8})+(?![█-▏])")
_TRUNCATED = "\n[truncated]"


def place_path(call: ToolCall, cwd: str | None) -> None:
    key = _PATH_ARGUMENTS.get(call.tool)
    path = word(mapping(call.arguments).get(key)) if key else None
    if key and path and not path.startswith("~") and (cwd or "").startswith("/"):
        call.arguments = mapping(call.arguments) | {key: posixpath.normpath(posixpath.join(cwd or "", path))}


def own_value(line: dict[str, Any]) -> Any:
    """What the tool returned, as recorded beside the text for the model."""
    return line.get("toolUseResult", line.get("tool_use_result"))


def complete_result(
    result: ToolResult, call: ToolCall | None, line: dict[str, Any], value: Any, *, rebuild: bool
) -> None:
    """`value` is the tool's own, if it is recorded. A sub-agent's is not, so `rebuild` it from the model's text."""
    # Claude Code leaves `is_error` out when a tool worked.
    result.error = bool(result.error)
    if result.error:
        result.status = "denied" if _was_refused(line, result) else result.status
        return
    if value is None and rebuild and call is not None and isinstance(result.result, str):
        value = _rebuilt(call, result.result)
    result.result = result.result if value is None else value
    texts = list(_texts(result.result))
    if any(_WITHHELD.match(text) and "\n" not in text.strip() for text in texts):
        result.result = NOT_RECORDED
    elif call is not None and call.tool == "Monitor":
        # This only says that it started. Live, the gates also judge its output, which comes later as prompts.
        result.masked = True
    else:
        result.masked = any(text.endswith(_TRUNCATED) or ("█" in text and _REDACTED.search(text)) for text in texts)


def was_turned_down(line: dict[str, Any], result: ToolResult) -> bool:
    """Whether it was refused in answer to a request for permission, and not by a rule or a hook."""
    decision = mapping(_note_on(line, result).get("permission_decision", line.get("permissionDecision")))
    by_user = _denial_kind(line, result) == "user-rejected" or decision.get("source") == "user_reject"
    return by_user and result.status == "denied"


def _was_refused(line: dict[str, Any], result: ToolResult) -> bool:
    """A refusal is logged as an error. A call that was interrupted may have run."""
    if kind := _denial_kind(line, result):
        return not any(part in kind for part in ("interrupt", "cancel", "abort"))
    return HOSTS["claude-code"].refused(result.result)


def _denial_kind(line: dict[str, Any], result: ToolResult) -> str | None:
    return word(_note_on(line, result).get("non_execution_kind", line.get("toolDenialKind")))


def _note_on(line: dict[str, Any], result: ToolResult) -> dict[str, Any]:
    """Where stream-json has what a transcript has on the line itself."""
    return next((each for each in objects_in(line.get("tool_result_meta")) if each.get("id") == result.id), {})


def _rebuilt(call: ToolCall, text: str) -> dict[str, Any] | None:
    if call.tool == "Bash":
        return {"stdout": "" if text == _NO_OUTPUT else text, "stderr": "", "interrupted": False, "isImage": False}
    lines = list(map(_NUMBERED_LINE.fullmatch, text.split("\n"))) if call.tool == "Read" else []
    if not (lines and all(lines)):
        return None
    numbered = list(filter(None, lines))
    file = {"filePath": mapping(call.arguments).get("file_path"), "content": "\n".join(each[2] for each in numbered)}
    return {"type": "text", "file": file | {"numLines": len(numbered), "startLine": int(numbered[0][1])}}


def _texts(value: Any) -> Iterator[str]:
    waiting = [value]
    while waiting:
        if isinstance(item := waiting.pop(), str):
            yield item
        elif isinstance(item, (dict, list)):
            waiting += item.values() if isinstance(item, dict) else item
