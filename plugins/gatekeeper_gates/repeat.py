from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from gatekeeper.plugin import (
    Answer,
    ArgumentGate,
    Context,
    Gap,
    Gate,
    MissingEvidence,
    PastCall,
    Probe,
    SettingError,
    State,
    ToolCall,
)
from gatekeeper_gates._occurrences import Occurrences, identity, lost_calls, note_gap, spellings
from gatekeeper_gates._strictness import each_value, paths_to_probe

_DEPENDS = "the number of identical calls depends on what was not recorded earlier"
# Past this many ways to write the numbers of one call, a further one counts as all of them.
_MOST_SPELLINGS = 32


@dataclass(kw_only=True)
class Repeat(ArgumentGate):
    """Objects when a tool is called too often with the same arguments, or the same values of `arg`."""

    type = "repeat"
    direct = True
    arg_is_optional = True
    history_only_tightens = True

    max: Annotated[int, "how often the same call may be made"]

    def prepare(self) -> None:
        super().prepare()
        if self.max < 1:
            raise SettingError("max", "'max' must be at least 1", "to stop every call, use forbidden_tool")

    def check(self, call: ToolCall, context: Context) -> Answer:
        state = context.state
        unseen = Occurrences(state, _unseen(call))
        doubtful = unseen.possible + lost_calls(state)
        try:
            alike = _Alike(state, self._compared(call)).matching()
        except MissingEvidence:
            if isinstance(call.arguments, str) or state.get(_peak(call), 0) + doubtful >= self.max:
                raise
            return Answer("allow", "max", "", self._evidence, self.max)
        sure, possible = sum(each.sure for each in alike), sum(each.possible for each in alike)
        calls = sorted(number for each in alike for number in each.sure_calls)[-5:]
        answer = Answer("allow", "max", "", self._evidence, self.max, sure + 1, calls)
        answer.more_calls = sure - len(calls)
        if sure >= self.max:
            answer.action, answer.reason = "object", f"the number of identical calls would be above {self.max}"
        elif sure + possible + doubtful >= self.max:
            answer.action, answer.reason = "unknown", _DEPENDS
            answer.relied_on = sorted(
                {*calls, *(number for each in (*alike, unseen) for number in each.possible_calls)}
            )
            answer.more_calls = sure + possible + unseen.possible - len(answer.relied_on)
        return answer

    def on_call(self, past: PastCall, state: State) -> None:
        try:
            alike = _Alike(state, self._compared(past.call))
        except MissingEvidence:
            Occurrences(state, _unseen(past.call)).add(past.number, certain=False)
            return
        alike.own().add(past.number, certain=past.certain)
        most = sum(each.sure + each.possible for each in alike.matching(any_spelling=True))
        if most > state.get(_peak(past.call), 0):
            state[_peak(past.call)] = most

    def on_denial(self, past: PastCall, state: State) -> None:
        try:
            _Alike(state, self._compared(past.call)).own().remove(past.number, certain=past.certain)
        except MissingEvidence:
            Occurrences(state, _unseen(past.call)).remove(past.number, certain=False)

    def on_gap(self, gap: Gap, state: State) -> None:
        note_gap(gap, state)

    def carries_over(self, earlier: Gate) -> bool:
        return isinstance(earlier, Repeat) and self.paths.steps == earlier.paths.steps

    def at_least_as_strict(self, other: Gate) -> bool:
        return isinstance(other, Repeat) and self.same_but_for(other, "max") and self.max <= other.max

    def probes(self) -> Iterable[Probe]:
        yield Probe(repeats=self.max)
        yield Probe(dict.fromkeys(paths_to_probe(self), "a1"), repeats=self.max)
        yield from each_value(self, ["b2"])

    @property
    def _evidence(self) -> Sequence[str]:
        return self.paths.written or ("arguments",)

    def _compared(self, call: ToolCall) -> list[Any]:
        return [call.tool.casefold(), [value for _, value in self.paths.values(call)]]


class _Alike:
    """The calls that differ from one at most in how numbers are written. 7 repeats "7" and "007"; those two differ."""

    def __init__(self, state: State, compared: list[Any]) -> None:
        self._state, self._name, self._spelling = state, identity(compared), spellings(compared)
        self._known: list[list[str]] = state.get(f"spellings {self._name}", [])

    def own(self) -> Occurrences:
        """Where this call is counted."""
        if any(self._spelling) and self._spelling not in self._known and len(self._known) < _MOST_SPELLINGS:
            self._known = self._state[f"spellings {self._name}"] = [*self._known, self._spelling]
        is_known = self._spelling in self._known
        return Occurrences(self._state, f"{self._name} {self._known.index(self._spelling)}" if is_known else self._name)

    def matching(self, *, any_spelling: bool = False) -> list[Occurrences]:
        names = [
            f"{self._name} {position}"
            for position, other in enumerate(self._known)
            if any_spelling or all(a == b or not (a and b) for a, b in zip(self._spelling, other, strict=True))
        ]
        return [Occurrences(self._state, name) for name in (self._name, *names)]


def _unseen(call: ToolCall) -> str:
    """Names the calls of this tool whose arguments were not recorded, and so may equal any."""
    return f"unseen {identity(call.tool.casefold())}"


def _peak(call: ToolCall) -> str:
    """Names the highest count that any one call of this tool has reached."""
    return f"peak {identity(call.tool.casefold())}"
