import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Any, Literal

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
    SettingError,
    State,
    ToolCall,
    to_number,
    to_seconds,
    value_key,
)
from gatekeeper_gates._numbers import unusable
from gatekeeper_gates._strictness import at_most, each_value, sees_as_much
from gatekeeper_gates._tally import EXACT, UNBOUNDED, Charge, Spent, Tally

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_WHOLE_SESSION = "all"
# Charges that cannot be told to belong to one value of `per`, and so may belong to any.
_ANY_VALUE = "any"
_STRICTNESS = ("allow", "unknown", "object")
# Other gates may cap the amount of one call, so a probe also reaches the total in this many.
_INSTALMENTS = (1, 2, 3, 5, 10, 30, 100)


class _Unusable(Exception):
    def __init__(self, place: Place) -> None:
        self.place = place


@dataclass(kw_only=True)
class Budget(ArgumentGate):
    """Objects when a call would take the session past a number of calls or a total."""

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

    def prepare(self) -> None:
        super().prepare()
        if self.max_calls is None and self.max_total is None:
            raise SettingError((), "the budget has no limit", "give 'max_calls', or 'arg' with 'max_total'")
        if (self.arg is None) != (self.max_total is None):
            given, missing = ("max_total", "arg") if self.arg is None else ("arg", "max_total")
            raise SettingError(given, f"'{given}' needs '{missing}'", "for one budget for each value, use 'per'")
        for name in ("max_calls", "max_total"):
            if (getattr(self, name) or 0) < 0:
                raise SettingError(name, f"'{name}' cannot be negative")
        self._per = None if self.per is None else ArgumentPaths(self.per, "per")
        self._window = None if self.window is None else _window_seconds(self.window)

    @property
    def reads(self) -> Sequence[str]:
        return (*self.paths.written, *(self._per.written if self._per else ()))

    @property
    def history(self) -> frozenset[str]:
        return frozenset({"calls", "results"} if self.count == "succeeded" else {"calls"})

    @property
    def must_succeed(self) -> str | Sequence[str]:
        return self.tools if self.count == "succeeded" else ()

    def check(self, call: ToolCall, context: Context) -> Answer:
        missing: MissingEvidence | None = None
        try:
            amount = self._amount(call)
        except _Unusable as failure:
            return unusable(failure.place)
        except MissingEvidence as failure:
            amount, missing = Decimal(0), failure
        now = self._time(call)
        elsewhere = Tally(context.state, _ANY_VALUE, self._window).spent(now)
        answers = [
            answer
            for name in self._budgets(call)
            for answer in self._compare(Tally(context.state, name, self._window).spent(now), elsewhere, amount)
        ]
        strictest = max(answers, key=lambda answer: _STRICTNESS.index(answer.action))
        if missing is not None and (strictest.action != "object" or isinstance(call.arguments, str)):
            raise missing
        if strictest.action == "unknown" and self._window is not None and now is None:
            strictest.reason = "the call's time was not recorded"
        return strictest

    def on_call(self, past: PastCall, state: State) -> None:
        try:
            amount = self._amount(past.call)
        except (_Unusable, MissingEvidence):
            amount = UNBOUNDED
        for name in self._charged_budgets(past.call):
            charge = Charge(past.number, Decimal(1), amount, self._time(past.call), past.certain and name != _ANY_VALUE)
            Tally(state, name, self._window).add(charge)

    def on_denial(self, past: PastCall, state: State) -> None:
        self._revise(past, state, certain=None)

    def on_result(self, past: PastCall, outcome: Outcome, state: State) -> None:
        certain = None if outcome.status == "failed" else past.certain and outcome.status == "executed"
        self._revise(past, state, certain=certain)

    def on_gap(self, gap: Gap, state: State) -> None:
        calls = UNBOUNDED if gap.calls is None else Decimal(gap.calls)
        Tally(state, _ANY_VALUE, self._window).add(Charge(None, calls, UNBOUNDED, None, certain=False))

    def at_least_as_strict(self, other: Gate) -> bool:
        if not isinstance(other, Budget):
            return False
        limits = ("max_calls", "max_total", "window", "count")
        return (
            (self.same_but_for(other, "arg", *limits) if other.arg is None else sees_as_much(self, other, *limits))
            and at_most(self.max_calls, other.max_calls)
            and at_most(self.max_total, other.max_total)
            and at_most(other._window, self._window)
            and self.count in ("attempts", other.count)
        )

    def parts(self) -> Iterable[Mapping[str, Any]]:
        has_both = self.max_calls is not None and self.max_total is not None
        return [{"max_calls": None}, {"max_total": None, "arg": None, "required": False}] if has_both else []

    def probes(self) -> Iterable[Probe]:
        shared = {} if self.per is None else {self.per: "a1"}
        overdrawn = [] if self.max_calls is None else [Probe(repeats=self.max_calls)]
        overdrawn += [Probe(shared | dict.fromkeys(self.paths.written, 1), repeats=each.repeats) for each in overdrawn]
        for calls in _INSTALMENTS if self.max_total is not None else ():
            share = Decimal(str(self.max_total)) / calls
            amounts = (_plain(share // 1 + 1), _plain(round(share, 2)))
            overdrawn += (
                Probe(shared | {path: amount}, repeats=calls - 1) for amount in amounts for path in self.paths.written
            )
        yield from overdrawn
        for wait in () if self._window is None else (self._window + 1, max(self._window - 1, self._window / 2)):
            yield from (each._replace(seconds_later=wait) for each in overdrawn if each.repeats)
        yield from (Probe({path: "b2"}) for path in shared)
        yield from each_value(self, [1]) if self.arg else ()

    def _revise(self, past: PastCall, state: State, *, certain: bool | None) -> None:
        for name in self._charged_budgets(past.call):
            Tally(state, name, self._window).revise(past.number, certain=certain and name != _ANY_VALUE)

    def _compare(self, spent: Spent, elsewhere: Spent, amount: Decimal) -> Iterator[Answer]:
        scope = (f" for this {self.per}" if self.per else "") + (f" within {self._window:g} s" if self._window else "")
        limits = (
            ("max_calls", self.max_calls, spent.calls, elsewhere.calls, Decimal(1), "the number of calls"),
            ("max_total", self.max_total, spent.total, elsewhere.total, amount, f"the total of {self._named}"),
        )
        for rule, limit, (least, most), (_, stray), cost, what in limits:
            if limit is None:
                continue
            actual, bound = EXACT.add(least, cost), Decimal(str(limit))
            answer = Answer("allow", rule, "", self.reads, limit, _plain(actual), spent.latest)
            if actual > bound:
                answer.action, answer.reason = "object", f"{what}{scope} would be above {limit}"
            elif EXACT.add(EXACT.add(most, stray), cost) > bound:
                answer.action, answer.reason = "unknown", f"{what}{scope} depends on what was not recorded earlier"
                answer.relied_on = sorted({*spent.latest, *elsewhere.latest})
            yield answer

    @property
    def _named(self) -> str:
        return " and ".join(self.paths.written)

    def _time(self, call: ToolCall) -> float | None:
        return None if self._window is None else to_seconds(call.timestamp)

    def _amount(self, call: ToolCall) -> Decimal:
        total = Decimal(0)
        for place, value in self.paths.items(call) if self.arg is not None else ():
            number = to_number(value)
            if number is None:
                raise _Unusable(place)
            total = EXACT.add(total, Decimal(repr(max(number, 0))))
        return total

    def _budgets(self, call: ToolCall) -> list[str]:
        """A call with no value for `per` shares one budget with all such calls, and one with several is in each."""
        if self._per is None:
            return [_WHOLE_SESSION]
        values = [value for _, value in self._per.items(call)] or [None]
        return list(dict.fromkeys(value_key(value, "name") for value in values))

    def _charged_budgets(self, call: ToolCall) -> list[str]:
        """The whole session is tallied too, so that taking `per` out of an enforced policy refills nothing."""
        with suppress(MissingEvidence):
            return list(dict.fromkeys([*self._budgets(call), _WHOLE_SESSION]))
        return [_ANY_VALUE]


def _plain(number: Decimal) -> float:
    return int(number) if number == number.to_integral_value() else float(number)


def _window_seconds(window: float | str) -> float:
    written = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) ?([smhd]?)", window) if isinstance(window, str) else None
    seconds = float(written[1]) * _SECONDS[written[2] or "s"] if written else window
    if isinstance(seconds, str) or seconds <= 0:
        raise SettingError(
            "window", f"'{window}' is not a length of time", 'write seconds, or "90s", "10m", "24h", "7d"'
        )
    return seconds
