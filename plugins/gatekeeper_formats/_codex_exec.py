"""The events of `codex exec --json`, which describe what tools did and not how they were called."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, Message, ToolCall, ToolResult
from gatekeeper_formats._codex_runs import command_text, mcp_name, mcp_value
from gatekeeper_formats._steps import Step, call_of, identifier, text_of, unknown
from gatekeeper_formats._unread import passed_over

_NO_ACTION = ("reasoning", "todo_list", "error")


def exec_call(item: dict[str, Any]) -> ToolCall | None:
    """The call behind an item, under the name that a rollout would give it."""
    kind, call_id = item.get("type", item.get("item_type")), item.get("id")
    if kind == "command_execution":
        return call_of(
            "shell_command", {"command": _unwrapped(item["command"])} if "command" in item else None, call_id
        )
    if kind == "file_change":
        return call_of("apply_patch", None, call_id)
    if kind == "mcp_tool_call":
        return call_of(mcp_name(item["server"], item["tool"]), item.get("arguments"), call_id)
    if kind == "collab_tool_call":
        return call_of("wait_agent" if item["tool"] == "wait" else item["tool"], None, call_id)
    if kind == "web_search":
        return call_of("web_search_call", {"query": item["query"]} if item.get("query") else None, call_id)
    return None


def exec_result(item: dict[str, Any]) -> ToolResult:
    status, code = item.get("status"), item.get("exit_code")
    error = code != 0 if type(code) is int else status != "completed" if status else None
    result = item.get("aggregated_output", NOT_RECORDED)
    if result is NOT_RECORDED:
        result = mcp_value(item.get("tool", ""), item.get("result"))
    return ToolResult(
        result, id=identifier(item.get("id")), error=error, status="denied" if status == "declined" else None
    )


def exec_remarks(item: dict[str, Any]) -> Iterator[Step]:
    """The steps of an item that is not a call."""
    kind = item.get("type", item.get("item_type"))
    if kind in ("agent_message", "assistant_message"):
        yield Message("assistant", text_of(item.get("text")))
    elif kind not in _NO_ACTION:
        yield from passed_over(unknown("item type", kind), item)


def _unwrapped(command: Any) -> Any:
    with suppress(ValueError):
        words = shlex.split(command) if isinstance(command, str) else []
        if len(words) == 3 and words[0].endswith("sh"):
            return command_text(words) or command
    return command
