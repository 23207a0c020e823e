"""The base of the gates that have a `min` and a `max`."""

from collections.abc import Iterable
from dataclasses import dataclass
from sys import float_info
from typing import Annotated, Any

from gatekeeper.plugin import Answer, ArgumentGate, Gate, Place, Probe, Screen, SettingError
from gatekeeper_gates._strictness import at_most, each_value, sees_as_much


@dataclass(kw_only=True)
class RangeGate(ArgumentGate):
    """A gate with a range that numbers should be in."""

    direct = True

    min: Annotated[float | None, "the smallest number allowed"] = None
    max: Annotated[float | None, "the largest number allowed"] = None

    def prepare(self) -> None:
        super().prepare()
        if self.min is None and self.max is None:
            raise SettingError((), "the gate has no limit", "give 'min', 'max' or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise SettingError("min", f"'min' ({self.min}) is above 'max' ({self.max})", "no number could pass")
        self._bound = ("min", self.min) if self.max is None else ("max", self.max)

    def screen(self, tool: str) -> Screen | None:
        least, most = (
            -float_info.max if self.min is None else self.min,
            float_info.max if self.max is None else self.max,
        )

        def clears(value: Any) -> bool:
            return least <= value <= most if type(value) is int or type(value) is float else value is None

        return None if self.paths.key is None else (self.paths.key, clears)

    def compare(self, place: Place, number: float) -> Answer:
        """An objection that names the limit crossed, or an allow with the numbers compared."""
        label = place.label
        if self.max is not None and number > self.max:
            return Answer("object", "max", f"{label} is above {self.max}", (label,), self.max, number)
        if self.min is not None and number < self.min:
            return Answer("object", "min", f"{label} is below {self.min}", (label,), self.min, number)
        rule, limit = self._bound
        return Answer("allow", rule, "", (label,), limit, number)

    def narrows(self, other: Gate) -> bool:
        """The strictness rule. A limit and a clamp object to the same numbers, so one can stand in for the other."""
        if not isinstance(other, RangeGate) or type(other).__bases__ != (RangeGate,):
            return False
        if type(other) is not type(self):
            action = "block" if other.blocks or (other.required and other.action != "ask") else "ask"
            other = type(self)(arg=other.arg, required=other.required, min=other.min, max=other.max, action=action)
            other.prepare()
        starts_higher = other.min is None or (self.min is not None and self.min >= other.min)
        return sees_as_much(self, other, "min", "max") and starts_higher and at_most(self.max, other.max)

    def probes(self) -> Iterable[Probe]:
        sides = [(limit + step, limit) for limit, step in ((self.max, 1), (self.min, -1)) if limit is not None]
        return each_value(self, (number for side in sides for number in side))
