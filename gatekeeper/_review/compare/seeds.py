"""Sessions to start a search from: the policies' examples, and recorded ones."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.strictness import objects_to_all
from gatekeeper._model.caller import Caller, merged_caller
from gatekeeper._model.events import NOT_RECORDED, Event, Message, SessionInfo, ToolCall, ToolResult
from gatekeeper._model.native import native_record
from gatekeeper._policy.examples import parse_examples
from gatekeeper._review.compare.drafts import Draft, Record, call_record, completed, name_matching
from gatekeeper._review.compare.tools import ToolKind, tool_globs

_KEPT = (
    "type",
    "tool",
    "arguments",
    "timestamp",
    "agent",
    "cwd",
    "resolved",
    "coding_agent",
    "role",
    "text",
    "source",
    "caller",
)
_MOST_TOOLS = 6
_FIRST_EXAMPLES = 4
_MOST_SESSIONS = 200
_MOST_OPEN_SESSIONS = 2_000
_LONGEST_SESSION = 150


class Seeds:
    """What two policies themselves offer."""

    def __init__(self, *policies: CompiledPolicy) -> None:
        self._policies = policies

    def for_gate(self, gate: CompiledGate, tools: Sequence[ToolKind], *policies: CompiledPolicy) -> Iterator[Draft]:
        """Its own examples, other examples of its tools, a bare call, and then examples made over to its tools."""
        wanted = {_treatment(tool, policies): tool for tool in reversed(tools)}
        named = (ToolKind(name) for name in reversed(self.tool_names))
        wanted |= {key: tool for tool in named if (key := _treatment(tool, policies)) in wanted}
        targets = sorted(wanted.values(), key=lambda tool: (tool.name not in self.tool_names, bool(tool.coding_agent)))
        own_first = sorted(self._examples, key=lambda draft: gate.id not in self._examples[draft][0])
        examples = [self._examples[each][1] for each in own_first]
        fitting = [draft for draft in examples if _treatment(ToolKind(draft[-1]["tool"]), policies) in wanted]
        bare = [(_of_tool(call_record(tool.name), tool),) for tool in targets[:_MOST_TOOLS]]
        # A gate with many examples may use up the work that goes into seeds.
        yield from (*fitting[:_FIRST_EXAMPLES], *bare[:1], *fitting[_FIRST_EXAMPLES:], *bare[1:])
        for draft in (draft for draft in examples if draft[-1]["tool"] in gate.tools):
            yield from ((*draft[:-1], _of_tool(draft[-1], tool)) for tool in targets[:_MOST_TOOLS])
        yield from ((call_record(name),) for name in self.tool_names if name in gate.tools)

    @cached_property
    def tool_names(self) -> list[str]:
        """Those that the policies spell out."""
        names = [record["tool"] for _, draft in self._examples.values() for record in draft if "tool" in record]
        written = (name for policy in self._policies for globs in tool_globs(policy) for name in globs)
        names += [name for name in written if name_matching(name) == name]
        names += [name for policy in self._policies for gate in policy.gates for name in _compared_with_tool(gate)]
        return list(dict.fromkeys(names))

    @cached_property
    def _examples(self) -> dict[str, tuple[set[str], Draft]]:
        """Each start of an example that ends in a call, by its text, with the ids of the gates that have it."""
        found: dict[str, tuple[set[str], Draft]] = {}
        for gate in (gate for policy in self._policies for gate in policy.gates):
            for steps in parse_examples(gate.gate.examples):
                session = _SessionRecords()
                for step in steps:
                    session.add(step.event)
                for draft in ending_in_calls(tuple(map(completed, session.records))):
                    found.setdefault(repr(draft), (set(), draft))[0].add(gate.id)
        return found


def _treatment(tool: ToolKind, policies: Sequence[CompiledPolicy]) -> Hashable:
    """Equal for tools that meet the same gates."""
    gates = (gate for policy in policies for stage in ("call", "result") for gate in tool.pipeline(policy, stage).gates)
    return tuple((gate, repr(gate.spelling), objects_to_all(gate, tool.name)) for gate in gates)


def _of_tool(call: Record, tool: ToolKind) -> Record:
    return call | {"tool": tool.name} | ({"coding_agent": tool.coding_agent} if tool.coding_agent else {})


def _compared_with_tool(gate: CompiledGate) -> Iterator[str]:
    when, expressions = gate.condition_trees
    for node in (node for tree in (*when, *expressions.values()) for node in tree.walk()):
        if any(child[:2] == ("root", "tool") for child in node.children):
            from gatekeeper._conditions.aims import literals_in

            yield from (literal for literal in literals_in(node) if isinstance(literal, str) and literal)


def recorded_sessions(events: Iterable[Event], wanted: Callable[[ToolCall], bool]) -> dict[str, Draft]:
    """The starts of the first sessions that have a wanted call, by their ids."""
    sessions: dict[str, _SessionRecords] = {}
    chosen: dict[str, _SessionRecords] = {}
    for event in events:
        if not isinstance(event, (ToolCall, ToolResult, Message, SessionInfo)):
            continue
        session = chosen.get(event.session)
        if session is None and len(chosen) < _MOST_SESSIONS:
            if event.session not in sessions and len(sessions) == _MOST_OPEN_SESSIONS:
                del sessions[next(iter(sessions))]
            session = sessions.setdefault(event.session, _SessionRecords())
        if session is not None and len(session.records) < _LONGEST_SESSION:
            session.add(event)
            if isinstance(event, ToolCall) and wanted(event):
                chosen[event.session] = session
    return {name: tuple(session.records) for name, session in chosen.items()}


def ending_in_calls(session: Draft) -> Iterator[Draft]:
    return (session[:end] for end, record in enumerate(session, 1) if "tool" in record)


class _SessionRecords:
    """Each result is put into its call's record, so that a call can be dropped or repeated as one."""

    def __init__(self) -> None:
        self.records: list[Record] = []
        self._open: dict[Any, list[Record]] = {}
        self._caller: Caller | None = None

    def add(self, event: Event) -> None:
        if isinstance(event, SessionInfo):
            self._caller = merged_caller(self._caller, event.caller)
        if isinstance(event, ToolCall) and self._caller:
            event = replace(event, caller=merged_caller(self._caller, event.caller))
        if isinstance(event, (ToolCall, Message)):
            self.records.append({key: value for key, value in native_record(event).items() if key in _KEPT})
        if isinstance(event, ToolCall):
            self._open.setdefault(event.id, []).append(self.records[-1])
        elif isinstance(event, ToolResult) and self._open.get(event.id):
            call = self._open[event.id].pop()
            call |= {} if event.result is NOT_RECORDED else {"result": event.result}
            call |= {} if event.status == "executed" else {"status": event.status}
