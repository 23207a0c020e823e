"""Python values as the JSON that gates judge and recordings hold, and rewrites carried back to the Python values.

An object with attributes and no `__str__` becomes an object of them, private ones included. Bytes are read as UTF-8.
"""

import os
from collections.abc import AsyncIterator, Awaitable, Iterator, KeysView, Mapping, MutableSequence, ValuesView
from contextlib import suppress
from copy import copy
from dataclasses import fields, is_dataclass
from enum import Enum
from numbers import Number
from types import MemberDescriptorType, ModuleType
from typing import Any

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import NOT_RECORDED
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import MAX_DEPTH, parse_arguments

NOT_JSON = "(arguments that have no JSON form)"
# A record wraps a rewritten value in three more levels.
_DEEPEST = MAX_DEPTH - 3
_ONLY_TEXT = frozenset({str})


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


def why_unreadable(returned: object) -> str | None:
    """What keeps a result from having a JSON form."""
    try:
        _plain(returned, 0)
    except _UsedUp:
        return "an iterator cannot be checked, since reading it would use it up; return a list"
    except Exception:
        return "the result has no JSON form, so it cannot be checked"
    return None


def failure_text(failure: BaseException) -> str:
    """The result that stands for a tool's exception: a line for it, for each note, and for each exception it holds."""
    lines, seen, rest = [], set(), [failure]
    while rest:
        if id(each := rest.pop()) not in seen:
            seen.add(id(each))
            message = "(its text cannot be read)"
            with suppress(Exception):
                message = str(each)
            notes = getattr(each, "__notes__", [])
            lines += [f"{type(each).__name__}: {message}", *map(str, notes if isinstance(notes, list) else [notes])]
            children = each.exceptions if isinstance(each, BaseExceptionGroup) else ()
            rest += [held for held in (each.__context__, each.__cause__, *reversed(children)) if held is not None]
    return "\n".join(lines)


def attributes_of(value: Any) -> dict[str, Any]:
    """What an object holds, in its `__dict__` and in its slots."""
    found = dict(getattr(value, "__dict__", {}))
    for kind in type(value).__mro__:
        for name, slot in vars(kind).items() if "__slots__" in vars(kind) else ():
            if isinstance(slot, MemberDescriptorType) and hasattr(value, name):
                found[name] = getattr(value, name)
    return found


class _UsedUp(ValueError):
    """Reading the value would use it up."""


def _plain(value: Any, depth: int) -> Any:
    if value is None or type(value) in (str, bool, int, float):
        return value
    if depth >= _DEEPEST:
        raise ValueError("it is nested too deep, or holds itself")
    if type(value) is list:
        return [item if type(item) is str else _plain(item, depth + 1) for item in value]
    if type(value) is dict and _ONLY_TEXT.issuperset(map(type, value)):
        return {key: item if type(item) is str else _plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, Enum):
        return _plain(value.value, depth + 1)
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, (bytes, bytearray, memoryview)):
        return bytes(value).decode(errors="replace")
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, (Iterator, AsyncIterator, Awaitable)):
        raise _UsedUp
    if isinstance(value, BaseException):
        return failure_text(value)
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
        members = {field.name: getattr(value, field.name) for field in fields(value)}
    elif hasattr(type(value), "model_fields"):
        # Unlike model_dump, this shows a pydantic model's excluded fields too, as the tool sees them.
        members = dict(iter(value))
    else:
        return None if _has_own_form(value) else attributes_of(value) or None
    # A policy may name a field as the code does or as the tool's schema does, and neither may miss it.
    for alias, name in _aliases(value).items():
        if name in members and members.setdefault(alias, members[name]) is not members[name]:
            raise ValueError("one key would hide another")
    return members


def _has_own_form(value: Any) -> bool:
    kinds = (Number, Enum, ModuleType, type, os.PathLike, set, frozenset, MutableSequence, tuple, ValuesView, KeysView)
    if isinstance(value, kinds) or hasattr(value, "tolist") or hasattr(value, "isoformat"):
        return True
    return any("__str__" in vars(kind) for kind in type(value).__mro__[:-1])


def _aliases(value: Any) -> dict[str, str]:
    """A pydantic model's other names for its fields."""
    kind = type(value)
    found: dict[str, str] = {}
    for name, field in (getattr(kind, "__pydantic_fields__", None) or getattr(kind, "model_fields", {})).items():
        incoming = getattr(field.validation_alias, "choices", [field.validation_alias])
        others = (field.alias, field.serialization_alias, *incoming)
        found |= {alias: name for alias in others if isinstance(alias, str) and alias != name}
    return found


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
        if isinstance(original, Mapping):
            return merged
        fits = merged.keys() == members.keys()
        _fold_aliases(merged, members, _aliases(original))
        if not fits:
            return merged
        changed = copy(original)
        for name, item in merged.items():
            object.__setattr__(changed, name, item)
        return changed
    if isinstance(before, list) and isinstance(after, list) and isinstance(original, (list, tuple)):
        items = list(map(carried_back, original, before, after)) if len(before) == len(after) else after
        return tuple(items) if isinstance(original, tuple) else items
    return _in_type_of(original, after)


def _fold_aliases(merged: dict[Any, Any], members: Mapping[Any, Any], aliases: dict[str, str]) -> None:
    """Leave each field under its own name alone, as changed or removed under any of its names."""
    for alias, name in aliases.items():
        if alias not in merged:
            merged.pop(name, None)
        elif (item := merged.pop(alias)) is not members[alias] and name in merged:
            if merged[name] is not members[name] and merged[name] != item:
                raise GatekeeperError("a field was rewritten in two ways, under its name and under its alias")
            merged[name] = item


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
