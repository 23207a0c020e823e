"""Claude Code's lines that are no part of the conversation, and the calls that they quote."""

from collections.abc import Iterator
from typing import Any

from gatekeeper_formats._steps import mapping

HOUSEKEEPING = {
    "summary": "leafUuid",
    "file-history-snapshot": "snapshot",
    "file-history-delta": "messageId",
    "attribution-snapshot": "messageId",
    "launched": "inputSha256",
    "started": "agentId",
    "result": "num_turns",
    "system": "parentUuid",
    "progress": "parentUuid",
    "attachment": "parentUuid",
    "stream_event": "parent_tool_use_id",
    "tool_progress": "parent_tool_use_id",
    "tool_use_summary": "preceding_tool_use_ids",
    "rate_limit_event": "rate_limit_info",
} | dict.fromkeys((
    "queue-operation", "permission-mode", "mode", "agent-name", "agent-color", "agent-setting", "custom-title",
    "ai-title", "last-prompt", "tag", "pr-link", "frame-link", "relocated", "worktree-state", "bridge-session",
    "atis-latch", "content-replacement", "task-summary", "call-started", "api-request", "api-request-route",
    "api-request-blob", "api-request-shape", "tools-used", "cost-state",
), "sessionId")  # fmt: skip
"""Each kind, with a key that shows it is Claude Code's."""


def is_agent_note(record: dict[str, Any]) -> bool:
    """The small file beside a sub-agent's transcript."""
    keys = ("toolUseId", "spawnDepth", "description")
    return "type" not in record and "agentType" in record and (len(record) == 1 or any(key in record for key in keys))


def is_workflow_note(record: dict[str, Any]) -> bool:
    return "type" not in record and "runId" in record and "workflowProgress" in record


def quoted_calls(line: dict[str, Any]) -> Iterator[tuple[dict[str, Any], Any, Any]]:
    """Each object that repeats a call, with the call's id and tool."""
    kind = line.get("type")
    if kind == "call-started":
        yield line, line.get("toolUseId"), line.get("name")
    elif kind in ("result", "control_request"):
        asked = line.get("permission_denials") if kind == "result" else [line.get("request")]
        yield from ((each, each.get("tool_use_id"), each.get("tool_name")) for each in objects_in(asked))
    elif kind in ("progress", "api-request-blob", "stream_event"):
        quoted = mapping(mapping(line.get("data", line)).get("message"))
        blocks = objects_in(mapping(quoted.get("message", quoted)).get("content"))
        blocks += objects_in([mapping(line.get("event")).get("content_block")])
        for earlier in objects_in(mapping(line.get("data")).get("normalizedMessages")):
            blocks += objects_in(mapping(earlier.get("message")).get("content"))
        yield from ((each, each.get("id"), each.get("name")) for each in blocks if each.get("type") == "tool_use")


def objects_in(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
