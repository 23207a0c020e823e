"""Items in the shape of OpenAI's Responses API, which Codex also writes."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, Accounted, ToolResult, Turn
from gatekeeper_formats._chat import message_steps, role_of
from gatekeeper_formats._results import block_value
from gatekeeper_formats._steps import Step, call_of, free_text, identifier, mapping, result_of, unknown, word
from gatekeeper_formats._transcript import AwaitsApproval
from gatekeeper_formats._unread import passed_over, provider_call

_RUN_BY_PROVIDER = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_MCP_CALLS = ("mcp_call", "mcp_approval_request")
_NO_ACTION = ("reasoning", "compaction", "compaction_summary", "mcp_list_tools")
_ARGUMENT_KEYS = ("arguments", "action", "operation")
_OTHER_ARGUMENTS = ("actions", "queries", "code", "revised_prompt")


def kind_of(item: Any) -> str | None:
    return word(mapping(item).get("type")) or ("message" if "role" in mapping(item) else None)


def is_tool_item(item: Any) -> bool:
    kind = kind_of(item) or ""
    return (kind.endswith(("_call", "_call_output")) and "call_id" in item) or kind in _MCP_CALLS


def is_from_model(item: Any) -> bool:
    kind = kind_of(item) or ""
    return (
        kind in ("reasoning", "mcp_approval_request")
        or kind.endswith("_call")
        or (kind == "message" and role_of(item) == "assistant")
    )


def ran_at_provider(item: dict[str, Any]) -> list[Step]:
    kind = kind_of(item)
    if kind in (*_MCP_CALLS, "mcp_approval_response"):
        return list(_mcp_steps(kind, item))
    if kind in _RUN_BY_PROVIDER or (kind == "tool_search_call" and item.get("execution") == "server"):
        return [*provider_call(str(kind), str(kind).removesuffix("_call"), item)]
    return []


def _mcp_steps(kind: str, item: dict[str, Any]) -> Iterator[Step]:
    """An MCP server's tool can do anything, so it is a call, under one id from its approval to its result."""
    call_id = identifier(item.get("approval_request_id")) or identifier(item.get("id"))
    if kind == "mcp_approval_response":
        refusal = ToolResult(result_of(item, "reason"), id=call_id, error=True, status="denied")
        yield refusal if item.get("approve") is False else Accounted(None)
        return
    call = call_of(item.get("name"), item.get("arguments"), call_id)
    if kind == "mcp_approval_request":
        yield AwaitsApproval(call)
    yield call
    if error := item.get("error"):
        told = block_value(error, "content" if "content" in error else "message") if isinstance(error, dict) else error
        yield ToolResult(told, id=call_id, error=True)
    elif item.get("output") is not None or item.get("status") == "failed":
        yield ToolResult(block_value(item, "output"), id=call_id, error=item.get("status") == "failed")


def item_steps(item: dict[str, Any]) -> Iterator[Step]:
    """Items do not say where a turn starts, so there is no `Turn` among the steps."""
    kind = word(item.get("type")) or kind_of(item)
    call_id = identifier(item.get("call_id")) or identifier(item.get("id"))
    if kind == "message":
        yield from (step for step in message_steps(item) if not isinstance(step, Turn))
    elif kind == "function_call":
        yield call_of(_name(item), item.get("arguments"), call_id)
    elif kind == "custom_tool_call":
        yield call_of(_name(item), free_text(item.get("input")), call_id)
    elif kind and kind.endswith("_call"):
        sent = next((item[key] for key in _ARGUMENT_KEYS if item.get(key) is not None), None)
        others = {key: item[key] for key in _OTHER_ARGUMENTS if item.get(key) is not None}
        yield call_of(kind, (others or None) if sent is None else sent, call_id)
        if kind in _RUN_BY_PROVIDER and item.get("status") in ("completed", "failed"):
            yield ToolResult(NOT_RECORDED, id=call_id, error=item["status"] == "failed")
    elif kind and kind.endswith("_output"):
        # `completed` says that the item is whole, not that the tool worked.
        error = True if item.get("status") == "failed" else None
        yield ToolResult(block_value(item, "tools" if "tools" in item else "output"), id=call_id, error=error)
    elif kind not in _NO_ACTION:
        yield from passed_over(unknown("item type", kind), item)


def _name(item: dict[str, Any]) -> Any:
    """An MCP tool has the name that a hook is given, with its server's in front."""
    name, namespace = item.get("name"), word(item.get("namespace")) or ""
    if word(name) and namespace.startswith("mcp__") and not str(name).startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    return name
