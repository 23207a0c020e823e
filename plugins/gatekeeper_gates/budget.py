import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, Literal

from gatekeeper.plugin import (
    Answer,
    ArgumentGate,
    ArgumentPaths,
    Context,
    Gap,
    MissingEvidence,
    Outcome,
    PastCall,
    Place,
    SettingError,
    State,
    ToolCall,
    to_number,
    to_seconds,
    value_key,
)
from gatekeeper_gates._numbers import unusable
from gatekeeper_gates._tally import EXACT, UNBOUNDED, Charge, Spent, Tally

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_WHOLE_SESSION = "all"
# Charges that cannot be told to belong to one value of `per`, and so may belong to any.
_ANY_VALUE = "any"
_STRICTNESS = ("allow", "unknown", "object")


class _Unusable(Exception):
    def __init__(self, place: Place) -> None:
        self.place = place


@dataclass(kw_only=True)
class Budget(ArgumentGate):
    """Objects when a call would take the session past a number of calls or a total."""

    type = "budget"
    direct = True
    arg_is_optional = True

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
