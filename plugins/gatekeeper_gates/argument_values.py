import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from gatekeeper.plugin import Answer, ArgumentGate, Context, Gate, Probe, ToolCall, to_number
from gatekeeper_gates._numbers import unusable
from gatekeeper_gates._strictness import by_argument, each_value, sees_as_much


@dataclass(kw_only=True)
class ArgumentValues(ArgumentGate):
    """Objects when a value is not one of those listed."""

    type = "argument_values"
    direct = True

    allow: Annotated[list[str | bool | float], "the values that may be used"]
    ignore_case: Annotated[bool, "compare text in any letter case"] = False

    def prepare(self) -> None:
        super().prepare()
        # Kept apart because Python takes true for 1. A boolean is the same as its JSON text, as it is to a host.
        self._numbers = {value for value in self.allow if not isinstance(value, (str, bool))}
        self._texts = {self._text(value) for value in self.allow if isinstance(value, (str, bool))}

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        answer = None
        for place, value in self.paths.items(call):
            if isinstance(value, (str, int, float)) and self._text(value) in self._texts:
                continue
            number = to_number(value) if self._numbers else None
            if number in self._numbers:
                continue
            if number is None and self._numbers and not self._texts:
                return unusable(place)
            reason = f"{place.label} is not one of the allowed values"
            answer = answer or Answer("object", "allow", reason, (place.label,))
            # After an ask, a later value may still be unusable, which blocks.
            if self.action != "ask" or self._texts:
                break
        return answer

    def at_least_as_strict(self, other: Gate) -> bool:
        if not (isinstance(other, ArgumentValues) and sees_as_much(self, other, "allow", "ignore_case")):
            return False
        # A list of numbers alone blocks other values even where the gate asks, and an empty list does not.
        if other._numbers and not (other._texts or self._numbers or self.blocks):
            return False
        if self._texts and self.ignore_case and not other.ignore_case:
            return False
        return self._numbers <= other._numbers and set(map(other._text, self._texts)) <= other._texts

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return by_argument(self)

    def probes(self) -> Iterable[Probe]:
        recased = [value.swapcase() for value in self.allow if isinstance(value, str)]
        return each_value(self, [*self.allow, "other", max(self._numbers, default=0) + 1, *recased])

    def _text(self, value: str | float) -> str:
        text = value if isinstance(value, str) else json.dumps(value)
        return text.casefold() if self.ignore_case else text
