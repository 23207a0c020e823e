from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from gatekeeper.plugin import Answer, ArgumentPaths, Context, Pattern, ToolCall
from gatekeeper_gates._hiding import HidingGate
from gatekeeper_gates._masking import HiddenPart


@dataclass(kw_only=True)
class ResultPattern(HidingGate):
    """Withholds a result in which a pattern is found, or with action = "redact" masks each match."""

    type = "pattern"
    stage = "result"

    pattern: Annotated[str, "an RE2 regular expression, searched for in every text, key and number"]
    ignore_case: Annotated[bool, "match in any letter case"] = False

    def prepare(self) -> None:
        self._pattern = Pattern(self.pattern, ignore_case=self.ignore_case)
        self._result = ArgumentPaths("result")

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        # The model is shown the reason, and a literal pattern would tell it the very text that was withheld.
        return self.search(call, self._result, self._find, lambda hit: f"{hit.label} matches the gate's pattern")

    def _find(self, text: str, key: str) -> Iterator[HiddenPart]:
        return (HiddenPart(start, end, "pattern") for start, end in self._pattern.find_all(text))
