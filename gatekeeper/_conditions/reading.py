"""Fetching the value at one path of the call, the caller or a fact, with all that can stand in the way."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

from gatekeeper._conditions.carrying import SAME_KEYS, NotFinite, is_ready, key_text
from gatekeeper._conditions.evaluation import JSON_CHARACTERS_A_STEP, Evaluation
from gatekeeper._conditions.facts import Entry, Fact, value_of, was_fetched
from gatekeeper._conditions.failures import absent, failed, unusable
from gatekeeper._conditions.membership import SearchedList
from gatekeeper._conditions.operators import ValueComparison
from gatekeeper._conditions.talk import REMEMBERED
from gatekeeper._conditions.values import NOTHING, Maybe
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._gate.paths import ArgumentPaths, arguments_of, write_path
from gatekeeper._model.events import ToolCall
from gatekeeper._model.sameness import NUL_STAND_IN
from gatekeeper._model.values import to_number

Want: TypeAlias = Literal["value", "container", "maybe", "presence", "member"]
"""`maybe` is an optional. `member` is whether an item is `in` the value."""
Fetch: TypeAlias = Callable[[Evaluation, Sequence[Any], Any], Any]
"""Takes a key for each step, and the item if a `member` is wanted."""

_ABSENT: Any = object()
# Other recorders write these over whatever stands under a sensitive name, null included.
_MAY_HIDE_NULL = r"\[(REDACTED|HASH:|Scrubbed )[^\]]*\]|_*REDACTED_*"
HIDDEN = f"\u2588{{8}}|{_MAY_HIDE_NULL}"
SHAPE_ONLY = '[*]["\\u0000"]'
"""As one of `Read.uses`: a field that no item has, so that only a mask on the list or on whole items matters."""


class FieldStep(NamedTuple):
    """A field, or with None, an index."""

    field: str | None
    optional: bool
    written: str
    """The path up to and including this step."""


class Read(NamedTuple):
    """One path of an expression, such as `args.payment.id` or `facts.order[args.id].status`."""

    root: str | Fact
    steps: tuple[FieldStep, ...]
    written: str
    want: Want
    uses: tuple[str, ...] = ("",)
    """The paths within the value that the expression goes on to look at."""
    membership: ValueComparison | None = None


def fetch_for(read: Read) -> Fetch:
    if isinstance(read.root, Fact):
        return partial(_from_every_key if read.root.keyed and not read.steps else _from_fact, read, read.root)
    return partial({"args": _from_arguments, "caller": _from_caller}.get(read.root, _from_name), read)


def _from_name(read: Read, evaluation: Evaluation, keys: Sequence[Any], item: Any) -> Any:
    call, result = evaluation.call, evaluation.result
    if (remembered := REMEMBERED.get(str(read.root))) is not None:
        value: Any = remembered.value_in(evaluation.state_of(remembered.owner))
    elif read.root != "result":
        value = call.tool if read.root == "tool" else call.agent or ""
    elif result is None or not isinstance(result.arguments, dict) or result.masked:
        raise MissingEvidence("the result was masked or not recorded")
    else:
        value = result.arguments["result"]
    return as_wanted(read, evaluation, _follow(read, evaluation, value, keys), item)


def _from_caller(read: Read, evaluation: Evaluation, keys: Sequence[Any], item: Any) -> Any:
    caller = evaluation.call.caller or {}
    is_tested = read.want == "presence" or not keys or read.steps[0].optional
    if not is_tested and _member(evaluation, caller, keys[0]) in (_ABSENT, None):
        raise MissingEvidence(f"{read.steps[0].written} is not known")
    if not (keys or caller or read.want == "member"):
        raise MissingEvidence("the caller is not known")
    value = _follow(read, evaluation, caller, keys)
    if read.want != "presence" and (keys or read.want != "member") and re.search(HIDDEN, str(value)):
        raise MissingEvidence(f"{read.written} was masked")
    return as_wanted(read, evaluation, value, item)


def _from_arguments(read: Read, evaluation: Evaluation, keys: Sequence[Any], item: Any) -> Any:
    call = evaluation.call
    arguments = arguments_of(call, masked_ok=True)
    if call.masked:
        asks_for_key = read.want == "member" and isinstance(_peek(evaluation, arguments, keys), Mapping)
        needed = [*keys, item] if asks_for_key else keys
        # That a value is there can be seen even if it is hidden.
        seen = _peek(evaluation, arguments, needed) if asks_for_key or read.want == "presence" else _ABSENT
        may_be_null = not asks_for_key and isinstance(seen, str) and re.fullmatch(_MAY_HIDE_NULL, seen)
        if seen is _ABSENT or seen is None or may_be_null:
            _require_unmasked(call, needed, read)
    return as_wanted(read, evaluation, _follow(read, evaluation, arguments, keys), item)


def _from_fact(read: Read, fact: Fact, evaluation: Evaluation, keys: Sequence[Any], item: Any) -> Any:
    skip, written = (1, read.steps[0].written) if fact.keyed else (0, f"facts.{fact.name}")
    entry = _used(evaluation, fact.entry(evaluation.state_of(fact.owner), keys[0] if skip else None))
    if read.want == "presence" and len(keys) == skip:
        return was_fetched(entry, written)
    if entry is None and skip and read.steps[0].optional:
        return as_wanted(read, evaluation, _ABSENT, item)
    return as_wanted(read, evaluation, _follow(read, evaluation, value_of(entry, written), keys, skip), item)


def _from_every_key(read: Read, fact: Fact, evaluation: Evaluation, keys: Sequence[Any], item: Any) -> Any:
    state, name = evaluation.state_of(fact.owner), f"facts.{fact.name}"
    if read.membership is not None:
        return was_fetched(_used(evaluation, fact.entry(state, item)), f"{name}[{read.membership.left}]")
    stored = fact.keys(state)
    evaluation.spend(len(stored))
    whole = {
        key.replace(NUL_STAND_IN, "\0"): value_of(_used(evaluation, fact.entry(state, key)), name) for key in stored
    }
    return bool(whole) if read.want == "presence" else as_wanted(read, evaluation, whole, item)


def _used(evaluation: Evaluation, entry: Entry | None) -> Entry | None:
    if entry is not None and (call := entry["call"]) is not None:
        if evaluation.relied_on is None:
            evaluation.relied_on = {call}
        else:
            evaluation.relied_on.add(call)
    return entry


def _follow(read: Read, evaluation: Evaluation, value: Any, keys: Sequence[Any], skip: int = 0) -> Any:
    for position, key in enumerate(keys[skip:], skip):
        if type(value) is dict and type(key) is str and (found := value.get(key)) is not None:
            value = found
            continue
        value = _member(evaluation, value, key)
        if value is _ABSENT or value is None:
            if read.want == "presence" or any(step.optional for step in read.steps[: position + 1]):
                return _ABSENT
            if value is _ABSENT:
                step = read.steps[position]
                raise absent(step.written) if step.field is not None else failed(f"{step.written} is absent")
    return value


def _peek(evaluation: Evaluation, value: Any, keys: Sequence[Any]) -> Any:
    for key in keys:
        value = _member(evaluation, value, key)
    return value


def _member(evaluation: Evaluation, value: Any, key: Any) -> Any:
    if isinstance(value, str):
        evaluation.spend(len(value) // JSON_CHARACTERS_A_STEP)
        value = evaluation.opened(value)
    if type(value) is dict or isinstance(value, Mapping):
        text = key_text(key)
        if text in value or (text.isascii() and isinstance(key, str)):
            return value.get(text, _ABSENT)
        evaluation.spend(len(value))
        found = [item for each, item in value.items() if key_text(each) == text]
        if len(found) > 1:
            raise failed(SAME_KEYS)
        return found[0] if found else _ABSENT
    if not isinstance(value, (list, tuple)):
        return _ABSENT
    if (position := to_number(key)) is None:
        # To call it absent would let `has(args.payment.amount) && ...` pass a list of payments.
        raise failed("a value whose field it reads is a list")
    return value[int(position)] if position == int(position) and 0 <= position < len(value) else _ABSENT


def as_wanted(read: Read, evaluation: Evaluation, value: Any, item: Any) -> Any:
    """What the expression gets for the value at the end of the path."""
    want, membership = read.want, read.membership
    if want == "presence":
        return value is not _ABSENT
    if value is _ABSENT:
        return NOTHING
    if want in ("container", "member") and isinstance(value, str):
        value = evaluation.opened(value)
    if membership is not None and (type(value) is dict or isinstance(value, Mapping)):
        return _member(evaluation, value, item) is not _ABSENT
    try:
        value = value if is_ready(value) else evaluation.carried(value)
    except NotFinite:
        raise unusable(read.written if isinstance(value, float) else f"a value in {read.written}") from None
    if membership is None:
        return Maybe(value) if want == "maybe" else value
    if type(value) is not list:
        return membership.apply(item, value)[0]
    place = id(read), id(value)
    if place not in evaluation.searched:
        evaluation.searched[place] = SearchedList(value, membership)
    return evaluation.searched[place].holds(item)


def _require_unmasked(call: ToolCall, keys: Sequence[Any], read: Read) -> None:
    start = write_path([key if type(key) is int and 0 <= key < 10**9 else key_text(key) for key in keys])
    paths = [start + use for use in read.uses]
    try:
        list(ArgumentPaths(paths if all(paths) else None).values(call))
    except MissingEvidence:
        raise MissingEvidence(f"{read.written} was masked") from None
