"""Captured values in the form that the CEL library carries intact."""

from collections.abc import Mapping
from datetime import date
from numbers import Number
from typing import Any

from gatekeeper._model.sameness import carried_text, value_key
from gatekeeper._model.values import to_number

INT64 = range(-(2**63), 2**63)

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
            return {value_key(key, "key"): self.carry(item) for key, item in value.items()}
        if isinstance(value, (list, tuple, set, frozenset)):
            return [self.carry(item) for item in value]
        if isinstance(value, Number):
            if (number := to_number(value)) is None:
                raise NotFinite
            return number
        # A live caller's own object, such as a Path.
        return carried_text(value.isoformat() if isinstance(value, date) else str(value))
