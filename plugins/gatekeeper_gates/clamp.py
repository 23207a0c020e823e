from dataclasses import dataclass, replace

from gatekeeper.plugin import Answer, Context, Gate, ToolCall, rewritten, to_number
from gatekeeper_gates._numbers import unusable
from gatekeeper_gates._range_gate import RangeGate


@dataclass(kw_only=True)
class Clamp(RangeGate):
    """Rewrites a number that is outside a range to the nearest limit."""

    type = "clamp"
    actions = ("mutate", "ask", "block")

    @property
    def can_rewrite(self) -> bool:
        return True

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        within, outside = None, []
        for place, value in self.paths.items(call):
            number = to_number(value)
            if number is None:
                return unusable(place)
            answer = self.compare(place, number)
            if answer.action == "allow":
                within = answer
            else:
                outside.append((place, answer))
        if not outside:
            return within
        arguments = rewritten(call, [(place, answer.threshold) for place, answer in outside])
        return replace(outside[0][1], action="mutate", arguments=arguments)

    def at_least_as_strict(self, other: Gate) -> bool:
        return self.narrows(other)
