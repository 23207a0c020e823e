"""CEL's math extension. Its operands are coerced first, so each is a finite number or a list, and never a `uint`."""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from gatekeeper._conditions.failures import REFUSED, TOO_LARGE, failed
from gatekeeper._conditions.functions.overload import Overload
from gatekeeper._conditions.values import INT64

_NUMBERS = ("int", "uint", "double")
_WHOLE = _NUMBERS[:2]


def within_64_bits(number: int | float) -> int | float:
    if type(number) is int and number not in INT64:
        raise failed(TOO_LARGE)
    return number


def _extreme(choose: Callable[[list[Any]], Any], numbers: list[Any]) -> Any:
    if not numbers or list in map(type, numbers):
        raise failed(REFUSED)
    return choose(numbers)


def _rounded(to_whole: Callable[[float], int], number: float) -> float:
    return math.copysign(to_whole(number), number)


def _half_away_from_zero(number: float) -> int:
    fraction, whole = math.modf(abs(number))
    return int(whole) + (fraction >= 0.5)


def _shifted(shift: Callable[[int, int], int], number: int, bits: int) -> int:
    if bits < 0:
        raise failed(REFUSED)
    unsigned = shift(number % 2**64, min(bits, 64)) % 2**64
    return unsigned if unsigned in INT64 else unsigned - 2**64


def _of_extremes(function: str, choose: Callable[..., Any]) -> list[Overload]:
    return [
        *(Overload(function, f"{kind} -> {kind}", operator.pos) for kind in _NUMBERS),
        *(Overload(function, f"list({kind}) -> {kind}", partial(_extreme, choose)) for kind in _NUMBERS),
        *(Overload(function, f"{a} {b} -> {a if a == b else 'dyn'}", choose) for a in _NUMBERS for b in _NUMBERS),
    ]


_ROUNDINGS: dict[str, Callable[[float], int]] = {
    "ceil": math.ceil, "floor": math.floor, "trunc": math.trunc, "round": _half_away_from_zero,
}  # fmt: skip
_TESTS = {"isNaN": math.isnan, "isInf": math.isinf, "isFinite": math.isfinite}
_BITWISE = {"bitAnd": operator.and_, "bitOr": operator.or_, "bitXor": operator.xor}
_SHIFTS = {"bitShiftLeft": operator.lshift, "bitShiftRight": operator.rshift}

OVERLOADS = (
    *_of_extremes("math.greatest", max),
    *_of_extremes("math.least", min),
    *(Overload(f"math.{name}", "double -> double", partial(_rounded, run)) for name, run in _ROUNDINGS.items()),
    *(Overload(f"math.{name}", "double -> bool", run) for name, run in _TESTS.items()),
    *(Overload("math.abs", f"{kind} -> {kind}", lambda n: within_64_bits(abs(n))) for kind in _NUMBERS),
    *(Overload("math.sign", f"{kind} -> {kind}", lambda n: type(n)((n > 0) - (n < 0))) for kind in _NUMBERS),
    *(Overload("math.sqrt", f"{kind} -> double", lambda n: math.nan if n < 0 else math.sqrt(n)) for kind in _NUMBERS),
    *(Overload("math.bitNot", f"{kind} -> {kind}", operator.invert) for kind in _WHOLE),
    *(Overload(f"math.{name}", f"{kind} {kind} -> {kind}", run) for name, run in _BITWISE.items() for kind in _WHOLE),
    *(
        Overload(f"math.{name}", f"{kind} int -> {kind}", partial(_shifted, run))
        for name, run in _SHIFTS.items()
        for kind in _WHOLE
    ),
)
