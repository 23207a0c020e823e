"""Times that are taken as UTC because they name no zone."""

from collections.abc import Iterator

from gatekeeper._authoring.lint.findings import Remark
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._model.values import lacks_zone
from gatekeeper._policy.examples import ExampleStep, parse_examples

_CODE = "time-without-zone"
_BY_THE_CLOCK = ("getHours", "getDayOfWeek", "getDate", "getDayOfMonth", "getDayOfYear")
_OFFSET = 'end it with Z or an offset, as in "2026-03-02T09:00:00+01:00"'


def times_without_zone(policy: CompiledPolicy) -> Iterator[Remark]:
    for gate in (gate for gate in policy.gates if gate.reads_now):
        if lacks_zone(policy.spec.now):
            yield Remark(gate, _CODE, "reads the policy's 'now', which has no zone and is UTC", _OFFSET, is_note=True)
        if any(lacks_zone(getattr(step.event, "timestamp", None)) for step in _steps_of(gate)):
            yield Remark(gate, _CODE, "has an example whose time has no zone, and is UTC", _OFFSET, is_note=True)
        when, expressions = gate.condition_trees
        parts = (node for tree in (*when, *expressions.values()) for node in tree.walk() if node.kind == "method")
        for node in (node for node in parts if node.word in _BY_THE_CLOCK and node.children[-1][:2] == ("root", "now")):
            hint = f'name the zone, as in now.{node.word}("Europe/Berlin") or now.{node.word}("UTC")'
            yield Remark(gate, _CODE, f"has now.{node.word}(), which goes by UTC", hint, is_note=True)


def _steps_of(gate: CompiledGate) -> Iterator[ExampleStep]:
    return (step for steps in parse_examples(gate.gate.examples) for step in steps)
