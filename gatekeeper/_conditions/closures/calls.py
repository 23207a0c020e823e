"""Closures that apply a function to the values of others."""

from collections.abc import Callable, Sequence
from typing import Any

from gatekeeper._conditions.evaluation import Closure, Evaluation
from gatekeeper._conditions.failures import WRONG_TYPE, failed
from gatekeeper._conditions.functions.table import overloads_by_classes
from gatekeeper._conditions.values import NOTHING, Maybe
from gatekeeper._gate.patterns import Pattern


def of_two(apply: Callable[[Any, Any], Any], left: Closure, right: Closure) -> Closure:
    def applied(evaluation: Evaluation) -> Any:
        try:
            first = left(evaluation)
        except Exception as failure:
            evaluation.go_on(failure, (right,))
            raise
        return apply(first, right(evaluation))

    return applied


def function_call(function: str, operands: Sequence[Closure]) -> Closure:
    overloads = overloads_by_classes(function, len(operands))

    def call(evaluation: Evaluation) -> Any:
        values = evaluation.each(operands)
        overload = overloads.get(tuple(map(type, values)))
        if overload is None or overload.run is None:
            raise failed(WRONG_TYPE)
        return overload.run(evaluation, *values) if overload.is_metered else overload.run(*values)

    return call


def call_with_constants(function: str, subject: Closure, constants: Sequence[Any]) -> Closure:
    """`function_call` where only the first operand is computed, as in `size(x)` or `x.startsWith("a")`."""
    rest = tuple(map(type, constants))
    by_class = {
        classes[0]: (overload.run, overload.is_metered)
        for classes, overload in overloads_by_classes(function, 1 + len(rest)).items()
        if classes[1:] == rest and overload.run is not None
    }

    def call(evaluation: Evaluation) -> Any:
        value = subject(evaluation)
        if type(value) not in by_class:
            raise failed(WRONG_TYPE)
        run, is_metered = by_class[type(value)]
        return run(evaluation, value, *constants) if is_metered else run(value, *constants)

    return call


def pattern_search(subject: Closure, pattern: Pattern) -> Closure:
    def matches(evaluation: Evaluation) -> bool:
        text = subject(evaluation)
        if type(text) is not str:
            raise failed(WRONG_TYPE)
        return pattern.find(text) is not None

    return matches


def fallback(optional: Closure, otherwise: Closure, *, opens: bool) -> Closure:
    """`orValue` if it `opens` the optional, and else `or`. The alternative is evaluated only if it is needed."""

    def either(evaluation: Evaluation) -> Any:
        first = optional(evaluation)
        if type(first) is Maybe and first is not NOTHING:
            return first.value if opens else first
        if first is not NOTHING:
            failure = failed(WRONG_TYPE)
            evaluation.go_on(failure, (otherwise,))
            raise failure
        second = otherwise(evaluation)
        if not (opens or type(second) is Maybe):
            raise failed(WRONG_TYPE)
        return second

    return either
