"""A policy compiled into an index from tool name to the work that a call of it needs."""

from collections.abc import Sequence
from typing import NamedTuple

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.base import Screen
from gatekeeper._gate.history import HistoryReader
from gatekeeper._gate.patterns import ToolPatterns

# Tool names come from the model, so there may be no end to them.
MOST_CACHED_TOOLS = 10_000
MOST_REWRITES = 8


class Pipeline:
    """The gates that apply to one tool at one stage, in order."""

    __slots__ = ("each_alone", "gates", "recheck", "screens", "source")

    def __init__(
        self,
        tool: str,
        gates: Sequence[CompiledGate],
        stage: str,
        recheck: bool = False,
        source: str | None = None,
        polls: bool = False,
    ) -> None:
        self.gates = tuple(gate for gate in gates if gate.gate.stage == stage)
        self.each_alone: Sequence[Pipeline] = [Pipeline(tool, [gate], stage) for gate in self.gates if polls]
        """With `polls`, every gate is asked for its opinion, including those that the pipeline never gets to."""
        screens = [screen for gate in self.gates if not polls and (screen := gate.screen(tool))]
        self.screens: Sequence[Screen] | None = screens if len(screens) == len(self.gates) else None
        """Each gate's short cut, if they all have one."""
        self.recheck = recheck
        self.source = source


class Listener(NamedTuple):
    """A reader of history. It hears of a call to one of `tools`, if the `when` of `gate` holds."""

    owner: str
    reader: HistoryReader
    history: frozenset[str]
    tools: ToolPatterns
    gate: CompiledGate | None


class Plan(NamedTuple):
    """Everything that concerns one tool."""

    calls: Pipeline
    results: Pipeline
    listeners: tuple[Listener, ...]


class Plans(dict[str, Plan]):
    """Each tool's plan, worked out when the tool is first seen."""

    def __init__(self, gates: Sequence[CompiledGate], *, recheck: bool, source: str | None, polls: bool) -> None:
        self.gates = gates
        self.listeners = {
            owner: _listener(owner, reader, gate) for gate in gates for owner, reader in gate.readers.items()
        }
        self.has_result_gates = any(gate.gate.stage == "result" for gate in gates)
        self._settings = recheck, source, polls

    def __missing__(self, tool: str) -> Plan:
        if len(self) >= MOST_CACHED_TOOLS:
            self.clear()
        gates = [gate for gate in self.gates if tool in gate.tools]
        plan = self[tool] = Plan(
            Pipeline(tool, gates, "call", *self._settings),
            Pipeline(tool, gates, "result", *self._settings),
            tuple(listener for listener in self.listeners.values() if tool in listener.tools),
        )
        return plan


def _listener(owner: str, reader: HistoryReader, gate: CompiledGate) -> Listener:
    if reader is gate.gate and reader.watches is None:
        return Listener(owner, reader, reader.history, gate.tools, gate if gate.gate.when else None)
    return Listener(owner, reader, reader.history, ToolPatterns(reader.watches or ()), None)
