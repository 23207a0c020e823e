"""Content blocks in the shape of Anthropic's API, which Claude Code also writes."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import ToolResult
from gatekeeper_formats._results import block_value
from gatekeeper_formats._steps import MEDIA, Step, call_of, each, identifier, mapping, result_of, unknown, word
from gatekeeper_formats._unread import passed_over, provider_call

_NO_ACTION = MEDIA | {
    "text", "input_text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning", "document",
    "search_result", "container_upload", "compaction", "fallback", "encrypted_content", "mcp_tool_listing",
}  # fmt: skip


def block_steps(content: Any) -> Iterator[Step]:
    """The calls and results in a message's `content`."""
    if isinstance(content, (list, dict)):
        yield from each(content if isinstance(content, list) else [content], _block, "a content block")


def is_result_block(block: Any) -> bool:
    return mapping(block).get("type") in ("tool_result", "tool-result") or "toolResult" in mapping(block)


def _block(block: Any) -> Iterator[Step]:
    if isinstance(block, str):
        return
    kind = word(block.get("type"))
    if kind in ("tool_use", "mcp_tool_use"):
        call = call_of(block.get("name"), block.get("input"), block.get("id"))
        call.parent = identifier(mapping(block.get("caller")).get("tool_id"))
        yield call
    elif kind in ("tool_result", "mcp_tool_result"):
        error = block.get("is_error")
        yield ToolResult(
            block_value(block, "content"),
            id=identifier(block.get("tool_use_id")),
            error=error if isinstance(error, bool) else None,
        )
    elif kind == "server_tool_use":
        yield from provider_call(kind, word(block.get("name")), block)
    elif kind == "tool-call":  # Vercel's AI SDK
        yield call_of(block.get("toolName"), block.get("input", block.get("args")), block.get("toolCallId"))
    elif kind == "tool-result":
        yield _vercel_result(block)
    elif "toolUse" in block:  # Bedrock's Converse API
        use = block["toolUse"]
        yield call_of(use.get("name"), use.get("input"), use.get("toolUseId"))
    elif "toolResult" in block:
        answer = block["toolResult"]
        failed = {"error": True, "success": False}.get(answer.get("status"))
        yield ToolResult(block_value(answer, "content"), id=identifier(answer.get("toolUseId")), error=failed)
    elif kind is None:
        if "text" not in block:
            yield from passed_over(unknown("content block", next(iter(block), None)), block)
    elif kind not in _NO_ACTION and not kind.endswith("_tool_result"):
        yield from passed_over(unknown("content block", kind), block)


def _vercel_result(block: dict[str, Any]) -> ToolResult:
    output, call_id = mapping(block.get("output")), identifier(block.get("toolCallId"))
    kind = word(output.get("type")) or ""
    if kind == "execution-denied":
        return ToolResult(result_of(output, "reason"), id=call_id, error=True, status="denied")
    if kind and "value" in output:
        value = block_value(output, "value") if kind == "content" else result_of(output, "value")
        return ToolResult(value, id=call_id, error=kind.startswith("error"))
    failed = True if block.get("isError") is True else None
    return ToolResult(result_of(block, "output" if "output" in block else "result"), id=call_id, error=failed)
