"""The functions of CEL's optional extension."""

from typing import Any

from gatekeeper._conditions.failures import REFUSED, failed
from gatekeeper._conditions.functions.overload import Overload
from gatekeeper._conditions.values import NOTHING, Duration, Maybe, Timestamp


def _value(optional: Maybe) -> Any:
    if optional is NOTHING:
        raise failed(REFUSED)
    return optional.value


def _unless_zero(value: Any) -> Maybe:
    return Maybe(value) if (value.nanoseconds if isinstance(value, (Timestamp, Duration)) else value) else NOTHING


OVERLOADS = (
    Overload("optional.of", "T -> optional_type(T)", Maybe),
    Overload("optional.ofNonZeroValue", "T -> optional_type(T)", _unless_zero),
    Overload("optional.none", "-> optional_type(T)", lambda: NOTHING),
    Overload(".hasValue", "optional_type(T) -> bool", lambda optional: optional is not NOTHING),
    Overload(".value", "optional_type(T) -> T", _value),
    Overload(".or", "optional_type(T) optional_type(T) -> optional_type(T)", None),
    Overload(".orValue", "optional_type(T) T -> T", None),
    Overload(".first", "list(T) -> optional_type(T)", lambda items: Maybe(items[0]) if items else NOTHING),
    Overload(".last", "list(T) -> optional_type(T)", lambda items: Maybe(items[-1]) if items else NOTHING),
)
