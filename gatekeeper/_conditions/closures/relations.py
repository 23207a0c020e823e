"""Closures for comparisons and arithmetic. Values that need no coercing are taken on a short way."""

import operator
from collections.abc import Callable
from math import isfinite
from typing import Any

from gatekeeper._conditions.closures.basics import KEY_CLASSES
from gatekeeper._conditions.closures.calls import of_two
from gatekeeper._conditions.evaluation import JSON_CHARACTERS_A_STEP, Closure, Evaluation
from gatekeeper._conditions.failures import WRONG_TYPE, failed
from gatekeeper._conditions.functions.lists import SORTABLE
from gatekeeper._conditions.functions.mathematics import within_64_bits
from gatekeeper._conditions.operators import ORDER, Calculation, ValueComparison, operand
from gatekeeper._conditions.values import INT64, Unsigned, as_key, bare, equal

_TESTS: dict[str, Callable[[Any, Any], bool]] = {**ORDER, "==": operator.eq, "!=": operator.ne}
_EXACT = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_NUMBERS = (int, Unsigned, float)


def comparison(rule: ValueComparison, left: Closure, right: Closure) -> Closure:
    test, limit_first = _TESTS.get(rule.operator), rule.limit_first
    of_numbers = test if rule.expected in (None, "number") else None
    of_texts = test if rule.operator in ("==", "!=") and rule.expected in (None, "text") else None

    def compare(evaluation: Evaluation) -> bool:
        try:
            first = left(evaluation)
        except Exception as failure:
            evaluation.go_on(failure, (right,))
            raise
        second = right(evaluation)
        if of_texts is not None and type(first) is str and type(second) is str:
            evaluation.numbers = None
            return of_texts(first, second)
        if of_numbers is not None and type(first) is int and type(second) is int:
            evaluation.numbers = (first, second) if limit_first else (second, first)
            return of_numbers(first, second)
        return _coercing(rule, evaluation, first, second)

    return compare


def comparison_with_constant(rule: ValueComparison, left: Closure, limit: Any, *, in_loop: bool) -> Closure | None:
    """None if there is no shorter way than `comparison`."""
    if rule.operator == "in":
        return _among_constants(rule, left, limit, in_loop) if type(limit) is list else None
    if type(limit) in (int, float) and isfinite(limit) and rule.expected == "number" and not rule.limit_first:
        return _with_number(rule, left, limit)
    kind = {"text": str, "flag": bool}.get(rule.expected or "")
    return _with_same_kind(rule, left, limit) if type(limit) is kind and rule.operator in ("==", "!=") else None


def _with_number(rule: ValueComparison, left: Closure, limit: int | float) -> Closure:
    test = _TESTS[rule.operator]

    def compare(evaluation: Evaluation) -> bool:
        value = left(evaluation)
        if type(value) is int or (type(value) is float and isfinite(value)):
            evaluation.numbers = limit, value
            return test(value, limit)
        return _coercing(rule, evaluation, value, limit)

    return compare


def _with_same_kind(rule: ValueComparison, left: Closure, other: object) -> Closure:
    test, kind = _TESTS[rule.operator], type(other)

    def compare(evaluation: Evaluation) -> bool:
        value = left(evaluation)
        if type(value) is kind:
            evaluation.numbers = None
            return test(value, other)
        return _coercing(rule, evaluation, value, other)

    return compare


def _among_constants(rule: ValueComparison, left: Closure, items: list[Any], in_loop: bool) -> Closure | None:
    kind = int if rule.expected == "number" else str
    if rule.expected == "flag" or set(map(type, items)) != {kind}:
        return None
    members = frozenset(items)

    def compare(evaluation: Evaluation) -> bool:
        value = left(evaluation)
        if type(value) is kind:
            evaluation.numbers = None
            return value in members
        if in_loop:
            return _coercing(rule, evaluation, value, items)
        holds, evaluation.numbers = rule.apply(bare(value, rule.left), items)
        return holds

    return compare


def _coercing(rule: ValueComparison, evaluation: Evaluation, left: Any, right: Any) -> bool:
    if rule.operator == "in" and type(right) is str:
        right = evaluation.opened(right)
    for side, other in ((left, right), (right, left)):
        if type(side) is list or type(side) is dict:
            # Text that is compared with a list or an object is read as JSON.
            is_parsed = type(other) is str and rule.operator != "in"
            evaluation.spend(len(side) + (len(other) // JSON_CHARACTERS_A_STEP if is_parsed else 0))
    holds, evaluation.numbers = rule.apply(bare(left, rule.left), bare(right, rule.right))
    return holds


def plain_comparison(relation: str, left: Closure, right: Closure) -> Closure:
    def compare(first: Any, second: Any) -> bool:
        if relation in ("==", "!="):
            return equal(first, second) == (relation == "==")
        if relation == "in" and type(second) is list:
            return any(equal(first, each) for each in second)
        if relation == "in" and type(second) is dict and type(first) in (*KEY_CLASSES, float):
            return as_key(first) in second
        are_alike = type(first) is type(second) and type(first) in SORTABLE.values()
        if relation == "in" or not (are_alike or (type(first) in _NUMBERS and type(second) in _NUMBERS)):
            raise failed(WRONG_TYPE)
        return ORDER[relation](first, second)

    return of_two(compare, left, right)


def calculation(rule: Calculation, left: Closure, right: Closure) -> Closure:
    exact = _EXACT.get(rule.operator)

    def calculate(first: Any, second: Any) -> Any:
        if exact and type(first) is int and type(second) is int and (result := exact(first, second)) in INT64:
            return result
        return rule.apply(bare(first, rule.left), bare(second, rule.right))

    return of_two(calculate, left, right)


def concatenation(left: Closure, right: Closure) -> Closure:
    def join(first: Any, second: Any) -> Any:
        if type(first) is not type(second) or type(first) not in (str, bytes, list):
            raise failed(WRONG_TYPE)
        return first + second

    return of_two(join, left, right)


def as_number(closure: Closure, written: str) -> Closure:
    return lambda evaluation: operand(bare(closure(evaluation), written), written)


def negative(number: Closure) -> Closure:
    def negated(evaluation: Evaluation) -> int | float:
        value = number(evaluation)
        if type(value) is list:
            raise failed(WRONG_TYPE)
        return within_64_bits(-value)

    return negated
