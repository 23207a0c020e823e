"""Closures for what gives a name to a value: loops, `cel.bind` and `optMap`. A name's `slot` is its key in `locals`."""

from typing import Any

from gatekeeper._conditions.evaluation import Closure, Evaluation
from gatekeeper._conditions.failures import WRONG_TYPE, failed
from gatekeeper._conditions.functions.lists import sorted_by
from gatekeeper._conditions.metering import MOST_LOOP_STEPS, loops_too_long
from gatekeeper._conditions.values import NOTHING, Maybe, keys_of

_NOT_YET: Any = object()


def item(slot: int) -> Closure:
    return lambda evaluation: evaluation.locals[slot]


def quantifier(holder: Closure, slot: int, test: Closure, *, decisive: bool) -> Closure:
    """`exists` where true is `decisive`, and `all` where false is. Such an item outweighs any that have no value."""
    indecisive = not decisive

    def quantify(evaluation: Evaluation) -> Any:
        names, first_failure = evaluation.locals, None
        for names[slot] in _items(holder(evaluation)):
            evaluation.loop_steps += 1
            if evaluation.loop_steps >= MOST_LOOP_STEPS:
                raise loops_too_long()
            try:
                value = test(evaluation)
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

    return quantify


def collection(holder: Closure, slot: int, test: Closure | None, transform: Closure | None) -> Closure:
    """`filter`, `map`, or both at once. The last failure of a test speaks for all, or else the first of any kind."""

    def collect(evaluation: Evaluation) -> list[Any]:
        items = _items(holder(evaluation))
        # It cannot end early, so too many steps are refused before any is taken.
        evaluation.loop_steps += len(items)
        if evaluation.loop_steps >= MOST_LOOP_STEPS:
            raise loops_too_long()
        names, collected, reported = evaluation.locals, [], None
        for each in items:
            names[slot], passes = each, None
            try:
                passes = True if test is None else test(evaluation)
                if passes is True:
                    collected.append(each if transform is None else transform(evaluation))
                elif passes is not False:
                    raise failed(WRONG_TYPE)
            except Exception as failure:
                evaluation.note(failure)
                reported = failure if reported is None or passes is not True else reported
        if reported is not None:
            raise reported
        return collected

    return collect


def exactly_one(passing: Closure) -> Closure:
    return lambda evaluation: len(passing(evaluation)) == 1


def sorting(holder: Closure, slot: int, key: Closure) -> Closure:
    # The list waits under a slot that no name has.
    keys_of_items = collection(item(~slot), slot, None, key)

    def sort(evaluation: Evaluation) -> list[Any]:
        items = evaluation.locals[~slot] = holder(evaluation)
        keys = keys_of_items(evaluation)
        if type(items) is not list:
            raise failed(WRONG_TYPE)
        return sorted_by(items, keys)

    return sort


def optional_mapping(optional: Closure, slot: int, transform: Closure, *, wraps: bool) -> Closure:
    def apply(evaluation: Evaluation) -> Any:
        given = optional(evaluation)
        if type(given) is not Maybe:
            raise failed(WRONG_TYPE)
        if given is NOTHING:
            return NOTHING
        evaluation.locals[slot] = given.value
        return Maybe(transform(evaluation)) if wraps else transform(evaluation)

    return apply


def binding(slot: int, body: Closure) -> Closure:
    def bind(evaluation: Evaluation) -> Any:
        evaluation.locals[slot] = _NOT_YET
        return body(evaluation)

    return bind


def bound_value(slot: int, compute: Closure) -> Closure:
    """A name from `cel.bind`. Its value, or its failure, is worked out once, when it is first needed."""

    def look_up(evaluation: Evaluation) -> Any:
        value = evaluation.locals[slot]
        if value is _NOT_YET:
            try:
                value = compute(evaluation)
            except Exception as failure:
                value = failure
            evaluation.locals[slot] = value
        if isinstance(value, Exception):
            raise value.with_traceback(None)
        return value

    return look_up


def _items(holder: Any) -> list[Any]:
    if type(holder) is list:
        return holder
    if type(holder) is not dict:
        raise failed(WRONG_TYPE)
    return keys_of(holder)
