"""How much each gate of a policy does over a capture, and which tools no gate looks at."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from typing import Any, Literal, TypeAlias

from gatekeeper._capture.reading import Reading
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import SKIPPED, CompiledGate
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.policy import Policy, compiled_of, policy_of
from gatekeeper._gate.answer import Answer
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.events import Event
from gatekeeper._model.hosts.spelling import spellings_of
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.walk import AssumeAsk, CaptureWalk

Cover: TypeAlias = Literal["named", "catch_all", "observed", "results", "none"]


@dataclass
class GateCoverage:
    """Counts of calls, or for a result gate of results. An observing gate's are what it would have done."""

    id: str
    type: str
    stage: str
    observes: bool
    source: str | None
    matched: int = 0
    """Calls of its tools."""
    applied: int = 0
    """Those for which its `when` was not false."""
    objected: int = 0
    """It blocked, asked or rewrote, or would have if it had been reached."""
    decided: int = 0
    """Its objection was the verdict."""
    only: int = 0
    """It objected, and every other gate would have let the call through as it was."""
    unknown: int = 0
    crashed: int = 0


@dataclass(frozen=True)
class ToolCoverage:
    """`cover` is its best: a gate that names it, one on every tool, one that observes, or one on results."""

    tool: str
    calls: int
    cover: Cover
    gates: list[str]


@dataclass(frozen=True)
class CoverageReport:
    """Gates are in the policy's order, and tools by their number of calls."""

    gates: list[GateCoverage]
    tools: list[ToolCoverage]
    reading: Reading
    envelope: dict[str, Any]

    @property
    def never_fired(self) -> list[str]:
        return [gate.id for gate in self.gates if not gate.objected]

    def tools_with(self, cover: Cover) -> list[ToolCoverage]:
        return [tool for tool in self.tools if tool.cover == cover]

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper coverage --format json` prints."""
        summary = {name: getattr(self.reading, name) for name in ("sessions", "calls", "unreadable", "unsupported")}
        fired = len(self.gates) - len(self.never_fired)
        return {
            "schema": "gatekeeper.coverage/1",
            "envelope": self.envelope,
            "summary": summary | {"gates": len(self.gates), "gates_fired": fired, "tools": len(self.tools)},
            "gates": [asdict(gate) for gate in self.gates],
            "never_fired": self.never_fired,
            "tools": [asdict(tool) for tool in self.tools],
            "uncovered_tools": [tool.tool for tool in self.tools_with("none")],
            "catch_all_tools": [tool.tool for tool in self.tools_with("catch_all")],
            "unreadable": [asdict(each) for each in self.reading.first_unreadable],
        }


def coverage(
    events: Iterable[Event],
    policy: Policy,
    *,
    assume_ask: AssumeAsk = "approved",
    caller: Mapping[str, Any] | None = None,
) -> CoverageReport:
    """Count what each gate does over a capture, which is read once and not kept."""
    compiled = compiled_of(policy)
    enforced: dict[CompiledGate, GateCoverage] = {}
    observing: dict[CompiledGate, GateCoverage] = {}
    rows = []
    for gate in compiled.gates:
        observes = gate not in compiled.enforced.gates
        rows.append(GateCoverage(gate.id, gate.gate.type, gate.gate.stage, observes, gate.spec.source))
        (observing if observes else enforced)[gate] = rows[-1]
    calls: Counter[str] = Counter()
    agents: dict[str, str | None] = {}
    walk = CaptureWalk(
        events, [policy_of(CompiledPolicy(compiled.spec, compiled.gates, polls=True))], assume_ask, caller=caller
    )
    for judged in walk:
        calls[judged.call.tool] += judged.kind == "call"
        if judged.call.coding_agent is not None:
            agents[judged.call.tool] = judged.call.coding_agent
        if (verdict := judged.verdicts[0]) is not None:
            _count(verdict, enforced)
            if verdict.with_observers is not None:
                _count(verdict.with_observers, observing)
    tools = [_tool(compiled, agents.get(tool), tool, count) for tool, count in calls.most_common()]
    return CoverageReport(
        rows, tools, walk.reading, policy_envelope(events, policy=policy) | {"assume_ask": assume_ask} | walk.notes
    )


def _count(verdict: Judgement, rows: dict[CompiledGate, GateCoverage]) -> None:
    outcomes = {gate: {_outcome(answer)} for gate, answer in verdict.opinions}
    speaking = [gate for gate, said in outcomes.items() if said.isdisjoint(("skipped", "passed"))]
    alone = speaking[0] if len(speaking) == 1 and "objected" in outcomes[speaking[0]] else None
    # A gate may say something else of a rewritten call, or crash only when it is charged.
    for gate, answer in (*verdict.trail, *filter(None, [verdict.overruled])):
        if gate in outcomes:
            outcomes[gate].add(_outcome(answer))
    winner = verdict.deciding[0] if verdict.deciding and _outcome(verdict.deciding[1]) == "objected" else None
    for gate, said in outcomes.items():
        if row := rows.get(gate):
            row.matched += 1
            row.applied += said != {"skipped"}
            row.objected += "objected" in said
            row.unknown += "unknown" in said
            row.crashed += "crashed" in said
            row.decided += gate == winner
            row.only += gate == alone


def _outcome(answer: Answer | None) -> str:
    if answer is None or answer.action == "allow":
        return "skipped" if answer is not None and answer.rule == SKIPPED else "passed"
    return "crashed" if answer.error else "unknown" if answer.action == "unknown" else "objected"


def _tool(policy: CompiledPolicy, agent: str | None, tool: str, calls: int) -> ToolCoverage:
    names = spellings_of(agent, tool)
    gates = [gate for gate in policy.gates if any(name in gate.tools for name in names)]
    on_calls = [gate for gate in gates if gate.gate.stage == "call"]
    enforced = policy.enforced[tool if agent is None else (agent, tool)].calls.gates
    cover: Cover = "catch_all" if enforced else "observed" if on_calls else "results" if gates else "none"
    named = ToolPatterns([name for gate in enforced for name in gate.tools.written if name.strip("*?")])
    if any(name in named for name in names):
        cover = "named"
    return ToolCoverage(tool, calls, cover, [gate.id for gate in gates])
