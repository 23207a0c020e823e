from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from gatekeeper.plugin import Answer, ArgumentGate, Context, Gate, Pattern, Probe, Screen, ToolCall
from gatekeeper_gates._strictness import by_argument, each_value, sees_as_much


@dataclass(kw_only=True)
class ArgumentPattern(ArgumentGate):
    """Objects when a pattern is found in an argument, by default in any text value."""

    type = "argument_pattern"
    direct = True
    arg_is_optional = True

    pattern: Annotated[str, "an RE2 regular expression, searched for anywhere in the text"]
    ignore_case: Annotated[bool, "match in any letter case"] = False

    def prepare(self) -> None:
        super().prepare()
        self._pattern = Pattern(self.pattern, ignore_case=self.ignore_case)

    def screen(self, tool: str) -> Screen | None:
        # Text with brackets may be JSON, and hold more text, which only `check` looks into.
        find, signs = self._pattern.find, (*self._pattern.literals, "[", "{")
        needs_search = not self._pattern.literals

        def clears(value: object) -> bool:
            if type(value) is not str:
                return False
            for sign in signs:
                if sign in value:
                    return False
            return not (needs_search and find(value))

        return None if self.paths.key is None else (self.paths.key, clears)

    def check(self, call: ToolCall, context: Context) -> Answer | None:
        for place, text in self.paths.texts(call):
            if span := self._pattern.find(text):
                evidence = (place.label, f"offset {span[0]}", f"length {span[1] - span[0]}")
                return Answer("object", "pattern", f"{place.label} matches {self.pattern}", evidence)
        return None

    def at_least_as_strict(self, other: Gate) -> bool:
        is_alike = sees_as_much(self, other, "pattern", "ignore_case")
        return is_alike and isinstance(other, ArgumentPattern) and self._pattern.covers(other._pattern)

    def parts(self) -> Iterable[Mapping[str, Any]]:
        return by_argument(self)

    def probes(self) -> Iterable[Probe]:
        texts = self._pattern.examples()
        return each_value(self, [*texts, "plain", *map(str.swapcase, texts), *(f"a {text} z" for text in texts)])
