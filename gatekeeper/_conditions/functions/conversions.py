"""`int()`, `string()` and their like."""

import re
from math import isfinite
from typing import Any

from gatekeeper._conditions.carrying import NotFinite, carry
from gatekeeper._conditions.failures import NOT_CONVERTIBLE, REFUSED, failed, unusable
from gatekeeper._conditions.functions.overload import Overload
from gatekeeper._conditions.metering import Meter
from gatekeeper._conditions.operators import as_container
from gatekeeper._conditions.values import INT64, SECOND, TYPE_NAMES, UINT64, Unsigned

_SPACE = " \t\n\v\f\r"
_DECIMAL = r"(?ai)[+-]?(?:(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d++)?|inf|infinity|nan(?:\(\w*+\))?)"
_HEXADECIMAL = r"(?ai)[+-]?0x(?:[\da-f]++\.?[\da-f]*+|\.[\da-f]++)(?:p[+-]?\d++)?"
_FLAGS = dict.fromkeys(("1", "t", "true", "TRUE", "True"), True)
_FLAGS |= dict.fromkeys(("0", "f", "false", "FALSE", "False"), False)
_MOST_DIGITS = 20


def _same(value: Any) -> Any:
    return value


def _int_of_number(number: int | float) -> int:
    if not -(2**63) < number < 2**63:
        raise failed(REFUSED)
    return int(number)


def _uint_of_number(number: int | float) -> Unsigned:
    if not 0 <= number < 2**64:
        raise failed(REFUSED)
    return Unsigned(number)


def _whole_number(text: str, possible: range) -> int:
    text = text.strip(_SPACE)
    sign = -1 if text.startswith("-") and possible is INT64 else 1
    digits = text[1:] if sign < 0 else text.removeprefix("+")
    if digits.isascii() and digits.isdigit():
        digits = digits.lstrip("0") or "0"
        if len(digits) <= _MOST_DIGITS and sign * int(digits) in possible:
            return sign * int(digits)
    raise failed(NOT_CONVERTIBLE)


def _double_of_text(text: str) -> float:
    text = text.strip(_SPACE)
    if re.fullmatch(_DECIMAL, text):
        return float(text.partition("(")[0])
    if not re.fullmatch(_HEXADECIMAL, text):
        raise failed(NOT_CONVERTIBLE)
    try:
        return float.fromhex(text)
    except OverflowError:
        return float("-inf" if text[0] == "-" else "inf")


def _text_of_double(number: float) -> str:
    """The shortest digits that stand for it, with an exponent from a million up."""
    if not isfinite(number) or number == 0 or 1e-4 <= abs(number) < 1e6:
        return repr(number).removesuffix(".0")
    if "e" in repr(number):
        return repr(number)
    digits = repr(abs(number)).replace(".", "").rstrip("0")
    return f"{number:.{len(digits) - 1}e}"


def text_of_bytes(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise failed(REFUSED) from None


def _flag_of_text(text: str) -> bool:
    if text not in _FLAGS:
        raise failed(NOT_CONVERTIBLE)
    return _FLAGS[text]


def _decoded(meter: Meter, text: str) -> Any:
    meter.charge(size=len(text))
    value = as_container(text)
    meter.keep(value)
    try:
        # It is charged as something built, and not as something read.
        return carry(Meter(), value)
    except NotFinite:
        raise unusable("a value in the decoded text") from None


OVERLOADS = (
    *(Overload(kind, f"{kind} -> {kind}", _same) for kind in ("int", "uint", "double", "string", "bytes", "bool")),
    Overload("dyn", "T -> dyn", _same),
    Overload("type", "T -> type", lambda value: TYPE_NAMES[type(value)]),
    *(Overload("int", f"{kind} -> int", _int_of_number) for kind in ("uint", "double")),
    Overload("int", "string -> int", lambda text: _whole_number(text, INT64)),
    Overload("int", "timestamp -> int", lambda time: time.nanoseconds // SECOND),
    Overload("int", "bool -> int", int),
    Overload("int", "duration -> int", None),
    *(Overload("uint", f"{kind} -> uint", _uint_of_number) for kind in ("int", "double")),
    Overload("uint", "string -> uint", lambda text: Unsigned(_whole_number(text, UINT64))),
    *(Overload("double", f"{kind} -> double", float) for kind in ("int", "uint")),
    Overload("double", "string -> double", _double_of_text),
    *(Overload("string", f"{kind} -> string", str) for kind in ("int", "uint")),
    Overload("string", "double -> string", _text_of_double),
    Overload("string", "bool -> string", lambda flag: "true" if flag else "false"),
    Overload("string", "bytes -> string", text_of_bytes),
    Overload("bytes", "string -> bytes", str.encode),
    Overload("bool", "string -> bool", _flag_of_text),
    Overload("decoded", "string -> dyn", _decoded, is_metered=True),
    *(Overload("decoded", f"{kind} -> dyn", _same) for kind in ("list(dyn)", "map(dyn,dyn)")),
)
