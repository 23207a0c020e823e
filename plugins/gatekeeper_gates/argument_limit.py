from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from gatekeeper.plugin import Answer, Context, Gate, ToolCall, to_number
from gatekeeper_gates._numbers import unusable
from gatekeeper_gates._range_gate import RangeGate


@dataclass(kw_only=True)
class ArgumentLimit(RangeGate):
    """Objects when a number is outside a range."""

    type = "argument_limit"

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        answer = None
        for place, value in self.paths.items(call):
            number = to_number(value)
            if number is None:
                return unusable(place)
            if answer is None or answer.action == "allow":
                answer = self.compare(place, number)
            # After an ask, a later value may still be unusable, which blocks.
            if answer.action == "object" and self.action != "ask":
                break
        return answer

    def at_least_as_strict(self, other: Gate) -> bool:
        return self.narrows(other)

    def parts(self) -> Iterable[Mapping[str, Any]]:
        bounds = [{}] if self.min is None or self.max is None else [{"min": None}, {"max": None}]
        return [{"arg": path, **bound} for path in self.paths.written for bound in bounds]
