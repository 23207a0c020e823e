"""A copy of a policy whose gates are watched as they answer, since what they read has changed a moment later."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import Check, CompiledGate
from gatekeeper._engine.context import SessionView
from gatekeeper._engine.judgement import Judgement
from gatekeeper._gate.answer import Answer, answer_for, is_well_formed
from gatekeeper._gate.crashes import CRASH_LISTENER
from gatekeeper._gate.inputs import GateInput, inputs_at
from gatekeeper._model.events import ToolCall


class Grounds(NamedTuple):
    """What lay behind one gate's objection."""

    inputs: tuple[GateInput, ...] = ()
    crash: BaseException | None = None


class WatchedPolicy:
    """Judge with `policy` inside `listening`, and ask for the `grounds` of each verdict before the next is made."""

    def __init__(self, original: CompiledPolicy) -> None:
        scope = original.spec.scope()
        gates = [CompiledGate(gate.spec, scope) for gate in original.gates]
        for gate in gates:
            gate.check = self._watched(gate, gate.check)
        self.policy = CompiledPolicy(original.spec, gates)
        self._session, self._is_wanted = "", True
        self._checks: list[Grounds] = []
        self._crash: BaseException | None = None
        self._crashes_in_state: dict[tuple[str, str], BaseException] = {}

    @contextmanager
    def listening(self) -> Iterator[None]:
        token = CRASH_LISTENER.set(self._hear)
        try:
            yield
        finally:
            CRASH_LISTENER.reset(token)

    def begin(self, session: str, *, is_wanted: bool) -> None:
        """Call it before each event. Inputs are gathered only if they may be wanted."""
        self._session, self._is_wanted = session, is_wanted
        self._checks.clear()

    def grounds(self, verdict: Judgement) -> tuple[Grounds, Grounds]:
        """Those of the latest verdict, and those of its twin with the observing gates enforced."""
        twin = verdict.with_observers
        # A call that is asked about may be judged twice, so checks are counted from the last.
        twins_start = len(self._checks) - (len(twin.trail) if twin else 0)
        own = self._of(verdict, twins_start - len(verdict.trail))
        return own, self._of(twin, twins_start) if twin else Grounds()

    def _of(self, verdict: Judgement, start: int) -> Grounds:
        if verdict.deciding is None:
            return Grounds()
        steps = zip(verdict.trail, self._checks[start:], strict=False)
        inputs, crash = next((grounds for consulted, grounds in steps if consulted is verdict.deciding), Grounds())
        earlier = (self._crashes_in_state.get((self._session, owner)) for owner in verdict.deciding[0].readers)
        return Grounds(inputs, (crash or next(filter(None, earlier), None)) if verdict.error else None)

    def _hear(self, failure: BaseException, owner: str | None) -> None:
        if owner is None:
            self._crash = failure
        else:
            self._crashes_in_state[self._session, owner] = failure

    def _watched(self, gate: CompiledGate, check: Check) -> Check:
        def watched_check(call: ToolCall, view: SessionView) -> Answer | None:
            self._crash = None
            try:
                answer = check(call, view)
            except (Exception, SystemExit) as failure:
                answer = answer_for(failure)
            crash, is_usable = self._crash, is_well_formed(answer)
            objects = answer is not None and not (is_usable and answer.action == "allow")
            inputs = _inputs(gate, answer if is_usable else None, call, view) if objects and self._is_wanted else ()
            self._checks.append(Grounds(inputs, crash))
            return answer

        return watched_check


def _inputs(gate: CompiledGate, answer: Answer | None, call: ToolCall, view: SessionView) -> tuple[GateInput, ...]:
    if any(map(view.doubt, gate.readers)):
        return ()  # It answered without reading anything.
    found: dict[str, GateInput] = {}

    def note(each: GateInput) -> None:
        found.setdefault(each.name, each)

    when, expressions = gate.condition_trees
    if gate.has_conditions:
        from gatekeeper._conditions.tracing import trace

        if not all(trace(tree, gate.scope, view.subject(call), note) for tree in when):
            return tuple(found.values())
        for tree in expressions.values():
            trace(tree, gate.scope, view.subject(call), note)
    if gate.gate.objects_if is None:
        for each in inputs_at(answer.evidence if answer else (), gate.gate.reads, call):
            note(each)
    return tuple(found.values())
