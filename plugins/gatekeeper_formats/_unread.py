"""Calls in what a reader passes over. They leave a gap, so that nothing passes by their absence."""

from collections.abc import Collection, Iterator
from typing import Any

from gatekeeper.plugin import Gap, SessionInfo, Unsupported

_CALL_WORDS = ("toolcall", "tooluse", "functioncall", "toolinvocation")
_NAME_KEYS = ("name", "tool", "tool_name", "toolName", "function_name")
_ARGUMENT_KEYS = ("arguments", "args", "input", "tool_input")
_ID_KEYS = ("call_id", "toolCallId", "toolUseId", "id")


def calls_in(value: Any, skipped: Collection[int] = ()) -> Iterator[dict[str, Any]]:
    """The objects that look like a call in any dialect, outside the values whose `id()` is in `skipped`."""
    waiting = [("", value)]
    while waiting:
        key, item = waiting.pop()
        if id(item) in skipped:
            continue
        if isinstance(item, list):
            waiting += ((key, each) for each in item)
        elif isinstance(item, dict) and _is_call(key, item):
            yield item
        elif isinstance(item, dict):
            waiting += item.items()


def holds_call(value: Any) -> bool:
    return any(calls_in(value))


def name_and_id(call: dict[str, Any]) -> tuple[str | None, str | None]:
    named = call["function"] if isinstance(call.get("function"), dict) else call
    return _text(named, _NAME_KEYS), _text(call, _ID_KEYS)


def passed_over(notice: Unsupported, record: Any, session: str = "") -> list[Unsupported | Gap]:
    """The notice, and a gap if the record holds a call."""
    return [notice, Gap(session=session)] if holds_call(record) else [notice]


def provider_call(kind: str, tool: str | None) -> list[Unsupported | Gap | SessionInfo]:
    """The provider's own tools count as no call, but are named for contracts. An MCP server's may do anything."""
    notice = Unsupported(f"{kind}, which ran at the provider")
    if kind.startswith("mcp_"):
        return [notice, Gap(calls=1)]
    return [notice, SessionInfo(labels={"provider_tool": tool or kind})]


def inner_call(call_id: str | None, session: str = "") -> SessionInfo:
    """A call made inside one that was read, by a script or a sub-agent.

    It is no gap, since gates saw the outer call and its result, and another file may yet hold the inner one.
    """
    return SessionInfo(labels={"inner_call": call_id or "(no id)"}, session=session)


def _is_call(key: str, item: dict[str, Any]) -> bool:
    if _text(item, _NAME_KEYS) and any(each in item for each in _ARGUMENT_KEYS):
        return True
    # A request's `function_call` with only a name chooses a tool, and calls none.
    if _says_call(key) and name_and_id(item) != (None, None):
        return key != "function_call" or len(item) > 1
    return _says_call(item.get("type")) or ("toolCallId" in item and "input" in item)


def _says_call(text: Any) -> bool:
    plain = text.lower().replace("_", "").replace("-", "") if isinstance(text, str) else ""
    return plain.removesuffix("s").endswith(_CALL_WORDS)


def _text(item: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    return next((item[key] for key in keys if isinstance(item.get(key), str) and item[key]), None)
