"""What a rollout records of a tool that has run, apart from the model's own items."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from gatekeeper.plugin import NOT_RECORDED, ToolResult
from gatekeeper_formats._steps import identifier, mapping, text_of, word

COMMAND, PATCH, IMAGE = "exec_command", "apply_patch", "view_image"
_RESOURCE_TOOLS = ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
_OTHER_KINDS = ("CollabAgentToolCall", "DynamicToolCall", "dynamic_tool_call_request", "dynamic_tool_call_response")


class Run(NamedTuple):
    """`arguments` are as they ran, after any rewrite, and `value` is as the hook was given it."""

    id: str | None
    tool: str
    arguments: Any
    value: Any = NOT_RECORDED
    error: bool | None = None
    declined: bool = False
    started: float | None = None

    def result(self, call_id: str | None) -> ToolResult:
        return ToolResult(self.value, id=call_id, error=self.error, status="denied" if self.declined else None)


def run_of(item: dict[str, Any], started_ms: Any = None) -> Run | None:
    """From a completed item, or from the event that older versions wrote in its place."""
    kind, status = item.get("type"), item.get("status")
    value, error = NOT_RECORDED, status != "completed" if status else None
    if kind in ("CommandExecution", "exec_command_end"):
        command, value = command_text(item.get("command")), item.get("aggregated_output", NOT_RECORDED)
        tool, arguments = COMMAND, None if command is None else {"cmd": command}
        error = item["exit_code"] != 0 if type(item.get("exit_code")) is int else error
    elif kind in ("FileChange", "patch_apply_end"):
        # It lists the changes, but not the patch.
        tool, arguments, value = PATCH, None, item.get("stderr" if error else "stdout", NOT_RECORDED)
    elif kind in ("McpToolCall", "mcp_tool_call_end"):
        called, answer = mapping(item.get("invocation", item)), mapping(item.get("result"))
        tool, arguments = mcp_name(called["server"], called["tool"]), called.get("arguments")
        value = mcp_value(tool, answer.get("Ok", answer))
        error = bool(error or "Err" in answer or mapping(value).get("isError"))
    elif kind in ("ImageView", "view_image_tool_call"):
        tool, arguments = IMAGE, None
    elif kind in _OTHER_KINDS and word(item.get("tool")):
        tool, arguments = item["tool"], item.get("arguments")
    else:
        return None
    call_id = identifier(item.get("call_id", item.get("callId", item.get("id"))))
    started = started_ms / 1000 if type(started_ms) is int else None
    return Run(call_id, tool, arguments, value, error, status == "declined", started)


def command_text(words: Any) -> str | None:
    """The command that the model wrote, out of the shell's command line that Codex made of it."""
    is_wrapped = isinstance(words, Sequence) and len(words) >= 3 and words[-2] in ("-lc", "-c", "-Command", "/c")
    return word(words[-1]) if is_wrapped else None


def mcp_name(server: str, tool: str) -> str:
    return tool if tool in _RESOURCE_TOOLS else re.sub(r"[^A-Za-z0-9_]", "_", f"mcp__{server}__{tool}")


def mcp_value(tool: str, answer: Any) -> Any:
    if "content" not in mapping(answer):
        return NOT_RECORDED
    return text_of(answer["content"]) if tool in _RESOURCE_TOOLS else answer
