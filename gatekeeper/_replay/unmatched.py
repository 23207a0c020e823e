"""Gates that a capture never exercised. A clean report says nothing about them."""

from dataclasses import dataclass
from typing import Literal

from gatekeeper._model.events import ToolCall
from gatekeeper._policy.answer import MissingEvidence
from gatekeeper._policy.compiled_gate import CompiledGate
from gatekeeper._policy.policy import Policy, compiled_of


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
    """Looks at calls until each gate has matched one, after which a call costs one look-up."""

    def __init__(self, **policies: Policy) -> None:
        self._gates = [(side, gate) for side, policy in policies.items() for gate in compiled_of(policy).gates]
        self._waiting: dict[str, list[CompiledGate]] = {}
        self._called: set[CompiledGate] = set()
        self._matched: set[CompiledGate] = set()
        self._answered: set[str] = set()

    def see(self, call: ToolCall) -> None:
        waiting = self._waiting.get(call.tool)
        if waiting is None:
            gates = [gate for _, gate in self._gates if call.tool in gate.tools]
            self._called.update(gates)
            waiting = self._waiting[call.tool] = [gate for gate in gates if _needs_a_value(gate)]
        if waiting and (found := [gate for gate in waiting if gate in self._matched or _has_a_value(gate, call)]):
            self._matched.update(found)
            self._waiting[call.tool] = [gate for gate in waiting if gate not in self._matched]

    def see_result(self, call: ToolCall) -> None:
        self._answered.add(call.tool)

    def unmatched(self) -> list[Unmatched]:
        found = []
        for side, gate in self._gates:
            if gate not in self._called:
                found.append(Unmatched(side, gate.id, "tools", gate.tools.written, gate.spec.source))
            elif gate.gate.stage == "result" and not any(tool in gate.tools for tool in self._answered):
                found.append(Unmatched(side, gate.id, "results", gate.tools.written, gate.spec.source))
            elif _needs_a_value(gate) and gate not in self._matched:
                found.append(Unmatched(side, gate.id, "arg", tuple(gate.gate.reads or ()), gate.spec.source))
        return found


def _needs_a_value(gate: CompiledGate) -> bool:
    return gate.gate.stage == "call" and bool(gate.gate.reads) and not gate.gate.writes


def _has_a_value(gate: CompiledGate, call: ToolCall) -> bool:
    try:
        return gate.paths is not None and any(value is not None for _, value in gate.paths.values(call))
    except (MissingEvidence, RecursionError):
        return False
