"""Telling what is shaped like a tool call, in any dialect and with no knowledge of the format around it."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

_TOOL_KEYS = ("tool", "tool_name", "toolName", "function_name", "functionName")
_NAME_KEYS = (*_TOOL_KEYS, "name", "Name")
_ARGUMENT_KEYS = ("arguments", "Arguments", "args", "input", "tool_input", "toolInput", "tool_args", "kwargs")
# Beside a bare `name`, these belong to a tool's definition, or to any step of a trace.
_VAGUE_ARGUMENT_KEYS = ("parameters", "params", "inputs")
_ID_KEYS = ("call_id", "CallId", "callId", "toolCallId", "toolUseId", "tool_call_id", "tool_id", "id")
_KIND_KEYS = ("type", "run_type", "kind")
_SPAN_ATTRIBUTES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_TELLING_KEYS = frozenset((*_NAME_KEYS, *_SPAN_ATTRIBUTES, "type", "function", "action", "key", "toolCallId"))
_CALL_WORD = re.compile(r"(?:tool[_-]?(?:call|use|invocation)|function[_-]?call)s?\Z", re.IGNORECASE)
_LONGEST_WORD = 60


class CallShape(NamedTuple):
    """An object that looks like a call, the key that it stands under, and as much as it shows of the call."""

    source: dict[str, Any]
    key: str
    tool: str | None
    id: str | None
    arguments: Any


def calls_in(value: Any, skipped: Collection[int] = ()) -> Iterator[CallShape]:
    """What looks like a call in a JSON value, in order, outside the lists and objects whose `id()` is in `skipped`."""
    waiting = [("", value)]
    while waiting:
        key, item = waiting.pop()
        if id(item) in skipped:
            continue
        if isinstance(item, list):
            waiting += [(key, each) for each in reversed(item) if type(each) in (dict, list)]
        elif isinstance(item, dict):
            inner = [pair for pair in reversed(item.items()) if type(pair[1]) in (dict, list)]
            if not _TELLING_KEYS.isdisjoint(item) and (shape := _shape(key, item)):
                yield shape
                inner = [pair for pair in inner if pair[1] is not shape.arguments and pair[0] != "function"]
            waiting += inner


def _shape(key: str, item: dict[str, Any]) -> CallShape | None:
    if item.get("key") in _SPAN_ATTRIBUTES and "value" in item:
        value = item["value"]
        return CallShape(
            item, key, _text(value if isinstance(value, dict) else item, "stringValue", "value"), None, None
        )
    if tool := _text(item, *_SPAN_ATTRIBUTES):
        return CallShape(item, key, tool, None, None)
    named = item["function"] if isinstance(item.get("function"), dict) else item
    tool, kind = _text(named, *_NAME_KEYS), _text(item, *_KIND_KEYS) or ""
    is_tool = _says_call(key) or _says_call(kind) or kind.lower() == "tool" or _text(named, *_TOOL_KEYS)
    holder = next((each for each in (*_ARGUMENT_KEYS, *(_VAGUE_ARGUMENT_KEYS if is_tool else ())) if each in named), "")
    if holder not in ("", "input", "kwargs"):
        tool = tool or _text(named, "function", "action")
    call_id, arguments = _text(item, *_ID_KEYS), named.get(holder) if holder else None
    is_call = (
        # A list is a program's command line, or the arguments that a prompt declares.
        (tool and holder and (is_tool or not isinstance(arguments, list)))
        # A request's `function_call` with only a name chooses a tool, and calls none.
        or (_says_call(key) and (tool or call_id) and (key != "function_call" or len(item) > 1))
        or _says_call(kind)
        or (kind.endswith("_call") and "call_id" in item)
        or ("toolCallId" in item and holder)
    )
    return CallShape(item, key, tool, call_id, arguments) if is_call else None


def _says_call(word: str) -> bool:
    return len(word) <= _LONGEST_WORD and _ends_in_call(word)


@lru_cache(maxsize=1024)
def _ends_in_call(word: str) -> bool:
    return _CALL_WORD.search(word) is not None


def _text(item: dict[str, Any], *keys: str) -> str | None:
    for key in keys:
        if isinstance(value := item.get(key), str) and value:
            return value
    return None
