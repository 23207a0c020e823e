"""Comparing and adding values as a tool will see them, where a number may be written as text."""

import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from math import fmod, isfinite
from typing import Any, Literal, NamedTuple, TypeAlias

from gatekeeper._conditions.failures import failed, unusable
from gatekeeper._model.sameness import FLAGS, same_once_coerced, value_key
from gatekeeper._model.values import PastLimit, open_container, to_number
from tests.conditions.reference.carrying import INT64

Expected: TypeAlias = Literal["text", "number", "flag"] | None
"""What the way an expression is written says that its value is."""
Numbers: TypeAlias = tuple[float, float] | None
"""Threshold and actual."""

_ORDER: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip
_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "%": fmod,
}  # fmt: skip


class ValueComparison(NamedTuple):
    """One comparison of an expression. `left` and `right` are its sides as written."""

    operator: str
    left: str
    right: str
    expected: Expected
    limit_first: bool

    def apply(self, left: Any, right: Any) -> tuple[bool, Numbers]:
        if self.operator == "in":
            return self._contains(right, left), None
        if self.operator in _ORDER:
            left, right = self._orderable(left, right)
            holds = _ORDER[self.operator](left, right)
        else:
            left, right = self.alike(left, right)
            holds = _same(left, right) == (self.operator == "==")
        if _is_number(left) and _is_number(right):
            return holds, (left, right) if self.limit_first else (right, left)
        return holds, None

    def _orderable(self, left: Any, right: Any) -> tuple[Any, Any]:
        if type(left) is type(right) and self.expected != "number":
            numbers = [to_number(side) is not None for side in (left, right)]
            if isinstance(left, str) and (not any(numbers) or (self.expected == "text" and not all(numbers))):
                return left, right
            if left is not None and not isinstance(left, (str, int, float, list, dict)):
                return left, right  # Times, durations or bytes.
        return number_of(left, self.left), number_of(right, self.right)

    def alike(self, left: Any, right: Any) -> tuple[Any, Any]:
        if left is None or right is None:
            return left, right
        return self._as_expected(left, self.left), self._as_expected(right, self.right)

    def _as_expected(self, value: Any, written: str) -> Any:
        if self.expected == "number" or isinstance(value, float):
            value = number_of(value, written)
        if self.expected == "text" and isinstance(value, (int, float)):
            return value_key(value, "key")
        if self.expected == "flag" and (value := FLAGS.get(value_key(value, "key").lower())) is None:
            raise unusable(written, "boolean")
        return value

    def _contains(self, container: Any, item: Any) -> bool:
        container = as_container(container)
        if isinstance(container, dict):
            return value_key(item, "key") in container or (isinstance(item, int) and item in container)
        if not isinstance(container, list):
            raise failed(f"{self.right} is not a list or an object; for text, use contains()")
        if self._needs_no_coercing(item, container):
            return item in container
        return any(_same(*self.alike(item, each)) for each in container)

    def _needs_no_coercing(self, item: Any, items: list[Any]) -> bool:
        """Then Python's own `in` gives the same answer, many times as fast."""
        kinds = {type(item), *map(type, items)}
        if kinds == {str}:
            return self.expected in (None, "text")
        is_finite = kinds == {int} or (kinds <= {int, float} and all(map(isfinite, (item, *items))))
        return is_finite and self.expected in (None, "number")


class Calculation(NamedTuple):
    """One step of arithmetic. The library's own cannot mix whole numbers with others, nor be taught to."""

    operator: str
    left: str
    right: str
    joins: bool
    """Nothing says that a number is wanted, so `+` on two texts joins them."""

    def apply(self, left: Any, right: Any) -> Any:
        if isinstance(left, (datetime, timedelta)):
            return _ARITHMETIC[self.operator](left, right)
        if self.joins and isinstance(left, (str, list)) and type(left) is type(right):
            return operator.add(left, right)
        left, right = number_of(left, self.left), number_of(right, self.right)
        if self.operator in "/%" and right == 0:
            raise failed("it divides by zero")
        if self.operator in "/%" and isinstance(left, int) and isinstance(right, int):
            quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)
            result = quotient if self.operator == "/" else left - quotient * right
        else:
            result = _ARITHMETIC[self.operator](left, right)
        return operand(result, f"{self.left} {self.operator} {self.right}")


def as_container(value: Any) -> Any:
    """JSON text where a list or an object belongs is that list or object, because hosts decode it."""
    try:
        parsed = open_container(value) if isinstance(value, str) else None
    except PastLimit as failure:
        raise failed(f"it would have to look into {failure}") from None
    return value if parsed is None else parsed


def _same(left: Any, right: Any) -> bool:
    if same_once_coerced(left, right):
        return True
    _require_readable(left, right)
    return False


def _require_readable(left: Any, right: Any) -> None:
    """JSON text that stands opposite a list or an object differs from it only if it could be read."""
    if isinstance(left, (list, dict)) or isinstance(right, (list, dict)):
        left, right = as_container(left), as_container(right)
        if isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
            for pair in zip(left, right, strict=True):
                _require_readable(*pair)
        elif isinstance(left, dict) and isinstance(right, dict) and left.keys() == right.keys():
            for key, item in left.items():
                _require_readable(item, right[key])


def number_of(value: Any, written: str) -> int | float:
    number = to_number(value)
    if number is None:
        raise unusable(written)
    return number


def operand(value: Any, written: str) -> Any:
    """A number, or a list of them, that the library can do arithmetic on."""
    if isinstance(value, list):
        return [operand(item, f"an item of {written}") for item in value]
    number = number_of(value, written)
    return number_of(f"{number}.0", written) if isinstance(number, int) and number not in INT64 else number


def total(items: list[Any]) -> Any:
    """Added as decimals, so that 0.1 and 0.2 make 0.3."""
    from decimal import Decimal

    numbers = [number_of(item, "an item of a sum") for item in items]
    if all(isinstance(number, int) for number in numbers):
        return operand(sum(numbers), "a sum")
    return operand(float(sum(Decimal(repr(number)) for number in numbers)), "a sum")


def _is_number(value: Any) -> bool:
    return isinstance(value, (int, float)) and not isinstance(value, bool)
