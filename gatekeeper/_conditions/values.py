"""Captured values in the form that the CEL library carries intact."""

import json
import re
from collections.abc import Mapping
from datetime import date
from math import isfinite
from numbers import Number
from typing import Any

from gatekeeper._model.values import to_number

NUL_STAND_IN = "\ufdd0"
"""The library cuts text at the first NUL, so this noncharacter takes its place."""
INT64 = range(-(2**63), 2**63)

_SURROGATE = re.compile("[\ud800-\udfff]")
_CHARACTERS_A_STEP = 200


class NotFinite(Exception):
    """NaN is neither above nor below any limit, so it must never reach a comparison."""


class Carrier:
    """Converts values, and counts the work that handing them over takes."""

    def __init__(self) -> None:
        self.steps = 0

    def carry(self, value: Any) -> Any:
        self.steps += 1
        if isinstance(value, str):
            self.steps += len(value) // _CHARACTERS_A_STEP
            return carried_text(value)
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, int):
            # As text it keeps every digit, and is still compared as the number that it is.
            return int(value) if int(value) in INT64 else str(int(value))
        if isinstance(value, Mapping):
            return {key_text(key): self.carry(item) for key, item in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return [self.carry(item) for item in value]
        if isinstance(value, Number):
            if (number := to_number(value)) is None:
                raise NotFinite
            return number
        # A live caller's own object, such as a Path.
        return carried_text(value.isoformat() if isinstance(value, date) else str(value))


def carried_text(text: str) -> str:
    text = str.__str__(text).replace("\0", NUL_STAND_IN)
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def key_text(key: Any) -> str:
    """A value as a key. 7, 7.0 and "7" are one key, as they are to most tools."""
    if isinstance(key, str):
        return carried_text(key)
    if isinstance(key, (list, tuple)):
        return json.dumps([key_text(part) for part in key])
    if isinstance(key, float) and isfinite(key) and key.is_integer():
        return str(int(key))
    return json.dumps(key, sort_keys=True, default=str)
