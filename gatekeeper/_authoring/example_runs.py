"""Running a policy's own `examples`, each as a session under the whole policy."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._engine.session import CapturedSession
from gatekeeper._engine.store import MemoryStore, SharedMemory
from gatekeeper._model.caller import Caller, merged_caller
from gatekeeper._model.events import Approval, Gap, Message, SessionInfo, ToolCall, ToolResult
from gatekeeper._model.sameness import same_value
from gatekeeper._model.verdict import Verdict
from gatekeeper._policy.examples import ExampleStep, parse_examples

_NO_TIME = "the call's time was not recorded"
_Played = tuple[ExampleStep, Judgement | None]


@dataclass(frozen=True)
class ExampleOutcome:
    """One expected action, and what came of it."""

    gate: str
    """The gate whose example it is."""
    source: str | None
    example: int
    step: int
    expected: tuple[str, ...]
    verdict: Verdict | None
    problem: str | None
    left_out: list[str] = field(default_factory=list)
    """Other gates that need a time, which this example does not give."""
    name: str | None = None
    """The example's own, if it has one."""

    def to_dict(self) -> dict[str, Any]:
        verdict = None if self.verdict is None else self.verdict.to_dict(show_values=True)
        return vars(self) | {"expected": list(self.expected), "verdict": verdict, "passed": self.problem is None}


@dataclass(frozen=True)
class ExampleReport:
    """The outcome of one policy's examples."""

    policy: str
    expectations: list[ExampleOutcome]
    gates_without_examples: list[str]
    gates_never_deciding: list[str]
    """Gates that have examples, in none of which the gate itself decides."""

    @property
    def failures(self) -> list[ExampleOutcome]:
        return [each for each in self.expectations if each.problem is not None]

    @property
    def passed(self) -> bool:
        """There are examples, and none fails."""
        return bool(self.expectations) and not self.failures

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"expectations": [each.to_dict() for each in self.expectations], "passed": self.passed}


def run_examples(policy: Policy) -> ExampleReport:
    """Run every example. Gates that only observe are tested as if they were enforced."""
    compiled = compiled_of(policy)
    expectations: list[ExampleOutcome] = []
    for gate in compiled.gates:
        for number, steps in enumerate(parse_examples(gate.gate.examples), 1):
            played, left_out = _play_for(gate, compiled, steps)
            name = gate.gate.examples[number - 1].get("name")
            outcome = partial(ExampleOutcome, gate.id, gate.spec.source, number, name=str(name) if name else None)
            expectations += (
                outcome(at, step.expect, it, problem_with(step, it), left_out)
                for at, (step, it) in enumerate(played, 1)
            )
    deciders = {each.verdict.gate for each in expectations if each.verdict is not None}
    return ExampleReport(
        compiled.spec.file or policy.name,
        expectations,
        [gate.id for gate in compiled.gates if not gate.gate.examples],
        [gate.id for gate in compiled.gates if gate.gate.examples and gate.id not in deciders],
    )


def _play_for(owner: CompiledGate, policy: CompiledPolicy, steps: list[ExampleStep]) -> tuple[list[_Played], list[str]]:
    """An example that is not about time would fail as soon as some other gate goes by the clock."""
    played = list(play_example(policy, steps))
    calls = [step.event for step in steps if isinstance(step.event, ToolCall)]
    if any(call.timestamp is not None for call in calls) or not any(problem_with(*each) for each in played):
        return played, []
    by_the_clock = {
        gate
        for _, verdict in play_example(policy, [step._replace(expect=("any",)) for step in steps])
        for gate, answer in (verdict.trail if verdict else ())
        if gate != owner and answer and answer.action == "unknown" and answer.reason == _NO_TIME
    }
    if not by_the_clock:
        return played, []
    others = CompiledPolicy(policy.spec, [gate for gate in policy.gates if gate not in by_the_clock])
    return list(play_example(others, steps)), sorted(gate.id for gate in by_the_clock)


def play_example(policy: CompiledPolicy, steps: list[ExampleStep]) -> Iterator[_Played]:
    """Each step that expects something, with its verdict."""
    mode, shared = SessionMode(live=False, follow_results=True), SharedMemory()
    sessions: dict[str, CapturedSession] = {}
    callers: dict[str, Caller] = {}
    for position, step in enumerate(steps):
        event, name, verdict = step.event, getattr(step.event, "session", ""), None
        session = sessions.setdefault(name, CapturedSession(policy, name, mode, MemoryStore(shared)))
        if isinstance(event, (ToolCall, SessionInfo)):
            callers[name] = merged_caller(callers.get(name), event.caller)
        if isinstance(event, ToolCall):
            # An example's calls are in the order written, as a recording's are.
            verdict = session.judge(replace(event, caller=callers[name], sequence=position))
        elif isinstance(event, (ToolResult, Approval, Message, Gap)) and (judged := session.follow(event)):
            verdict = judged.verdict
        if step.expect:
            yield step, None if verdict is None else verdict.with_observers or verdict


def problem_with(step: ExampleStep, verdict: Verdict | None) -> str | None:
    expected = " or ".join(step.expect)
    if verdict is None:
        return f"expected {expected}, but there was nothing to judge"
    if verdict.error:
        return f"expected {expected}, but {verdict.reason}"
    if verdict.action not in step.expect:
        return f"expected {expected}, got {verdict.action}"
    if step.arguments is not None and not same_value(step.arguments, verdict.arguments):
        return "the resulting arguments are not the expected ones"
    return None
