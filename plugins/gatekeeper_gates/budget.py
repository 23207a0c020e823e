import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from math import inf
from typing import Annotated, Any, Literal, NamedTuple

from gatekeeper.plugin import (
    Answer,
    ArgumentGate,
    ArgumentPaths,
    Context,
    Gap,
    Gate,
    MissingEvidence,
    Outcome,
    PastCall,
    Place,
    Probe,
    Provenance,
    SettingError,
    State,
    ToolCall,
    to_number,
    to_seconds,
    value_key,
)
from gatekeeper_gates._numbers import unusable
from gatekeeper_gates._shared_tally import SharedTally
from gatekeeper_gates._strictness import at_most, each_value, sees_as_much
from gatekeeper_gates._tally import NOTHING, UNBOUNDED, Charge, Exact, Spent, Tally, plus

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_WHOLE_SESSION = "all"
_JUST_THE_SESSION = [_WHOLE_SESSION]
# Python refuses to write a very long integer as text, and no decimal.
_HUGE = 10**100
# Charges that cannot be told to belong to one value of `per`, and so may belong to any.
_ANY_VALUE = "any"
_STRICTNESS = {"allow": 0, "unknown": 1, "object": 2}
_UNTOLD = Spent((0, UNBOUNDED), (0, UNBOUNDED), [], {})
# Other gates may cap the amount of one call, so a probe also reaches the total in this many.
_INSTALMENTS = (1, 2, 3, 5, 10, 30, 100)


class _Uncountable(Exception):
    """The amount or the key cannot be had, and `answer` says why."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class _Limit(NamedTuple):
    rule: str
    measure: int
    """Its place in `Spent`."""
    written: float
    bound: Exact
    what: str


@dataclass(kw_only=True)
class Budget(ArgumentGate):
    """Objects when a call would take the session, or all sessions together, past a number of calls or a total."""

    type = "budget"
    direct = True
    arg_is_optional = True
    history_only_tightens = True
    reads_results = False

    max_calls: Annotated[int | None, "the most calls allowed"] = None
    max_total: Annotated[float | None, "the most that the values of arg may add up to"] = None
    per: Annotated[str | None, "an argument path: one budget for each of its values"] = None
    window: Annotated[float | str | None, 'count only this far back: seconds, or text like "10m", "24h", "7d"'] = None
    count: Annotated[Literal["attempts", "succeeded"], "with succeeded, a failure gives the charge back"] = "attempts"
    amount: Annotated[str | None, "in place of arg: CEL for what a call spends"] = None
    key: Annotated[str | None, "in place of per: CEL, such as caller.customer, with one budget for each value"] = None
    scope: Annotated[Literal["session", "shared"], "shared is one tally for all sessions"] = "session"

    def prepare(self) -> None:
        super().prepare()
        if self.max_calls is None and self.max_total is None:
            raise SettingError((), "the budget has no limit", "give 'max_calls', or 'arg' with 'max_total'")
        for path, formula in (("arg", "amount"), ("per", "key")):
            if getattr(self, path) is not None and getattr(self, formula) is not None:
                raise SettingError(formula, f"'{formula}' takes the place of '{path}'", "give one of them")
        spent = "arg" if self.amount is None else "amount"
        if (getattr(self, spent) is None) != (self.max_total is None):
            given, missing = (spent, "max_total") if self.max_total is None else ("max_total", "arg")
            raise SettingError(given, f"'{given}' needs '{missing}'", "for one budget for each value, use 'per'")
        for name in ("max_calls", "max_total"):
            if (getattr(self, name) or 0) < 0:
                raise SettingError(name, f"'{name}' cannot be negative")
        self._per = None if self.per is None else ArgumentPaths(self.per, "per")
        self._window = None if self.window is None else _window_seconds(self.window)
        self._is_one_sum = self.scope == "session" and not (self.per or self.formulas)
        """The commonest kind, which is worth a short cut past keys, receipts and other sessions."""
        self._evidence = (*self.reads, *self.formulas.values())
        self._limits = [
            _Limit(rule, at, limit, limit if type(limit) is int else Decimal(str(limit)), f"{what}{self._extent}")
            for at, (rule, limit, what) in enumerate(
                (("max_calls", self.max_calls, "the number of calls"), ("max_total", self.max_total, self._total))
            )
            if limit is not None
        ]

    @property
    def reads(self) -> Sequence[str]:
        return (*self.paths.written, *(self._per.written if self._per else ()))

    @property
    def history(self) -> frozenset[str]:
        return frozenset({"calls", "results"} if self.count == "succeeded" else {"calls"})

    @property
    def only_counts(self) -> bool:
        return self._is_one_sum and self.max_total is None and self.window is None and self.count == "attempts"

    @property
    def must_succeed(self) -> str | Sequence[str]:
        return self.tools if self.count == "succeeded" else ()

    @property
    def formulas(self) -> dict[str, str]:
        return {name: formula for name in ("amount", "key") if (formula := getattr(self, name)) is not None}

    @property
    def shares(self) -> float:
        return (self._window or inf) if self.scope == "shared" else 0

    def shared_keys(self, call: ToolCall, context: Context) -> list[str]:
        return self._budgets(call, context)

    def check(self, call: ToolCall, context: Context) -> Answer:
        missing: MissingEvidence | None = None
        try:
            try:
                amount = self._amount(call, context)
            except MissingEvidence as failure:
                amount, missing = 0, failure
            names = _JUST_THE_SESSION if self._is_one_sum else self._budgets(call, context)
        except _Uncountable as failure:
            return failure.answer
        now = None if self._window is None else to_seconds(call.timestamp)
        has_strays = self.scope == "shared" or _ANY_VALUE in context.state
        elsewhere = self._tally(_ANY_VALUE, context.state, context).spent(now) if has_strays else NOTHING
        strictest: Answer | None = None
        for name in names:
            if self.scope == "session":
                spent = Tally(context.state, name, self._window).spent(now)
            else:
                spent = _UNTOLD if self._is_unordered(call) else self._tally(name, context.state, context).spent(now)
            for limit in self._limits:
                answer = self._compare(limit, spent, elsewhere, amount if limit.measure else 1)
                if strictest is None or _STRICTNESS[answer.action] > _STRICTNESS[strictest.action]:
                    strictest = answer
        assert strictest is not None
        if missing is not None and (strictest.action != "object" or isinstance(call.arguments, str)):
            raise missing
        if strictest.action == "unknown" and (self._is_unordered(call) or (self._window is not None and now is None)):
            strictest.reason = "the call's time was not recorded"
        return strictest

    def on_call(self, past: PastCall, state: State) -> None:
        try:
            amount = self._amount(past.call, past.context)
        except (_Uncountable, MissingEvidence):
            amount = UNBOUNDED
        if self._is_one_sum:
            time = None if self._window is None else to_seconds(past.call.timestamp)
            Tally(state, _WHOLE_SESSION, self._window).add(Charge(past.number, 1, amount, time, past.certain))
            return
        receipts, certain = {}, past.certain and not self._is_unordered(past.call)
        for name in self._charged_budgets(past):
            charge = Charge(past.number, 1, amount, self._time(past.call), certain and name != _ANY_VALUE)
            receipts[name] = self._tally(name, state, past.context).add(charge)
        # A key may have another value by the time of the denial.
        if past.context is not None:
            state[f"receipts {past.number}"] = receipts

    def on_denial(self, past: PastCall, state: State) -> None:
        self._revise(past, state, certain=None)

    def on_result(self, past: PastCall, outcome: Outcome, state: State) -> None:
        is_sure = past.certain and outcome.status == "executed" and not self._is_unordered(past.call)
        self._revise(past, state, certain=None if outcome.status == "failed" else is_sure)

    def on_gap(self, gap: Gap, state: State) -> None:
        Tally(state, _ANY_VALUE, self._window).add(_lost(gap, None))

    def on_shared_gap(self, gap: Gap, context: Context) -> None:
        if gap.calls != 0:
            self._tally(_ANY_VALUE, context.state, context).add(_lost(gap, to_seconds(gap.timestamp)))

    def carries_over(self, earlier: Gate) -> bool:
        if not isinstance(earlier, Budget) or self.scope != earlier.scope:
            return False
        has_same_keys = (self.per, self.key) == (earlier.per, earlier.key)
        if self.scope == "session":
            return has_same_keys or (self.per, self.key) == (None, None)
        return has_same_keys and (self.window is None) == (earlier.window is None)

    def at_least_as_strict(self, other: Gate) -> bool:
        if not isinstance(other, Budget):
            return False
        limits = ("max_calls", "max_total", "window", "count", "scope")
        return (
            (self.same_but_for(other, "arg", *limits) if other.arg is None else sees_as_much(self, other, *limits))
            and at_most(self.max_calls, other.max_calls)
            and at_most(self.max_total, other.max_total)
            and at_most(other._window, self._window)
            and self.count in ("attempts", other.count)
            and self.scope in ("shared", other.scope)
        )

    def parts(self) -> Iterable[Mapping[str, Any]]:
        has_both = self.max_calls is not None and self.max_total is not None
        return (
            [{"max_calls": None}, dict.fromkeys(("max_total", "arg", "amount")) | {"required": False}]
            if has_both
            else []
        )

    def probes(self) -> Iterable[Probe]:
        overdrawn = [] if self.max_calls is None else [Probe(repeats=self.max_calls)]
        overdrawn += [self._spending(1, "a1", self.paths.written)._replace(repeats=each.repeats) for each in overdrawn]
        for calls in _INSTALMENTS if self.max_total is not None else ():
            share = Decimal(str(self.max_total)) / calls
            overdrawn += (
                self._spending(_plain(amount), "a1", paths)._replace(repeats=calls - 1)
                for amount in (share // 1 + 1, round(share, 2))
                for paths in [[path] for path in self.paths.written] or [[]]
            )
        repeating = [each for each in overdrawn if each.repeats]
        yield self._spending(None, "b2", ())
        yield from overdrawn
        yield from (each._replace(in_new_session=True) for each in repeating if self.scope == "shared")
        for wait in () if self._window is None else (self._window + 1, max(self._window - 1, self._window / 2)):
            yield from (each._replace(seconds_later=wait) for each in repeating)
        yield self._spending(1, "a1", self.paths.written)
        yield from each_value(self, ())

    def _spending(self, amount: float | None, key: str, paths: Sequence[str]) -> Probe:
        values = dict.fromkeys(paths, amount) | ({} if self.per is None else {self.per: key})
        wanted = {"amount": amount, "key": key}
        return Probe(values, formulas={name: wanted[name] for name in self.formulas if wanted[name] is not None})

    def _tally(self, name: str, state: State, context: Context | None) -> Tally | SharedTally:
        if context is None or self.scope == "session":
            return Tally(state, name, self._window)
        return SharedTally(context.shared(None if name == _ANY_VALUE else name), self._window, context.session)

    def _is_unordered(self, call: ToolCall) -> bool:
        """Then there is no telling which calls of other sessions came before it."""
        return self.scope == "shared" and call.sequence is None and to_seconds(call.timestamp) is None

    def _revise(self, past: PastCall, state: State, *, certain: bool | None) -> None:
        receipts = state.pop(f"receipts {past.number}", None)
        if receipts is None:
            receipts = dict.fromkeys(self._charged_budgets(past)) if self.scope == "session" else {}
        revised = {}
        for name, receipt in receipts.items():
            tally, is_sure = self._tally(name, state, past.context), certain and name != _ANY_VALUE
            if isinstance(tally, Tally):
                tally.revise(past.number, certain=is_sure)
            revised[name] = (
                tally.revise(receipt, certain=is_sure) if isinstance(tally, SharedTally) and receipt else None
            )
        if past.context is not None and certain is not None:
            state[f"receipts {past.number}"] = revised

    def _compare(self, limit: _Limit, spent: Spent, elsewhere: Spent, cost: Exact) -> Answer:
        rule, measure, written, bound, what = limit
        least, most = spent.total if measure else spent.calls
        stray = elsewhere.total[1] if measure else elsewhere.calls[1]
        actual = plus(least, cost)
        others = (
            [Provenance("earlier_call", ref=ref) for ref in spent.latest_elsewhere] if spent.latest_elsewhere else ()
        )
        answer = Answer(
            "allow",
            rule,
            "",
            self._evidence,
            written,
            actual if type(actual) is int else _plain(actual),
            spent.latest,
            others,
        )
        if spent.calls[1] != len(spent.latest) and spent is not _UNTOLD:
            answer.more_calls = int(spent.calls[1]) - len(spent.latest) - len(others)
        if actual > bound:
            answer.action, answer.reason = "object", f"{what} would be above {written}"
        elif (stray or most != least) and plus(plus(most, stray), cost) > bound:
            answer.action, answer.reason = "unknown", f"{what} depends on what was not recorded earlier"
            answer.relied_on = sorted({*spent.latest, *elsewhere.latest})
            answer.more_calls += max(elsewhere.recorded_calls - len(elsewhere.latest), 0)
        return answer

    @property
    def _total(self) -> str:
        return f"the total of {self.amount or ' and '.join(self.paths.written)}"

    @property
    def _extent(self) -> str:
        each = f" for this {self.per or self.key}" if self.per or self.key else ""
        each += " in all sessions" * (self.scope == "shared")
        return each + (f" within {self._window:g} s" if self._window else "")

    def _time(self, call: ToolCall) -> float | None:
        return None if self._window is None else to_seconds(call.timestamp)

    def _amount(self, call: ToolCall, context: Context | None) -> Exact:
        if self.paths.key is not None and type(call.arguments) is dict and not call.masked:
            plain = call.arguments.get(self.paths.key)
            if type(plain) is int and 0 <= plain < _HUGE:
                return plain
        found = self.paths.items(call) if self.arg is not None else ()
        if self.amount is not None:
            value = _value_of(self.amount, call, context)
            found = [(Place(self.amount, ()), each) for each in (value if isinstance(value, list) else [value])]
        total: Exact = 0
        for place, value in found:
            number = to_number(value)
            if number is None:
                raise _Uncountable(unusable(place))
            if number > 0:
                total = plus(total, number if type(number) is int and number < _HUGE else Decimal(repr(number)))
        return total

    def _budgets(self, call: ToolCall, context: Context | None) -> list[str]:
        """A call with no value for `per` shares one budget with all such calls, and one with several is in each."""
        if self.key is not None:
            return [value_key(_value_of(self.key, call, context), "name")]
        if self._per is None:
            return [_WHOLE_SESSION]
        values = [value for _, value in self._per.items(call)] or [None]
        return list(dict.fromkeys(value_key(value, "name") for value in values))

    def _charged_budgets(self, past: PastCall) -> list[str]:
        """A whole session is tallied too, so that taking `per` out of an enforced policy refills nothing."""
        with suppress(MissingEvidence, _Uncountable):
            whole = [_WHOLE_SESSION] if self.scope == "session" else []
            return list(dict.fromkeys([*self._budgets(past.call, past.context), *whole]))
        return [_ANY_VALUE]


def _value_of(formula: str, call: ToolCall, context: Context | None) -> Any:
    assert context is not None
    value, answer = context.value(formula, call)
    if answer.action == "unknown":
        raise MissingEvidence(answer.reason)
    if answer.action != "allow":
        raise _Uncountable(answer)
    return value


def _lost(gap: Gap, time: float | None) -> Charge:
    return Charge(None, UNBOUNDED if gap.calls is None else gap.calls, UNBOUNDED, time, certain=False)


def _plain(number: Exact) -> float:
    return int(number) if number == Decimal(number).to_integral_value() else float(number)


def _window_seconds(window: float | str) -> float:
    written = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhd]?)", window) if isinstance(window, str) else None
    seconds = float(written[1]) * _SECONDS[written[2] or "s"] if written else window
    if isinstance(seconds, str) or seconds <= 0:
        raise SettingError(
            "window", f"'{window}' is not a length of time", 'write seconds, or "90s", "10m", "24h", "7d"'
        )
    return seconds
