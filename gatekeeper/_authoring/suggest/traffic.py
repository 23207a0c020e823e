"""One pass over a capture that keeps only counts, extremes and small sets."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from gatekeeper._authoring.suggest.fields import Field, FieldKey, values_in
from gatekeeper._authoring.suggest.words import is_lookup, is_parameter
from gatekeeper._capture.pairing import CallPairer
from gatekeeper._capture.reading import Reading
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Approval, Event, Gap, SessionEnd, SessionEvent, ToolCall, ToolResult
from gatekeeper._model.hosts.spelling import Spelling, respelt, spelling_in, ways_to_spell, without_log_arguments
from gatekeeper._model.sameness import value_key
from gatekeeper._model.values import parse_arguments

MOST_TOOLS = 2000
_MOST_FIELDS = 128
_MOST_MASKS = 64
_MOST_REMEMBERED = 1000


class Earlier(NamedTuple):
    """A lookup that had succeeded, with the argument in which it had the same value, if any."""

    tool: str
    same: str | None


@dataclass(slots=True, eq=False)
class Tool:
    """Everything known about one tool. Policies ignore letter case, so its spellings count as one."""

    name: str
    lookup: bool
    calls: int = 0
    sessions: int = 0
    without_arguments: int = 0
    """Calls whose arguments were unrecorded or broken."""
    masks: Counter[tuple[str, ...]] = field(default_factory=Counter)
    fields: dict[FieldKey, Field] = field(default_factory=dict)
    always_after: set[Earlier] = field(default_factory=set)


class _Open(NamedTuple):
    tool: Tool
    turn: int | str | None
    values: list[tuple[str, bytes]]


@dataclass(slots=True)
class _SessionTraffic:
    number: int
    calls: int = 0
    changes: int = 0
    turn: int | str | None = None
    tools: set[Tool] = field(default_factory=set)
    totals: dict[Field, float] = field(default_factory=dict)
    pairer: CallPairer[_Open] = field(default_factory=CallPairer)
    this_turn: list[_Open] = field(default_factory=list)
    """Successes that the model has not seen yet."""
    succeeded: set[str] = field(default_factory=set)
    looked_up: set[tuple[str, str, bytes]] = field(default_factory=set)

    def reveal(self, call: _Open) -> None:
        self.succeeded.add(call.tool.name)
        if len(self.looked_up) < _MOST_REMEMBERED:
            self.looked_up.update((call.tool.name, *each) for each in call.values)


class Traffic:
    """Whatever it forgets to stay small can only lose a gate, and never makes one stop this traffic."""

    def __init__(self, events: Iterable[Event]) -> None:
        self.reading = Reading()
        """Its `sessions` are those with calls."""
        self.tools: dict[str, Tool] = {}
        self.has_gaps = False
        self.most_calls = 0
        self.most_changes = 0
        """Calls in one session of tools that are not lookups."""
        self.sessions_with_changes = 0
        self._sessions: dict[str, _SessionTraffic] = {}
        self._spellings: dict[tuple[str, str], Spelling] = {}
        for event in self.reading.session_events(events):
            self._add(event)
        self._sessions.clear()

    def _add(self, event: SessionEvent) -> None:
        if isinstance(event, ToolCall) and event.hides_calls:
            # No hook sees the wrapper itself, and budgets would be learnt too low.
            self.has_gaps = True
        elif isinstance(event, ToolCall):
            self._call(event if event.coding_agent is None else self._as_first_spelt(event))
        elif isinstance(event, Gap):
            self.has_gaps = True
        elif isinstance(event, SessionEnd):
            self._sessions.pop(event.session, None)
        elif isinstance(event, (ToolResult, Approval)) and (session := self._sessions.get(event.session)):
            _answer(session, event)

    def _as_first_spelt(self, call: ToolCall) -> ToolCall:
        """Gates take a tool's spellings for one tool, and live, never see what only a log has."""
        call = without_log_arguments(replace(call, arguments=parse_arguments(call.arguments)))
        key = str(call.coding_agent), ways_to_spell(call.coding_agent, call.tool)[0].name
        return respelt(call, self._spellings.setdefault(key, spelling_in(call)))

    def _call(self, call: ToolCall) -> None:
        session, tool = self._session(call.session), self._tool(call.tool)
        self.reading.calls += 1
        tool.calls += 1
        tool.sessions += tool not in session.tools
        session.tools.add(tool)
        session.calls += 1
        if not tool.lookup:
            self.sessions_with_changes += not session.changes
            session.changes += 1
        self.most_calls = max(self.most_calls, session.calls)
        self.most_changes = max(self.most_changes, session.changes)
        arguments = parse_arguments(call.arguments)
        if not isinstance(arguments, dict):
            tool.without_arguments += 1
            arguments = {}
        if call.masked:
            tool.masks[tuple(call.masked) if len(tool.masks) < _MOST_MASKS else ("*",)] += 1
        _note_arguments(tool, session, arguments)
        _note_order(tool, session, call, {} if call.masked else arguments)

    def _session(self, name: str) -> _SessionTraffic:
        if name not in self._sessions:
            self.reading.sessions += 1
            self._sessions[name] = _SessionTraffic(self.reading.sessions)
        return self._sessions[name]

    def _tool(self, name: str) -> Tool:
        folded = name.casefold()
        if folded not in self.tools:
            if len(self.tools) == MOST_TOOLS:
                problem = f"the traffic has more than {MOST_TOOLS:,} different tools"
                raise GatekeeperError(problem, hint="learn from one agent's captures at a time")
            self.tools[folded] = Tool(name, is_lookup(name))
        return self.tools[folded]


def _note_arguments(tool: Tool, session: _SessionTraffic, arguments: dict[str, Any]) -> None:
    present = set()
    for sent in values_in(arguments):
        seen = tool.fields.get(sent.key)
        if seen is None:
            if len(tool.fields) == _MOST_FIELDS:
                continue
            seen = tool.fields[sent.key] = Field(sent.key)
        seen.sessions += seen not in session.totals
        total = session.totals[seen] = session.totals.get(seen, 0) + seen.note(sent, session.number)
        seen.highest_total = max(seen.highest_total, total)
        present.add(seen)
    for seen in present:
        seen.calls += 1


def _note_order(tool: Tool, session: _SessionTraffic, call: ToolCall, arguments: dict[str, Any]) -> None:
    """As the engine has it: a result counts from the turn after its call."""
    if call.turn is None or call.turn != session.turn:
        while session.this_turn:
            session.reveal(session.this_turn.pop())
    session.turn = call.turn
    values = _digests(arguments) if tool.lookup or tool.calls == 1 or tool.always_after else []
    if not tool.lookup and (tool.calls == 1 or tool.always_after):
        held = {Earlier(name, None) for name in session.succeeded} | {
            Earlier(name, key)
            for name in session.succeeded
            for key, digest in values
            if (name, key, digest) in session.looked_up
        }
        tool.always_after = held if tool.calls == 1 else tool.always_after & held
    if session.pairer.waiting == _MOST_REMEMBERED:
        session.pairer = CallPairer()
    session.pairer.add(call, _Open(tool, call.turn, values if tool.lookup else []))


def _digests(arguments: dict[str, Any]) -> list[tuple[str, bytes]]:
    from hashlib import blake2b

    return [
        (key, blake2b(value_key(value, "surely").encode(), digest_size=12).digest())
        for key, value in arguments.items()
        if (type(value) is str or (type(value) is int and value.bit_length() < 128)) and is_parameter(key)
    ][:_MOST_FIELDS]


def _answer(session: _SessionTraffic, event: ToolResult | Approval) -> None:
    paired = session.pairer.follow(event)
    if paired and paired.fate == "executed" and (call := paired.note).tool.lookup:
        if call.turn is None or call.turn != session.turn:
            session.reveal(call)
        elif len(session.this_turn) < _MOST_REMEMBERED:
            session.this_turn.append(call)
