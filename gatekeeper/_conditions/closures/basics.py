"""Closures for literals, `&&`, `||`, `!` and `? :`, and those that stand around another."""

from collections.abc import Callable, Sequence
from typing import Any

from gatekeeper._conditions.evaluation import Closure, Evaluation
from gatekeeper._conditions.failures import NOT_CONVERTIBLE, REFUSED, WRONG_TYPE, PartAbandoned, failed
from gatekeeper._conditions.metering import Meter
from gatekeeper._conditions.values import NOTHING, Maybe, Unsigned, as_key, bare

KEY_CLASSES = (str, int, bool, Unsigned)


def constant(value: Any) -> Closure:
    return lambda evaluation: value


def failing(cause: str) -> Closure:
    def fail(evaluation: Evaluation) -> Any:
        raise failed(cause)

    return fail


def made_bare(closure: Closure, written: str) -> Closure:
    return lambda evaluation: bare(closure(evaluation), written)


def metered(closure: Closure, charge: Callable[[Meter, Any], None]) -> Closure:
    def charged(evaluation: Evaluation) -> Any:
        value = closure(evaluation)
        charge(evaluation, value)
        return value

    return charged


def junction(parts: Sequence[Closure], decisive: bool) -> Closure:
    """One part that is `decisive` settles it, even if others have no value."""
    indecisive = not decisive

    def joined(evaluation: Evaluation) -> Any:
        first_failure = None
        for part in parts:
            try:
                value = part(evaluation)
                if value is decisive:
                    return decisive
                if value is not indecisive:
                    raise failed(WRONG_TYPE)
            except Exception as failure:
                evaluation.note(failure)
                first_failure = first_failure or failure
        if first_failure is not None:
            raise first_failure
        return indecisive

    return joined


def negation(operand: Closure) -> Closure:
    def negated(evaluation: Evaluation) -> bool:
        value = operand(evaluation)
        if type(value) is not bool:
            raise failed(WRONG_TYPE)
        return not value

    return negated


def choice(test: Closure, chosen: Closure, otherwise: Closure) -> Closure:
    def choose(evaluation: Evaluation) -> Any:
        holds = test(evaluation)
        if type(holds) is not bool:
            raise failed(WRONG_TYPE)
        return chosen(evaluation) if holds else otherwise(evaluation)

    return choose


def list_of(items: Sequence[Closure], optional: Sequence[bool]) -> Closure:
    if not any(optional):
        return lambda evaluation: evaluation.each(items)

    def build(evaluation: Evaluation) -> list[Any]:
        values = zip(evaluation.each(items), optional, strict=True)
        return [_opened(value) if opens else value for value, opens in values if not (opens and value is NOTHING)]

    return build


def map_of(keys_and_values: Sequence[Closure], optional: Sequence[bool]) -> Closure:
    def build(evaluation: Evaluation) -> dict[Any, Any]:
        parts, entries = evaluation.each(keys_and_values), {}
        for key, value, opens in zip(parts[::2], parts[1::2], optional, strict=True):
            if type(key) not in KEY_CLASSES:
                raise failed(REFUSED)
            if not (opens and value is NOTHING):
                if as_key(key) in entries:
                    raise PartAbandoned(failed(REFUSED).answer)
                entries[as_key(key)] = _opened(value) if opens else value
        return entries

    return build


def _opened(optional: Any) -> Any:
    if type(optional) is not Maybe:
        raise failed(NOT_CONVERTIBLE)
    return optional.value
