"""One evaluation of a condition: it fetches each value when the expression asks for it, and no sooner."""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, NoReturn

from gatekeeper._conditions.facts import Entry, Fact, value_of, was_fetched
from gatekeeper._conditions.failures import absent, failed, unusable
from gatekeeper._conditions.scope import Subject
from gatekeeper._conditions.talk import LastUserMessage
from gatekeeper._gate.answer import Answer, MissingEvidence
from gatekeeper._gate.paths import ArgumentPaths, arguments_of, write_path
from gatekeeper._model.events import ToolCall
from gatekeeper._model.sameness import value_key
from gatekeeper._model.values import to_number, to_seconds
from tests.conditions.reference.carrying import SAME_KEYS, NotFinite, carry
from tests.conditions.reference.operators import Numbers, ValueComparison, as_container, operand

_ABSENT: Any = object()
# Other recorders write these over whatever stands under a sensitive name, null included.
_MAY_HIDE_NULL = re.compile(r"\[(REDACTED|HASH:|Scrubbed )[^\]]*\]|_*REDACTED_*")
_IS_HIDDEN = re.compile(f"\u2588{{8}}|{_MAY_HIDE_NULL.pattern}")
SHAPE_ONLY = '[*]["\\u0000"]'
"""As one of `Read.uses`: a field that no item has, so that only a mask on the list or on whole items matters."""


class FieldStep(NamedTuple):
    """A field, or with None, the next of the keys that the expression computes."""

    field: str | None
    optional: bool
    written: str
    """The path up to and including this step."""


class Read(NamedTuple):
    """One path of an expression, such as `args.payment.id` or `facts.order[args.id].status`."""

    root: str | Fact
    steps: tuple[FieldStep, ...]
    written: str
    want: Literal["value", "container", "maybe", "presence", "member"]
    """`maybe` is a list of the value or of nothing. `member` is whether the last computed key is `in` the value."""
    uses: tuple[str, ...] = ("",)
    """The paths within the value that the expression goes on to look at."""
    membership: ValueComparison | None = None


class Evaluation:
    """The functions that a rewritten expression calls. Each is given the number of its site in `sites`."""

    def __init__(self, subject: Subject, now: float | None, sites: Sequence[Any]) -> None:
        self.sites = sites
        self.relied_on: set[int] = set()
        self.failures: list[Answer] = []
        self.numbers: Numbers = None
        """From the latest comparison."""
        self.kept: Any = None
        self._subject = subject
        self._now = now

    def now(self) -> datetime:
        seconds = to_seconds(self._subject.call.timestamp) if self._now is None else self._now
        if seconds is None:
            raise MissingEvidence("the call's time was not recorded")
        return datetime.fromtimestamp(seconds, UTC)

    def compare(self, given: list[Any]) -> bool:
        site, left, right = given
        holds, self.numbers = self.sites[site].apply(left, right)
        return bool(holds)

    def calculate(self, site: int, left: Any, right: Any) -> Any:
        return self.sites[site].apply(left, right)

    def number(self, given: list[Any]) -> Any:
        site, value = given
        return operand(value, self.sites[site])

    def refuse_optional(self, site: int) -> NoReturn:
        raise failed(f"{self.sites[site]} is or holds an optional; take the value out with orValue() or value()")

    def keep(self, given: list[Any]) -> bool:
        (self.kept,) = given
        return True

    def decoded(self, text: str) -> Any:
        return carry(as_container(text))

    def read(self, given: list[Any]) -> Any:
        read: Read = self.sites[given[0]]
        computed = iter(given[1:])
        keys = [next(computed) if step.field is None else step.field for step in read.steps]
        if isinstance(read.root, Fact):
            return self._from_fact(read, read.root, keys, given[-1])
        if read.root == "args":
            return self._from_arguments(read, keys, given[-1])
        if read.root == "caller":
            return self._from_caller(read, keys, given[-1])
        return self._answer(read, self._follow(self._named(read.root), read, keys), given[-1])

    def _named(self, name: str) -> Any:
        call, result, state_of = self._subject
        if name == "last_user_message":
            return LastUserMessage.text(state_of(LastUserMessage.owner))
        if name != "result":
            return call.tool if name == "tool" else call.agent or ""
        if result is None or not isinstance(result.arguments, dict) or result.masked:
            raise MissingEvidence("the result was masked or not recorded")
        return result.arguments["result"]

    def _from_caller(self, read: Read, keys: list[Any], item: Any) -> Any:
        caller = self._subject.call.caller or {}
        is_tested = read.want == "presence" or not keys or read.steps[0].optional
        if not is_tested and self._peek(caller, keys[:1]) in (_ABSENT, None):
            raise MissingEvidence(f"{read.steps[0].written} is not known")
        if not (keys or caller or read.want == "member"):
            raise MissingEvidence("the caller is not known")
        value = self._follow(caller, read, keys)
        if read.want != "presence" and (keys or read.want != "member") and _IS_HIDDEN.search(str(value)):
            raise MissingEvidence(f"{read.written} was masked")
        return self._answer(read, value, item)

    def _from_arguments(self, read: Read, keys: list[Any], item: Any) -> Any:
        call = self._subject.call
        arguments = arguments_of(call, masked_ok=True)
        if call.masked:
            asks_for_key = read.want == "member" and isinstance(self._peek(arguments, keys), Mapping)
            needed = [*keys, item] if asks_for_key else keys
            # That a value is there can be seen even if it is hidden.
            seen = self._peek(arguments, needed) if asks_for_key or read.want == "presence" else _ABSENT
            may_be_null = not asks_for_key and isinstance(seen, str) and _MAY_HIDE_NULL.fullmatch(seen)
            if seen is _ABSENT or seen is None or may_be_null:
                _require_unmasked(call, needed, read.uses, read.written)
        return self._answer(read, self._follow(arguments, read, keys), item)

    def _from_fact(self, read: Read, fact: Fact, keys: list[Any], item: Any) -> Any:
        state, name = self._subject.state_of(fact.owner), f"facts.{fact.name}"
        if fact.keyed and not keys:
            if read.membership is not None:
                return was_fetched(self._used(fact.entry(state, item)), f"{name}[{read.membership.left}]")
            whole = {key: value_of(self._used(fact.entry(state, key)), name) for key in fact.keys(state)}
            return bool(whole) if read.want == "presence" else self._answer(read, whole, item)
        skip = int(fact.keyed)
        written = read.steps[0].written if skip else name
        entry = self._used(fact.entry(state, keys[0] if skip else None))
        if read.want == "presence" and len(keys) == skip:
            return was_fetched(entry, written)
        if entry is None and skip and read.steps[0].optional:
            return self._answer(read, _ABSENT, item)
        return self._answer(read, self._follow(value_of(entry, written), read, keys, skip), item)

    def _used(self, entry: Entry | None) -> Entry | None:
        if entry is not None and entry["call"] is not None:
            self.relied_on.add(entry["call"])
        return entry

    def _follow(self, value: Any, read: Read, keys: list[Any], skip: int = 0) -> Any:
        optional = read.want == "presence"
        for position, (step, key) in enumerate(zip(read.steps, keys, strict=True)):
            optional = optional or step.optional
            if position >= skip:
                value = self._member(value, key)
                if optional and (value is _ABSENT or value is None):
                    return _ABSENT
                if value is _ABSENT:
                    raise absent(step.written) if step.field is not None else failed(f"{step.written} is absent")
        return value

    def _peek(self, value: Any, keys: list[Any]) -> Any:
        for key in keys:
            value = self._member(value, key)
        return value

    def _member(self, value: Any, key: Any) -> Any:
        if isinstance(value, str):
            value = as_container(value)
        if isinstance(value, Mapping):
            text = value_key(key, "key")
            if text in value or (text.isascii() and isinstance(key, str)):
                return value.get(text, _ABSENT)
            found = [item for each, item in value.items() if value_key(each, "key") == text]
            if len(found) > 1:
                raise failed(SAME_KEYS)
            return found[0] if found else _ABSENT
        if not isinstance(value, (list, tuple)):
            return _ABSENT
        if (position := to_number(key)) is None:
            # To call it absent would let `has(args.payment.amount) && ...` pass a list of payments.
            raise failed("a value whose field it reads is a list")
        return value[int(position)] if position == int(position) and 0 <= position < len(value) else _ABSENT

    def _answer(self, read: Read, value: Any, item: Any) -> Any:
        if read.want == "presence":
            return value is not _ABSENT
        if value is _ABSENT:
            return []
        if read.want in ("container", "member") and isinstance(value, str):
            value = as_container(value)
        if read.membership is not None and isinstance(value, Mapping):
            return self._member(value, item) is not _ABSENT
        try:
            value = carry(value)
        except NotFinite:
            raise unusable(read.written if isinstance(value, float) else f"a value in {read.written}") from None
        if read.membership is not None:
            return read.membership.apply(item, value)[0]
        return [value] if read.want == "maybe" else value


def _require_unmasked(call: ToolCall, keys: list[Any], uses: Sequence[str], written: str) -> None:
    start = write_path([key if type(key) is int and 0 <= key < 10**9 else value_key(key, "key") for key in keys])
    paths = [start + use for use in uses]
    try:
        list(ArgumentPaths(paths if all(paths) else None).values(call))
    except MissingEvidence:
        raise MissingEvidence(f"{written} was masked") from None
