from collections.abc import Iterable, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Annotated, Any

from gatekeeper.plugin import Answer, ArgumentGate, Context, Gate, Probe, ToolCall, rewritten
from gatekeeper_gates._strictness import each_value


@dataclass(kw_only=True)
class SetArgument(ArgumentGate):
    """Rewrites an argument to a fixed value, and adds it if it is absent."""

    type = "set_argument"
    direct = True
    actions = ("mutate", "ask", "block")

    value: Annotated[Any, "the value that the argument must have"]

    @property
    def can_rewrite(self) -> bool:
        return True

    @property
    def writes(self) -> Sequence[str]:
        return self.paths.written

    def check(self, call: ToolCall, context: Context) -> Answer:
        # Copied, because the tool may change what it is given.
        changes = [(place, deepcopy(self.value)) for place, _ in self.paths.values(call)]
        named = " and ".join(self.paths.written)
        try:
            arguments = rewritten(call, changes)
        except (TypeError, IndexError):
            return Answer("block", "unusable", f"the arguments have no place for {named}", self.paths.written)
        return Answer(
            "mutate", "value", f"{named} must have the policy's value", self.paths.written, arguments=arguments
        )

    def at_least_as_strict(self, other: Gate) -> bool:
        return self.same_but_for(other)

    def probes(self) -> Iterable[Probe]:
        yield Probe(dict.fromkeys(self.paths.written, self.value))
        yield from each_value(self, (not self.value if isinstance(self.value, bool) else "other", None))
