"""Closures that read a path. Plain values are taken on a short way, and all others are left to `reading`."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from gatekeeper._conditions.carrying import is_ready
from gatekeeper._conditions.closures.basics import constant
from gatekeeper._conditions.evaluation import Closure, Evaluation
from gatekeeper._conditions.reading import HIDDEN, Read, as_wanted, fetch_for
from gatekeeper._conditions.values import EPOCH, Timestamp
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._model.values import to_seconds

_MICROSECOND = timedelta(microseconds=1)


def path(read: Read, indexes: Sequence[Closure], item: Closure | None) -> Closure:
    """`indexes` compute the keys of the steps that are no fields."""
    fetch, fields = fetch_for(read), tuple(step.field for step in read.steps)
    if not indexes and item is not None:
        return lambda evaluation: fetch(evaluation, fields, item(evaluation))
    if not indexes:
        return _of_fields(read, fields, lambda evaluation: fetch(evaluation, fields, None))
    if len(indexes) == 1 and item is None:
        (index,), before, after = indexes, fields[: fields.index(None)], fields[fields.index(None) + 1 :]
        return lambda evaluation: fetch(evaluation, (*before, index(evaluation), *after), None)
    computed = iter(indexes)
    parts = [*(next(computed) if field is None else constant(field) for field in fields), item or constant(None)]

    def read_path(evaluation: Evaluation) -> Any:
        *keys, wanted = evaluation.each(parts)
        return fetch(evaluation, keys, wanted)

    return read_path


def _of_fields(read: Read, fields: Sequence[Any], otherwise: Closure) -> Closure:
    if read.root == "args" and fields:
        is_plain = len(fields) == 1 and read.want == "value"
        return _argument(read, fields[0], otherwise) if is_plain else _nested_argument(read, fields, otherwise)
    if read.root == "caller" and len(fields) == 1 and read.want == "value":
        return _of_caller(fields[0], otherwise)
    if read.root == "tool" and not fields and read.want == "value":
        return lambda evaluation: tool if is_ready(tool := evaluation.call.tool) else otherwise(evaluation)
    return otherwise


def _argument(read: Read, field: str, otherwise: Closure) -> Closure:
    def read_argument(evaluation: Evaluation) -> Any:
        call = evaluation.call
        if type(call.arguments) is dict and not call.masked and (value := call.arguments.get(field)) is not None:
            return value if is_ready(value) else as_wanted(read, evaluation, value, None)
        return otherwise(evaluation)

    return read_argument


def _nested_argument(read: Read, fields: Sequence[str], otherwise: Closure) -> Closure:
    def read_argument(evaluation: Evaluation) -> Any:
        value: Any = None if evaluation.call.masked else evaluation.call.arguments
        for field in fields:
            if type(value) is not dict or (value := value.get(field)) is None:
                return otherwise(evaluation)
        return as_wanted(read, evaluation, value, None)

    return read_argument


def _of_caller(field: str, otherwise: Closure) -> Closure:
    is_hidden = re.compile(HIDDEN).search

    def read_caller(evaluation: Evaluation) -> Any:
        caller = evaluation.call.caller
        value = caller.get(field) if type(caller) is dict else None
        if value is not None and is_ready(value) and not (type(value) is str and is_hidden(value)):
            return value
        return otherwise(evaluation)

    return read_caller


def counted(read: Closure) -> Closure:
    """For a read in a loop. Elsewhere, the size of the expression bounds how many single values are read."""

    def count(evaluation: Evaluation) -> Any:
        value = read(evaluation)
        evaluation.spend(1)
        return value

    return count


def current_time(fixed: float | None) -> Closure:
    def now(evaluation: Evaluation) -> Timestamp:
        seconds = to_seconds(evaluation.call.timestamp) if fixed is None else fixed
        if seconds is None:
            raise MissingEvidence("the call's time was not recorded")
        return Timestamp((datetime.fromtimestamp(seconds, UTC) - EPOCH) // _MICROSECOND * 1000)

    return now
