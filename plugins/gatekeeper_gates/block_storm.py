from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

from gatekeeper.plugin import Answer, Context, Gap, Gate, PastCall, Probe, SettingError, State, ToolCall
from gatekeeper_gates._occurrences import Occurrences, lost_calls, note_gap


@dataclass(kw_only=True)
class BlockStorm(Gate):
    """Objects once the session has been blocked a number of times, on any tool."""

    type = "block_storm"
    direct = True

    max: Annotated[int, "the number of blocks after which it objects"]

    def prepare(self) -> None:
        if self.max < 1:
            raise SettingError("max", "'max' must be at least 1", "to stop every call, use forbidden_tool")

    @property
    def reads(self) -> Sequence[str]:
        return ()

    @property
    def watches(self) -> Sequence[str]:
        return ("*",)

    def check(self, call: ToolCall, context: Context) -> Answer:
        blocks = Occurrences(context.state, "blocks")
        answer = Answer("allow", "max", "", (), self.max, blocks.sure, blocks.sure_calls)
        if blocks.sure >= self.max:
            answer.action, answer.reason = "object", f"the session's blocked calls have reached {self.max}"
        elif blocks.sure + blocks.possible + lost_calls(context.state) >= self.max:
            answer.action, answer.reason = "unknown", "the number of blocks depends on what was not recorded earlier"
            answer.relied_on = sorted({*blocks.sure_calls, *blocks.possible_calls})
        answer.more_calls = blocks.sure + blocks.possible * (answer.action == "unknown") - len(answer.relied_on)
        return answer

    def on_block(self, past: PastCall, state: State) -> None:
        Occurrences(state, "blocks").add(past.number, certain=past.certain)

    def on_gap(self, gap: Gap, state: State) -> None:
        note_gap(gap, state)

    def at_least_as_strict(self, other: Gate) -> bool:
        return isinstance(other, BlockStorm) and self.same_but_for(other, "max") and self.max <= other.max

    def probes(self) -> Iterable[Probe]:
        return [Probe(blocks=self.max)]
