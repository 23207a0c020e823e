"""The events of `codex exec --json`, which describe what tools did and not how they were called."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, Message, ToolCall, ToolResult
from gatekeeper_formats._steps import Step, call_of, identifier, mapping, result_of, text_of, unknown

_NO_ACTION = ("reasoning", "todo_list", "error")


def exec_call(item: dict[str, Any]) -> ToolCall | None:
    """The call behind an item, under the name that a rollout would give it."""
    kind, call_id = item.get("type", item.get("item_type")), item.get("id")
    if kind == "command_execution":
        return call_of("shell_command", {"command": item["command"]} if "command" in item else None, call_id)
    if kind == "file_change":
        return call_of("apply_patch", None, call_id)
    if kind == "mcp_tool_call":
        return call_of(f"mcp__{item['server']}__{item['tool']}", item.get("arguments"), call_id)
    if kind == "web_search":
        return call_of("web_search_call", {"query": item["query"]} if item.get("query") else None, call_id)
    return None


def exec_result(item: dict[str, Any]) -> ToolResult:
    status, code = item.get("status"), item.get("exit_code")
    error = code != 0 if type(code) is int else status != "completed" if status else None
    result = item.get("aggregated_output", NOT_RECORDED)
    if result is NOT_RECORDED:
        result = result_of(mapping(item.get("result")), "content")
    return ToolResult(
        result, id=identifier(item.get("id")), error=error, status="denied" if status == "declined" else None
    )


def exec_remarks(item: dict[str, Any]) -> Iterator[Step]:
    """The steps of an item that is not a call."""
    kind = item.get("type", item.get("item_type"))
    if kind in ("agent_message", "assistant_message"):
        yield Message("assistant", text_of(item.get("text")))
    elif kind not in _NO_ACTION:
        yield unknown("item type", kind)
