from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from gatekeeper.plugin import (
    Answer,
    ArgumentGate,
    Context,
    Gap,
    MissingEvidence,
    PastCall,
    SettingError,
    State,
    ToolCall,
)
from gatekeeper_gates._occurrences import Occurrences, identity, lost_calls, note_gap

_DEPENDS = "the number of identical calls depends on what was not recorded earlier"


@dataclass(kw_only=True)
class Repeat(ArgumentGate):
    """Objects when a tool is called too often with the same arguments, or the same values of `arg`."""

    type = "repeat"
    direct = True
    arg_is_optional = True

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
            same = Occurrences(state, self._name(call))
        except MissingEvidence:
            if isinstance(call.arguments, str) or state.get(_peak(call), 0) + doubtful >= self.max:
                raise
            return Answer("allow", "max", "", self._evidence, self.max)
        answer = Answer("allow", "max", "", self._evidence, self.max, same.sure + 1, same.sure_calls)
        if same.sure >= self.max:
            answer.action, answer.reason = "object", f"the number of identical calls would be above {self.max}"
        elif same.sure + same.possible + doubtful >= self.max:
            answer.action, answer.reason = "unknown", _DEPENDS
            answer.relied_on = sorted({*same.sure_calls, *same.possible_calls, *unseen.possible_calls})
        return answer

    def on_call(self, past: PastCall, state: State) -> None:
        try:
            same = Occurrences(state, self._name(past.call))
        except MissingEvidence:
            Occurrences(state, _unseen(past.call)).add(past.number, certain=False)
            return
        same.add(past.number, certain=past.certain)
        if same.sure + same.possible > state.get(_peak(past.call), 0):
            state[_peak(past.call)] = same.sure + same.possible

    def on_denial(self, past: PastCall, state: State) -> None:
        try:
            Occurrences(state, self._name(past.call)).remove(past.number, certain=past.certain)
        except MissingEvidence:
            Occurrences(state, _unseen(past.call)).remove(past.number, certain=False)

    def on_gap(self, gap: Gap, state: State) -> None:
        note_gap(gap, state)

    @property
    def _evidence(self) -> Sequence[str]:
        return self.paths.written or ("arguments",)

    def _name(self, call: ToolCall) -> str:
        return identity([call.tool.casefold(), [value for _, value in self.paths.values(call)]])


def _unseen(call: ToolCall) -> str:
    """Names the calls of this tool whose arguments were not recorded, and so may equal any."""
    return f"unseen {identity(call.tool.casefold())}"


def _peak(call: ToolCall) -> str:
    """Names the highest count that any one call of this tool has reached."""
    return f"peak {identity(call.tool.casefold())}"
