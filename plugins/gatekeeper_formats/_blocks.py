"""Content blocks in the shape of Anthropic's API, which Claude Code also writes."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import ToolResult, Unsupported
from gatekeeper_formats._steps import MEDIA, Step, call_of, each, identifier, mapping, result_of, unknown, word

_NO_ACTION = MEDIA | {
    "text", "input_text", "output_text", "refusal", "thinking", "redacted_thinking", "reasoning", "document",
    "search_result", "container_upload", "compaction", "fallback", "encrypted_content",
}  # fmt: skip


def block_steps(content: Any) -> Iterator[Step]:
    """The calls and results in a message's `content`."""
    if isinstance(content, (list, dict)):
        yield from each(content if isinstance(content, list) else [content], _block, "a content block")


def _block(block: Any) -> Iterator[Step]:
    if isinstance(block, str):
        return
    kind = word(block.get("type"))
    if kind == "tool_use":
        call = call_of(block.get("name"), block.get("input"), block.get("id"))
        call.parent = identifier(mapping(block.get("caller")).get("tool_id"))
        yield call
    elif kind == "tool_result":
        error = block.get("is_error")
        yield ToolResult(
            result_of(block, "content"),
            id=identifier(block.get("tool_use_id")),
            error=error if isinstance(error, bool) else None,
        )
    elif kind in ("server_tool_use", "mcp_tool_use"):
        yield Unsupported(f"{kind}, which ran at the provider")
    elif kind is None:
        if "text" not in block:
            yield unknown("content block", next(iter(block), None))
    elif kind not in _NO_ACTION and not kind.endswith("_tool_result"):
        yield unknown("content block", kind)
