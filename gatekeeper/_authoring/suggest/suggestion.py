"""Choosing the gates that the evidence can bear."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import PurePath
from typing import Any

from gatekeeper._authoring.suggest.argument_gates import argument_gates
from gatekeeper._authoring.suggest.gates import SuggestedGate, example
from gatekeeper._authoring.suggest.session_gates import call_budgets, orderings
from gatekeeper._authoring.suggest.tool_gates import can_be_gated, can_be_listed, pattern_of, tool_gates
from gatekeeper._authoring.suggest.traffic import Tool, Traffic
from gatekeeper._authoring.suggest.words import Privacy
from gatekeeper._capture.reading import envelope
from gatekeeper._gate.paths import ArgumentPaths
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event, Unreadable

DEFAULT_ALLOWANCE = 0.02
_MOST_FILES_NAMED = 3
# Where data can be sent matters most, so those gates are the first to draw on the allowance.
_PRIORITY = ("recipient", "domain", "argument_limit", "argument_values", "budget", "sequence")


@dataclass
class SuggestionSummary:
    """What was learnt from."""

    files: int = 0
    sessions: int = 0
    """Those with calls."""
    calls: int = 0
    tools: int = 0
    unreadable: int = 0
    unsupported: int = 0
    calls_left_out: int = 0
    """Calls of tools whose names hold a secret or cannot be written. The policy does not list them."""
    expected_false_alarms: float = 0
    """The share of calls in similar traffic that the enforced gates are estimated to stop."""


@dataclass
class Suggestion:
    """A policy learnt from traffic. With no calls to learn from, it has no gates."""

    summary: SuggestionSummary
    gates: list[SuggestedGate] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    """The first few files, without their folders."""
    unlimited_tools: list[str] = field(default_factory=list)
    """Tools that may change something, and whose arguments no enforced gate limits."""
    unreadable: list[Unreadable] = field(default_factory=list)
    envelope: dict[str, Any] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper suggest --format json` prints."""
        evidence = ("basis", "calls", "sessions", "false_alarms", "misfits", "observes_because")
        return {
            "schema": "gatekeeper.suggest/1",
            "envelope": self.envelope,
            "summary": asdict(self.summary),
            "gates": [{"gate": gate.table()} | {key: getattr(gate, key) for key in evidence} for gate in self.gates],
            "unlimited_tools": self.unlimited_tools,
            "unreadable": [asdict(each) for each in self.unreadable],
        }


def suggest_policy(
    events: Iterable[Event], *, allowance: float = DEFAULT_ALLOWANCE, exact_tools: bool = False
) -> Suggestion:
    """Learn a policy that allows these events' calls and little else, in one pass.

    `allowance` is the share of calls in similar traffic that it may be expected to stop. With `exact_tools`, no family
    of lookups is allowed by a glob.
    """
    if not 0 <= allowance <= 1:
        raise GatekeeperError(f"the allowance cannot be {allowance}", hint="give a share from 0 to 1, such as 0.02")
    traffic, privacy = Traffic(events), Privacy()
    reading, made_from = traffic.reading, envelope(events)
    files = [PurePath(each["name"]).name for each in made_from["inputs"]]
    summary = SuggestionSummary(
        len(files), reading.sessions, reading.calls, len(traffic.tools), reading.unreadable, reading.unsupported
    )
    sources = [name for name in files[:_MOST_FILES_NAMED] if privacy.permits(name)]
    suggestion = Suggestion(summary, sources=sources, unreadable=reading.first_unreadable, envelope=made_from)
    if not reading.calls:
        return suggestion
    tools = [tool for tool in traffic.tools.values() if can_be_listed(tool, privacy)]
    tools.sort(key=lambda tool: (-tool.calls, tool.name))
    summary.calls_left_out = reading.calls - sum(tool.calls for tool in tools)

    gated = list(filter(can_be_gated, tools))
    by_tool = {tool: list(argument_gates(tool, privacy, gated)) for tool in gated}
    limited = {tool: {key for gate in gates for key in _keys_read(gate)} for tool, gates in by_tool.items()}
    ordered = list(orderings(gated, limited, privacy))
    gates = tool_gates(traffic, tools, exact=exact_tools)
    gates += [gate for each in by_tool.values() for gate in each]
    gates += call_budgets(traffic, gated)
    _put_lookups_first(gates, ordered, gated)
    gates += ordered
    summary.expected_false_alarms = _share_out(allowance * reading.calls, gates, traffic) / reading.calls
    _make_ids_plain(gates)
    suggestion.gates = gates
    suggestion.unlimited_tools = [
        tool.name for tool in tools if not tool.lookup and all(gate.observes_because for gate in by_tool.get(tool, ()))
    ]
    return suggestion


def _keys_read(gate: SuggestedGate) -> list[str]:
    return [str(steps[0]) for steps in ArgumentPaths(gate.settings["arg"]).steps]


def _share_out(allowance: float, gates: list[SuggestedGate], traffic: Traffic) -> float:
    """Make every gate observe that would stop this traffic or overdraw the allowance. Returns what was spent."""
    for gate in gates:
        if gate.misfits:
            gate.observes_because = "misfits"
        elif traffic.has_gaps and gate.type in ("budget", "sequence"):
            gate.observes_because = "gaps"
    sound = [gate for gate in gates if not gate.observes_because]
    spent = sum(gate.false_alarms for gate in sound if gate.essential)
    optional = [gate for gate in sound if not gate.essential]
    for gate in sorted(optional, key=lambda gate: (_PRIORITY.index(gate.type), gate.false_alarms)):
        if spent + gate.false_alarms <= allowance:
            spent += gate.false_alarms
        else:
            gate.observes_because = "evidence"
    return spent


def _put_lookups_first(gates: list[SuggestedGate], ordered: list[SuggestedGate], tools: list[Tool]) -> None:
    """Examples run under the whole policy, so they keep to its orderings or, to stay short, are dropped."""
    names = {pattern_of(tool.name): tool.name for tool in tools}
    needs = {names[each]: names[gate.settings["requires"][0]] for gate in ordered for each in gate.settings["tools"]}
    for gate in gates:
        # Orderings come last, so a lone call that an earlier gate blocks needs no lookup.
        gate.examples = [
            [example(needs[calls[0]["tool"]], {}) | {"result": "found"}, *calls]
            if calls[0]["tool"] in needs and calls[0].get("expect") != "block"
            else calls
            for calls in gate.examples
            if calls[0]["tool"] not in needs or calls[0].get("expect") != "allow"
        ]


def _make_ids_plain(gates: list[SuggestedGate]) -> None:
    taken: Counter[str] = Counter()
    for gate in gates:
        name = re.sub(r"[^a-z0-9]+", "-", gate.id.lower()).strip("-")
        taken[name] += 1
        gate.id = name if taken[name] == 1 else f"{name}-{taken[name]}"
