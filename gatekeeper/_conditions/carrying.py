"""Turning captured values, and a live caller's own objects, into values of CEL."""

import re
from collections.abc import Mapping
from datetime import date
from math import isfinite
from numbers import Number
from typing import Any

from gatekeeper._conditions.failures import failed
from gatekeeper._conditions.metering import CHARACTERS_A_STEP, MOST_VALUES, Meter
from gatekeeper._conditions.values import INT64
from gatekeeper._model.sameness import value_key
from gatekeeper._model.values import MAX_DEPTH, TOO_DEEP, to_number

SAME_KEYS = "two keys of an object cannot be told apart, as when they differ only in half of a surrogate pair"

_FEW_VALUES = 10_000


class NotFinite(Exception):
    """NaN is neither above nor below any limit, so it must never reach a comparison."""


def is_ready(value: Any) -> bool:
    """Whether it is a single value that needs no converting, and is too small to be worth charging for."""
    kind = type(value)
    if kind is str:
        return len(value) < CHARACTERS_A_STEP and bool(value.isascii())
    if kind is int:
        return bool(-(2**63) <= value < 2**63)
    return isfinite(value) if kind is float else kind is bool or value is None


def carry(meter: Meter, value: Any) -> Any:
    """Charges for each value in it. What needs no converting is not copied, so the result must never be changed."""
    meter.spend(0)
    if values := _count_if_ready(value):
        meter.spend(values)
        return value
    converted = _converted(meter, value, 0)
    meter.spend(0)
    return converted


def key_text(key: Any) -> str:
    """The keys of what is read are text, in which 7 and "7" are the same."""
    return _whole_characters(key) if isinstance(key, str) else value_key(key, "key")


def _count_if_ready(value: Any) -> int:
    """The values in a small list or object of plain JSON, or 0 for anything else."""
    if type(value) is not dict and type(value) is not list:
        return 0
    values, holders = 1, [value]
    for holder in holders:
        values += len(holder)
        if values > _FEW_VALUES or len(holders) > MAX_DEPTH:
            return 0
        items: Any = holder
        if type(holder) is dict:
            items = holder.values()
            for key in holder:
                if type(key) is not str or not key.isascii():
                    return 0
        for item in items:
            kind = type(item)
            if kind is str:
                if len(item) >= CHARACTERS_A_STEP or not item.isascii():
                    return 0
            elif kind is dict or kind is list:
                holders.append(item)
            elif not is_ready(item):
                return 0
    return values


def _converted(meter: Meter, value: Any, depth: int) -> Any:
    meter.values_read += 1
    if isinstance(value, str):
        meter.values_read += len(value) // CHARACTERS_A_STEP
        return _whole_characters(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        # As text it keeps every digit, and is still compared as the number that it is.
        return int(value) if int(value) in INT64 else str(int(value))
    if isinstance(value, (list, tuple, set, frozenset, Mapping)):
        return _converted_holder(meter, value, depth + 1)
    if isinstance(value, Number):
        if (number := to_number(value)) is None:
            raise NotFinite
        return number
    # A live caller's own object, such as a Path.
    return _whole_characters(value.isoformat() if isinstance(value, date) else str(value))


def _converted_holder(meter: Meter, holder: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise failed(f"a value that it reads is {TOO_DEEP}")
    if meter.values_read + len(holder) > MOST_VALUES:
        meter.spend(len(holder))
    is_object, items = isinstance(holder, Mapping), []
    # Not a comprehension, which would be one more of Python's frames for each level.
    for item in holder.values() if is_object else holder:
        items.append(_converted(meter, item, depth))
    if not is_object:
        return items
    members = dict(zip(map(key_text, holder), items, strict=True))
    if len(members) < len(items):
        raise failed(SAME_KEYS)
    return members


def _whole_characters(text: str) -> str:
    text = str.__str__(text)
    return text if text.isascii() else re.sub("[\ud800-\udfff]", "\ufffd", text)
