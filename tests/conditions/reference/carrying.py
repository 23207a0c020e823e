"""Captured values in the form that the CEL library carries intact."""

from collections.abc import Mapping
from datetime import date
from numbers import Number
from typing import Any

from gatekeeper._conditions.failures import failed
from gatekeeper._model.sameness import carried_text, value_key
from gatekeeper._model.values import to_number

INT64 = range(-(2**63), 2**63)
SAME_KEYS = "two keys of an object cannot be told apart, as when they differ only in half of a surrogate pair"


class NotFinite(Exception):
    """NaN is neither above nor below any limit, so it must never reach a comparison."""


def carry(value: Any) -> Any:
    if isinstance(value, str):
        return carried_text(value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int):
        # As text it keeps every digit, and is still compared as the number that it is.
        return int(value) if int(value) in INT64 else str(int(value))
    if isinstance(value, Mapping):
        members = {value_key(key, "key"): carry(item) for key, item in value.items()}
        if len(members) < len(value):
            raise failed(SAME_KEYS)
        return members
    if isinstance(value, (list, tuple, set, frozenset)):
        return [carry(item) for item in value]
    if isinstance(value, Number):
        if (number := to_number(value)) is None:
            raise NotFinite
        return number
    # A live caller's own object, such as a Path.
    return carried_text(value.isoformat() if isinstance(value, date) else str(value))
