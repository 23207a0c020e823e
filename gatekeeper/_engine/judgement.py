"""The pipeline's verdict. It keeps the gates' answers, and builds its chain from them only when that is read."""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any, TypeAlias, cast

from gatekeeper._engine.compiled_gate import SKIPPED, CompiledGate, earlier_calls
from gatekeeper._engine.plan import Pipeline, Plans
from gatekeeper._gate.answer import Answer
from gatekeeper._gate.rewrites import changed_paths
from gatekeeper._model.events import ToolCall
from gatekeeper._model.verdict import Action, Provenance, Verdict

Consulted: TypeAlias = tuple[CompiledGate, Answer | None]
Objection: TypeAlias = tuple[CompiledGate, Answer]

_PASS = Answer("allow", "pass")
# A gate's `message` describes its own rule, and would give the wrong cause for these.
_OTHER_CAUSES = ("unusable", "broken_arguments", "rewrite_limit", "never_fetched", "withheld", "undecodable")


class Judgement(Verdict):
    """A verdict that still knows the gates behind it."""

    deciding: Objection | None = None
    overruled: Objection | None = None
    with_observers: "Judgement | None" = None
    """The same call judged with the observing gates enforced."""
    opinions: Sequence[Consulted] = ()
    """Under a policy that polls: the answer of each gate for the tool, to the call as it was sent."""

    def __init__(self, pipeline: Pipeline, arguments: Any, trail: Sequence[Consulted]) -> None:
        self.pipeline = pipeline
        self.arguments = arguments
        self.trail = trail

    def conclude(self, deciding: Objection, arguments: Any, live: bool) -> "Judgement":
        """Settle on one gate's objection, with the arguments as they then stood."""
        gate, answer = self.deciding = deciding
        self.gate, self.error = gate.id, answer.error
        self.action = "block" if live and answer.action == "unknown" else cast("Action", answer.action)
        reason = answer.reason or f"{gate.gate.type}.{answer.rule} objects"
        self.reason = f"argument {reason}" if reason.startswith("#") else reason
        if gate.gate.message and not (answer.action == "unknown" or answer.error or answer.rule in _OTHER_CAUSES):
            self.reason = gate.gate.message
        if self.action != "block" and arguments is not self.arguments:
            named = {key for each, said in self.trail if said and said.arguments is not None for key in each.named_keys}
            self.changed = tuple(changed_paths(self.arguments, arguments, named))
            self.arguments = arguments
        return self

    def overrule(self, failure: Objection) -> None:
        """Block after all, because a gate crashed while it was being charged."""
        self.overruled = failure
        self.changed = ()
        self.conclude(failure, self.arguments, live=False)

    @property
    def crashed(self) -> bool:
        """Whether any gate crashed, be it one that only observes."""
        return self.error or (self.with_observers is not None and self.with_observers.error)

    @property
    def consulted_a_gate(self) -> bool:
        return bool(self.trail or (self.with_observers is not None and self.with_observers.trail))

    def not_reached(self) -> tuple[CompiledGate, ...]:
        """The gates that apply, but came after the end of the last pass."""
        gates = self.pipeline.gates
        return gates[gates.index(self.trail[-1][0]) + 1 :] if self.trail else ()

    def could_decide(self) -> Hashable:
        """For an unknown verdict: equal for two policies when any value of what is missing would give one outcome."""
        if any(answer and answer.action == "unknown" and gate.can_rewrite for gate, answer in self.trail):
            return self.pipeline.recheck, tuple(gate.behaviour for gate in self.pipeline.gates)
        objecting = [(gate, answer) for gate, answer in self.trail if answer and answer.action != "allow"]
        if any(answer.arguments is not None for _, answer in objecting):
            return self.pipeline.recheck, tuple(gate.behaviour for gate, _ in objecting)
        return frozenset(gate.behaviour for gate, _ in objecting)

    def _chain(self) -> Provenance:
        links = tuple(self._links())
        if self.overruled is not None:
            links += (_link(*self.overruled),)
        if self.with_observers is not None:
            shadow = self.with_observers
            links += (Provenance("observe", contributing=shadow.provenance.contributing, outcome=shadow.action),)
        if self.deciding is None:
            return Provenance("no_objection", source=self.pipeline.source, contributing=links, outcome="allow")
        return _link(*self.deciding, links)

    def _links(self) -> Iterator[Provenance]:
        rewrites = 0
        for position, (gate, answer) in enumerate(self.trail, 1):
            yield _link(gate, answer or _PASS)
            if answer and answer.arguments is not None and position < len(self.trail):
                rewrites += 1
                yield Provenance("recheck", (f"rewrite {rewrites}",), source=self.pipeline.source)


class _HiddenCalls(Judgement):
    reason = "the capture does not show the calls that ran inside this one"

    def __init__(self, plans: Plans, call: ToolCall, live: bool) -> None:
        super().__init__(plans.of(call).calls, call.arguments, ())
        self.action = "block" if live else "unknown"
        self._gates = plans.gates

    def could_decide(self) -> Hashable:
        return self.pipeline.recheck, tuple((gate.behaviour, gate.tools.written) for gate in self._gates)

    def _chain(self) -> Provenance:
        return Provenance("hidden_calls", source=self.pipeline.source, outcome="unknown", reason=self.reason)


def judgement_of_hidden_calls(plans: Plans, call: ToolCall, live: bool) -> Judgement:
    """Any gate might have objected, so only a policy that has none allows them."""
    return _HiddenCalls(plans, call, live) if plans.gates else Judgement(plans.of(call).calls, call.arguments, ())


def _link(gate: CompiledGate, answer: Answer, contributing: tuple[Provenance, ...] | None = None) -> Provenance:
    if contributing is None:
        contributing = (*answer.parts, *earlier_calls(answer)) if answer.relied_on else tuple(answer.parts)
    skipped = answer.rule == SKIPPED and answer.action == "allow"
    return Provenance(
        f"{gate.gate.type}.{answer.rule}",
        tuple(answer.evidence),
        answer.threshold,
        answer.actual,
        gate.spec.source,
        contributing,
        gate.id,
        "skipped" if skipped else "error" if answer.error else answer.action,
        answer.reason or None,
        None,
        None,
        answer.more_calls,
    )
