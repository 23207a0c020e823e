import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated

from gatekeeper.plugin import Answer, Context, Gate, Probe, SettingError, ToolCall, arguments_of

_NOTICE = "\n[truncated]"
_LONGEST_PROBE = 2_000_000


@dataclass(kw_only=True)
class ResultSize(Gate):
    """Withholds a result that is too long, or with action = "truncate" cuts it."""

    type = "size"
    stage = "result"
    actions = ("block", "truncate")
    direct = True

    max: Annotated[int, "the most characters allowed; a result that is not text is measured as JSON"]

    def prepare(self) -> None:
        if self.max < 0:
            raise SettingError("max", "'max' cannot be negative", "give a number of characters")

    @property
    def can_rewrite(self) -> bool:
        return self.action == "truncate"

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        result = arguments_of(call)["result"]
        if result is None:
            return None
        text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
        if len(text) <= self.max:
            return Answer("allow", "max", "", ("result",), self.max, len(text))
        answer = Answer("object", "max", f"result is over {self.max} characters", ("result",), self.max, len(text))
        if self.can_rewrite:
            # The notice counts, so that a recheck finds nothing more to cut.
            notice = _NOTICE if self.max > len(_NOTICE) else ""
            answer.action, answer.arguments = "mutate", {"result": text[: self.max - len(notice)] + notice}
        return answer

    def at_least_as_strict(self, other: Gate) -> bool:
        return isinstance(other, ResultSize) and self.same_but_for(other, "max") and self.max <= other.max

    def probes(self) -> Iterable[Probe]:
        return [Probe({"result": "x" * size}) for size in (self.max + 1, self.max) if size <= _LONGEST_PROBE]
