"""Gates that a capture never exercised. A clean report says nothing about them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from gatekeeper._model.events import ToolCall
from gatekeeper._policy.answer import MissingEvidence
from gatekeeper._policy.compiled_gate import CompiledGate
from gatekeeper._policy.policy import Policy, compiled_of
from gatekeeper._replay.track import Track


@dataclass(frozen=True)
class Unmatched:
    """A gate none of whose `tools`, or none of whose argument paths, matched anything."""

    side: str
    gate: str
    setting: Literal["tools", "arg", "results"]
    """`results`: a result gate whose tools were called, but have no recorded result."""
    names: tuple[str, ...]
    source: str | None


class MatchFinder:
    """Follows which gates have met a call of their tools, and which a value at their paths."""

    def __init__(self, policies: Sequence[Policy | None]) -> None:
        self.gates = [(side, gate) for side, each in enumerate(policies) if each for gate in compiled_of(each).gates]
        self._called: set[CompiledGate] = set()
        self._matched: set[CompiledGate] = set()

    def see_tool(self, tool: str) -> list[CompiledGate]:
        """Returns the tool's gates that wait for a value."""
        gates = [gate for _, gate in self.gates if tool in gate.tools]
        self._called.update(gates)
        return [gate for gate in gates if _needs_a_value(gate)]

    def see_values(self, call: ToolCall, waiting: list[CompiledGate]) -> None:
        """Takes the gates that need wait no longer out of `waiting`."""
        self._matched.update(gate for gate in waiting if gate not in self._matched and _has_a_value(gate, call))
        waiting[:] = [gate for gate in waiting if gate not in self._matched]

    def found(self) -> list[tuple[bool, bool]]:
        """What it has seen, for `add` in another process."""
        return [(gate in self._called, gate in self._matched) for _, gate in self.gates]

    def add(self, found: list[tuple[bool, bool]]) -> None:
        for (_, gate), (called, matched) in zip(self.gates, found, strict=True):
            self._called.update([gate] * called)
            self._matched.update([gate] * matched)

    def unmatched(self, sides: Sequence[str], tracks: Iterable[Track]) -> list[Unmatched]:
        answered = {tool for track in tracks for tool in track.answered or ()}
        found = []
        for side, gate in self.gates:
            if gate not in self._called:
                found.append(Unmatched(sides[side], gate.id, "tools", gate.tools.written, gate.spec.source))
            elif gate.gate.stage == "result" and not any(tool in gate.tools for tool in answered):
                found.append(Unmatched(sides[side], gate.id, "results", gate.tools.written, gate.spec.source))
            elif _needs_a_value(gate) and gate not in self._matched:
                found.append(Unmatched(sides[side], gate.id, "arg", tuple(gate.gate.reads or ()), gate.spec.source))
        return found


def _needs_a_value(gate: CompiledGate) -> bool:
    return gate.gate.stage == "call" and bool(gate.gate.reads) and not gate.gate.writes


def _has_a_value(gate: CompiledGate, call: ToolCall) -> bool:
    try:
        return gate.paths is not None and any(value is not None for _, value in gate.paths.values(call))
    except (MissingEvidence, RecursionError):
        return False
