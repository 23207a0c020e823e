"""Python values as the JSON that gates judge and recordings hold, and rewrites carried back to the Python values."""

import os
from collections.abc import AsyncIterator, Awaitable, Iterator, KeysView, Mapping, MutableSequence, ValuesView
from contextlib import suppress
from copy import copy
from dataclasses import fields, is_dataclass
from enum import Enum
from numbers import Number
from typing import Any

from gatekeeper._model.events import NOT_RECORDED
from gatekeeper._model.values import MAX_DEPTH, parse_arguments, same_value

NOT_JSON = "(arguments that have no JSON form)"
# A record wraps a rewritten value in three more levels.
_DEEPEST = MAX_DEPTH - 3


def plain_arguments(sent: object) -> dict[str, Any] | str | None:
    """A private JSON copy of a call's arguments. Those that have none are broken, so a gate that needs them blocks."""
    try:
        return parse_arguments(_plain(parse_arguments(sent), 0))
    except Exception:
        return NOT_JSON


def plain_result(returned: object) -> Any:
    """A private JSON copy of a result. One that has none is not recorded, so a gate that needs it withholds it."""
    try:
        return returned if returned is NOT_RECORDED else _plain(returned, 0)
    except Exception:
        return NOT_RECORDED


def _plain(value: Any, depth: int) -> Any:
    if value is None or type(value) in (str, bool, int, float):
        return value
    if depth >= _DEEPEST:
        raise ValueError("it is nested too deep, or holds itself")
    if isinstance(value, Enum):
        return _plain(value.value, depth + 1)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value).decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, (Iterator, AsyncIterator, Awaitable)):
        raise ValueError("reading it would use it up")
    if (members := _members(value)) is not None:
        plain = {str(_plain(key, depth + 1)): _plain(item, depth + 1) for key, item in members.items()}
        if len(plain) != len(members):
            raise ValueError("one key would hide another")
        return plain
    if hasattr(value, "tolist"):
        return _plain(value.tolist(), depth + 1)
    if isinstance(value, (set, frozenset)):
        return sorted((_plain(item, depth + 1) for item in value), key=repr)
    if isinstance(value, (MutableSequence, tuple, ValuesView, KeysView)):
        return [_plain(item, depth + 1) for item in value]
    return _scalar(value)


def _members(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if hasattr(type(value), "model_fields"):
        # Unlike model_dump, this shows a pydantic model's excluded fields too, as the tool sees them.
        return dict(iter(value))
    return None


def _scalar(value: Any) -> Any:
    if isinstance(value, Number):
        number: Any = value
        with suppress(TypeError, ValueError, ArithmeticError):
            approximate = float(number)
            return int(number) if approximate.is_integer() and number == int(number) else approximate
    return value.isoformat() if hasattr(value, "isoformat") else str(value)


def carried_back(original: Any, before: Any, after: Any) -> Any:
    """`original`, whose JSON was `before`, changed to match `after`. What did not change stays the very same object."""
    if same_value(before, after):
        return original
    if isinstance(before, dict) and isinstance(after, dict) and (members := _members(original)) is not None:
        own = dict(zip(before, members.items(), strict=True))
        merged = dict(
            (own[key][0], carried_back(own[key][1], before[key], item)) if key in own else (key, item)
            for key, item in after.items()
        )
        if isinstance(original, Mapping) or merged.keys() != members.keys():
            return merged
        changed = copy(original)
        for name, item in merged.items():
            object.__setattr__(changed, name, item)
        return changed
    if isinstance(before, list) and isinstance(after, list) and isinstance(original, (list, tuple)):
        items = list(map(carried_back, original, before, after)) if len(before) == len(after) else after
        return tuple(items) if isinstance(original, tuple) else items
    return _in_type_of(original, after)


def _in_type_of(original: Any, value: Any) -> Any:
    kind: Any = type(original)
    with suppress(TypeError, ValueError, ArithmeticError):
        if isinstance(original, (bytes, bytearray)) and isinstance(value, str):
            return kind(value.encode())
        if isinstance(original, (Enum, os.PathLike)):
            return kind(value)
        if isinstance(original, Number) and kind not in (bool, int, float) and type(value) in (int, float):
            return kind(str(value))
    return value
