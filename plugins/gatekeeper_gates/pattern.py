from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Annotated

from gatekeeper.plugin import Answer, ArgumentPaths, Context, Gate, Pattern, Probe, ToolCall
from gatekeeper_gates._hiding import HidingGate
from gatekeeper_gates._masking import BLOCK, HiddenPart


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

    def at_least_as_strict(self, other: Gate) -> bool:
        if not (isinstance(other, ResultPattern) and self.same_but_for(other, "pattern", "ignore_case")):
            return False
        if (self.pattern, self.ignore_case) == (other.pattern, other.ignore_case):
            return True
        # A match that is empty, or only a mask, does not count, and could take the place of one that does.
        literals = Pattern(self.pattern).literals
        return bool(literals) and all(each.strip(BLOCK) for each in literals) and self._pattern.covers(other._pattern)

    def probes(self) -> Iterable[Probe]:
        texts = self._pattern.examples()
        return [Probe({"result": text}) for text in (*texts, "plain", *map(str.swapcase, texts))]

    def _find(self, text: str, key: str) -> Iterator[HiddenPart]:
        return (HiddenPart(start, end, "pattern") for start, end in self._pattern.find_all(text))
