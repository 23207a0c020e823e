"""Telling what is shaped like a tool call, in any dialect and with no knowledge of the format around it."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple

_TOOL_KEYS = ("tool", "tool_name", "toolName", "ToolName", "function_name", "functionName", "FunctionName")
_NAME_KEYS = (*_TOOL_KEYS, "name", "Name")
_ARGUMENT_KEYS = ("arguments", "Arguments", "args", "input", "tool_input", "toolInput", "tool_args", "toolArgs",
                  "tool_arguments", "tool_kwargs", "function_args", "function_arguments", "FunctionArguments",
                  "action_input", "kwargs")  # fmt: skip
# Beside a bare `name`, these belong to a tool's definition, or to any step of a trace.
_VAGUE_ARGUMENT_KEYS = ("parameters", "params", "inputs")
_ID_KEYS = ("call_id", "CallId", "callId", "toolCallId", "toolUseId", "tool_call_id", "tool_id",
            "approval_request_id", "id")  # fmt: skip
_KIND_KEYS = ("type", "run_type", "kind")
_SPAN_ATTRIBUTES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name")
_ANY_ARGUMENT_KEYS = (*_ARGUMENT_KEYS, *_VAGUE_ARGUMENT_KEYS)
# A call has one of these keys, unless it stands under a key that says what it is.
_TELLING_KEYS = frozenset((*_ANY_ARGUMENT_KEYS, *_SPAN_ATTRIBUTES, *_KIND_KEYS, "function", "key", "rawInput",
                           "recipient"))  # fmt: skip
_KEYS_UNDER_A_CALL = _TELLING_KEYS | {*_NAME_KEYS, "action", "toolCallId"}
# Python's log records and Chrome's trace events have a `name` and `args` too.
_OTHER_RECORDS = frozenset(("levelname", "ph"))
_CONTAINERS = (dict, list)
_CALL_WORD = r"(?i)(?:tool[_-]?(?:call|use|invocation)|function[_-]?call)s?\Z"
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
    found: list[CallShape] = []
    if isinstance(value, (dict, list)):
        _search("", (value,), skipped, found)
    return iter(found)


def _search(key: str, items: Iterable[Any], skipped: Collection[int], found: list[CallShape]) -> None:
    """Every object of every record passes through here, so most are ruled out by their keys alone."""
    under_call = _says_call(key)
    telling = _KEYS_UNDER_A_CALL if under_call else _TELLING_KEYS
    for item in items:
        if type(item) is dict:
            if id(item) in skipped:
                continue
            shape = None if telling.isdisjoint(item) else _shape(key, item, under_call)
            if shape:
                found.append(shape)
            for name in item:
                inner = item[name]
                if type(inner) is str or type(inner) not in _CONTAINERS or id(inner) in skipped:
                    continue
                if not shape or (inner is not shape.arguments and name != "function"):
                    _search(name, inner if type(inner) is list else (inner,), skipped, found)
        elif type(item) is list and id(item) not in skipped:
            _search(key, item, skipped, found)


def _shape(key: str, item: dict[str, Any], under_call: bool) -> CallShape | None:
    if item.get("key") in _SPAN_ATTRIBUTES and "value" in item:
        value = item["value"]
        return CallShape(
            item, key, _text(value if isinstance(value, dict) else item, ("stringValue", "value")), None, None
        )
    if tool := _text(item, _SPAN_ATTRIBUTES):
        return CallShape(item, key, tool, None, None)
    if (recipient := _text(item, ("recipient",)) or "").startswith("functions."):  # OpenAI's Harmony.
        return CallShape(item, key, recipient.removeprefix("functions."), None, None)
    named = item["function"] if isinstance(item.get("function"), dict) else item
    tool, kind = _text(named, _NAME_KEYS), _text(item, _KIND_KEYS) or ""
    is_marked = key == "calls" or (isinstance(item.get("function"), str) and "parameters" in item)
    is_tool = under_call or is_marked or _says_call(kind) or kind.lower() == "tool" or _text(named, _TOOL_KEYS)
    holder = next(filter(named.__contains__, _ANY_ARGUMENT_KEYS if is_tool else _ARGUMENT_KEYS), "")
    if holder not in ("", "input", "kwargs"):
        tool = tool or _text(named, ("function", "action"))
    call_id, arguments = _text(item, _ID_KEYS), named.get(holder) if holder else None
    is_call = (
        # A list is a program's command line, or the arguments that a prompt declares.
        (tool and holder and (is_tool or (not isinstance(arguments, list) and _OTHER_RECORDS.isdisjoint(item))))
        # A request's `function_call` with only a name chooses a tool, and calls none.
        or (under_call and (tool or call_id) and (key != "function_call" or len(item) > 1))
        or _says_call(kind)
        or (kind.endswith("_call") and "call_id" in item)
        or ("toolCallId" in item and (holder or "rawInput" in item))
    )
    return CallShape(item, key, tool, call_id, arguments) if is_call else None


def _says_call(word: str) -> bool:
    return len(word) <= _LONGEST_WORD and _ends_in_call(word)


@lru_cache(maxsize=1024)
def _ends_in_call(word: str) -> bool:
    return re.search(_CALL_WORD, word) is not None


def _text(item: dict[str, Any], keys: tuple[str, ...]) -> str | None:
    for key in keys:
        if key in item and isinstance(value := item[key], str) and value:
            return value
    return None
