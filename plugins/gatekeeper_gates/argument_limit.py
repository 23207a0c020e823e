from dataclasses import dataclass

from gatekeeper.plugin import Answer, Context, ToolCall, to_number
from gatekeeper_gates._numbers import RangeGate, unusable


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
