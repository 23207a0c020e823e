"""A tool's own value and outcome, out of what a provider or a framework sent to the model in their place."""

from contextlib import suppress
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, ToolResult, decode_result, parse_container
from gatekeeper_formats._steps import MEDIA, mapping, word

_TEXT_KINDS = ("text", "input_text", "output_text")
_MEDIA_KINDS = MEDIA | {"video", "media", "image-data", "image-url", "file-data", "file-url"}
_BLOCK_KEYS = frozenset(("type", "text", "annotations", "meta", "_meta", "id"))
_MCP_KEYS = frozenset(("content", "isError", "structuredContent", "meta", "_meta"))
# Python's parser takes far more memory than the text.
_LONGEST_REPR = 2**20
# The model APIs have no field for these, so OpenAI Agents, LangGraph and Pydantic AI say them in words.
_REFUSALS = ("Tool execution was not approved.", "The tool call was denied.")
_FAILURE_START = "An error occurred while running the tool."
_FAILURE_ENDS = (
    "\n Please fix your mistakes.",
    "\n Please fix the error and try again.",
    "Fix the errors and try again.",
)
_NO_BLOCK = object()


def block_value(holder: dict[str, Any], key: str) -> Any:
    """What the content blocks under `key` hold, less their media. With any unknown block, it all stays as it is."""
    content = holder.get(key, NOT_RECORDED)
    if not isinstance(content, (list, dict)):
        return content
    # Only a list is surely one of blocks: a lone object with no type may be the tool's own.
    blocks = content if isinstance(content, list) else [content] if "type" in content else []
    values = [_held(block) for block in blocks if not _is_media(block)]
    if not values or any(value is _NO_BLOCK for value in values):
        return content
    if all(isinstance(value, str) for value in values):
        return "\n".join(values)
    return values[0] if len(values) == 1 else values


def restore(result: ToolResult) -> None:
    """Undo what a framework did to send a result as text."""
    sent = result.result
    if isinstance(sent, str):
        if sent in _REFUSALS:
            result.error, result.status = True, "denied"
        elif result.error is None and (sent.startswith(_FAILURE_START) or sent.endswith(_FAILURE_ENDS)):
            result.error, result.status = True, "failed"
        elif sent.startswith(("{", "[")):
            result.result = printed_value(sent)
            sent = parse_container(sent) if '"text"' in sent and result.result is sent else result.result
    if _is_mcp_answer(sent):
        if sent.get("isError") is True:
            result.error, result.status = True, "failed"
        sent = sent["content"]
    blocks = sent if isinstance(sent, list) else [sent]
    if blocks and all(map(_is_bare_text, blocks)):
        result.result = "\n".join(block["text"] for block in blocks)


def printed_value(text: str) -> Any:
    """The list or dict of which this is exactly Python's `str`, so that nothing in the text is lost; else the text."""
    if "'" in text[:200] and len(text) <= _LONGEST_REPR and parse_container(text) is None:
        with suppress(ValueError):
            if isinstance(value := decode_result(text, "python"), (dict, list)) and repr(value) == text:
                return value
    return text


def _held(block: Any) -> Any:
    kind = word(mapping(block).get("type"))
    if kind in _TEXT_KINDS or mapping(block).keys() == {"text"}:
        return block["text"] if isinstance(block.get("text"), str) else _NO_BLOCK
    keys = mapping(block).keys() - {"type", "cache_control", "citations"}
    if kind in (None, "json") and (keys == {"json"} or (kind and keys in ({"value"}, {"data"}))):
        return block[keys.pop()]
    if kind == "document" and keys == {"document"}:  # Cohere
        return mapping(block["document"]).get("data", _NO_BLOCK)
    if kind == "document" and keys == {"source"} and mapping(block["source"]).get("type") == "text":
        return block["source"].get("data", _NO_BLOCK)
    return _NO_BLOCK


def _is_media(block: Any) -> bool:
    fields = mapping(block)
    if len(fields) == 1 and "source" in mapping(fields.get("image", fields.get("video"))):  # Bedrock
        return True
    return word(fields.get("type")) in _MEDIA_KINDS


def _is_bare_text(block: Any) -> bool:
    return mapping(block).get("type") == "text" and isinstance(block.get("text"), str) and block.keys() <= _BLOCK_KEYS


def _is_mcp_answer(value: Any) -> bool:
    """One whose text says all that it has to say."""
    if not (isinstance(value, dict) and value.keys() <= _MCP_KEYS and isinstance(value.get("content"), list)):
        return False
    if not all(map(_is_bare_text, value["content"])):
        return False
    text, structured = "\n".join(block["text"] for block in value["content"]), value.get("structuredContent")
    return structured in (None, {"result": text}, {"content": text}) or structured == parse_container(text)
