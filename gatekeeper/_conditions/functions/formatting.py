"""`"%s of %d".format([name, count])`."""

import re
from math import isfinite, isnan
from typing import Any

from gatekeeper._conditions.failures import NOT_CONVERTIBLE, REFUSED, failed
from gatekeeper._conditions.functions.conversions import text_of_bytes
from gatekeeper._conditions.functions.overload import Overload
from gatekeeper._conditions.functions.times import text_of_duration, text_of_timestamp
from gatekeeper._conditions.metering import Meter
from gatekeeper._conditions.values import Duration, Maybe, Timestamp, TypeValue, Unsigned, keys_of

_CLAUSE = r"(?s)%(?:%|(?:\.([0-9]*+))?(.?))"
_DIGITS_OF_A_DOUBLE = 320
_MOST_DECIMALS = 1000
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def _format(meter: Meter, template: str, values: list[Any]) -> str:
    meter.charge(size=template.count("%") * _DIGITS_OF_A_DOUBLE)
    left = values[::-1]

    def filled(clause: re.Match[str]) -> str:
        if clause[0] == "%%":
            return "%"
        if not left or clause[0] == "%":
            raise failed(REFUSED)
        text = _formatted(left.pop(), clause[2], _decimals(clause[1]) if clause[2] else 0)
        meter.keep(text)
        return text

    return re.sub(_CLAUSE, filled, template)


def _decimals(digits: str | None) -> int:
    if digits == "":
        raise failed(NOT_CONVERTIBLE)
    decimals = 6 if digits is None else int(digits.lstrip("0")[:5] or "0")
    if decimals > _MOST_DECIMALS:
        raise failed(REFUSED)
    return decimals


def _formatted(value: Any, verb: str, decimals: int) -> str:
    kind = type(value)
    if verb == "s":
        return _as_text(value)
    if verb in ("d", "f", "e") and kind is float:
        return _double(value, "f" if verb == "d" else f".{decimals}{verb}")
    if verb in ("f", "e") and kind is str and value in _NOT_FINITE:
        return str(value)
    if verb in ("f", "e") and kind in (int, Unsigned):
        return _double(float(value), f".{decimals}{verb}")
    if (verb in ("d", "b", "o", "x", "X") and kind in (int, Unsigned)) or (verb == "b" and kind is bool):
        return format(int(value), verb)
    if verb in ("x", "X") and kind in (str, bytes):
        digits: str = (value.encode() if kind is str else value).hex()
        return digits.upper() if verb == "X" else digits
    raise failed(REFUSED)


def _double(number: float, style: str) -> str:
    return format(number, style) if isfinite(number) else _NOT_FINITE[0 if isnan(number) else 1 if number > 0 else 2]


def _as_text(value: Any) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return "true" if value else "false"
        case float():
            return _double(value, "g")
        case bytes():
            return text_of_bytes(value)
        case list():
            return f"[{', '.join(map(_as_text, value))}]"
        case dict():
            entries = dict(zip(map(_as_text, keys_of(value)), map(_as_text, value.values()), strict=True))
            return "{" + ", ".join(f"{key}: {entries[key]}" for key in sorted(entries)) + "}"
        case Timestamp():
            return re.sub(r"(\.\d*?)0+Z", r"\1Z", text_of_timestamp(value))
        case Duration():
            return text_of_duration(value)
        case TypeValue():
            return str(value.value)
        case Maybe():
            raise failed(NOT_CONVERTIBLE)
    return str(value)


OVERLOADS = (Overload(".format", "string list(dyn) -> string", _format, is_metered=True),)
