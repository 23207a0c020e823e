"""A policy compiled into an index from tool name to the work that a call of it needs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.context import GateParts
from gatekeeper._gate.base import Screen
from gatekeeper._gate.history import HistoryReader
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.events import ToolCall
from gatekeeper._model.hosts.spelling import Spelling, ways_to_spell

# Tool names come from the model, so there may be no end to them.
MOST_CACHED_TOOLS = 10_000
MOST_REWRITES = 8


class Pipeline:
    """The gates that apply to one tool at one stage, in order."""

    __slots__ = ("each_alone", "gates", "recheck", "screens", "source", "stage", "tool")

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
        self.tool, self.stage = tool, stage
        self.recheck = recheck
        self.source = source


class Listener(NamedTuple):
    """A reader of history. It hears of a call to one of `tools`, if the `when` of `gate` holds."""

    owner: str
    reader: HistoryReader
    history: frozenset[str]
    tools: ToolPatterns
    gate: CompiledGate | None
    wording: Any
    parts: GateParts | None = None
    """If its hooks need a context."""

    @property
    def defers(self) -> bool:
        """A charge that fails blocks its call, and a context is of its moment, so neither can wait."""
        return self.reader.defers and self.parts is None and "calls" not in self.history


class Plan(NamedTuple):
    """Everything that concerns one tool."""

    calls: Pipeline
    results: Pipeline
    listeners: tuple[Listener, ...]
    spelt_for: dict[str, Spelling]
    """For a tool with several spellings: the one in which each listener hears of it, by owner."""


class Plans(dict[str | tuple[str, str], Plan]):
    """Each tool's plan, worked out when the tool is first seen. A coding agent's tool is keyed with the agent."""

    def __init__(self, gates: Sequence[CompiledGate], *, recheck: bool, source: str | None, polls: bool) -> None:
        self.gates = gates
        self.listeners = {
            owner: _listener(owner, reader, gate) for gate in gates for owner, reader in gate.readers.items()
        }
        self.has_result_gates = any(gate.gate.stage == "result" for gate in gates)
        self.defers = any(each.defers for each in self.listeners.values())
        self.shares = any(gate.parts.shares for gate in gates)
        self._settings = recheck, source, polls

    def of(self, call: ToolCall) -> Plan:
        return self[call.tool if call.coding_agent is None else (call.coding_agent, call.tool)]

    def __missing__(self, key: str | tuple[str, str]) -> Plan:
        if len(self) >= MOST_CACHED_TOOLS:
            self.clear()
        agent, tool = (None, key) if isinstance(key, str) else key
        if len(ways_to_spell(agent, tool)) > 1:
            gates, listeners, spelt_for = self._respelt(agent, tool)
        else:
            gates = [gate for gate in self.gates if tool in gate.tools]
            listeners, spelt_for = [each for each in self.listeners.values() if tool in each.tools], {}
        calls, results = (Pipeline(tool, gates, stage, *self._settings) for stage in ("call", "result"))
        plan = self[key] = Plan(calls, results, tuple(listeners), spelt_for)
        return plan

    def _respelt(self, agent: str | None, tool: str) -> tuple[list[CompiledGate], list[Listener], dict[str, Spelling]]:
        from gatekeeper._engine.respelling import RespeltGate, spelling_for

        ways = ways_to_spell(agent, tool)
        keys = frozenset(key for way in ways for pair in way.keys.items() for key in pair)
        own = [way for way in ways if way.name == tool]
        gates = {
            gate: gate if [way] == own else RespeltGate(gate, way, keys)
            for gate in self.gates
            if (way := spelling_for(agent, tool, gate.tools, gate.wording, gate.gate.reads or ()))
        }
        spelt_for = {
            owner: way
            for owner, each in self.listeners.items()
            if (way := spelling_for(agent, tool, each.tools, each.wording, getattr(each.reader, "reads", ()) or ()))
        }
        heard = map(self.listeners.__getitem__, spelt_for)
        return list(gates.values()), [each._replace(gate=each.gate and gates[each.gate]) for each in heard], spelt_for


def _listener(owner: str, reader: HistoryReader, gate: CompiledGate) -> Listener:
    wording = gate.wording if reader is gate.gate else getattr(reader, "__dict__", {})
    parts = gate.parts if reader is gate.gate and (gate.parts.formulas or gate.parts.shares) else None
    if reader is gate.gate and reader.watches is None:
        return Listener(owner, reader, reader.history, gate.tools, gate if gate.gate.when else None, wording, parts)
    return Listener(owner, reader, reader.history, ToolPatterns(reader.watches or ()), None, wording, parts)
