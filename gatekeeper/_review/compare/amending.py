"""The baseline with some of the candidate's edits made, so that a comparison is about the others alone."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.settings import SettingError
from gatekeeper._policy.spec import GateSpec
from gatekeeper._review.edits import Edit, PolicyDiff


def amended(diff: PolicyDiff, made: Collection[Edit]) -> tuple[CompiledPolicy, dict[CompiledGate, CompiledGate]]:
    """With, for each of its gates, the gate of either policy that it comes from."""
    if not made:
        return diff.old, {gate: gate for gate in diff.old.gates}
    order, old, new = _order(diff, made), diff.old.spec, diff.new.spec
    # What only one side declares does nothing until a gate uses it.
    facts, definitions = new.facts | old.facts, new.definitions | old.definitions
    top_level: dict[str, Any] = {}
    for edit in (edit for edit in diff.shared if edit in made and edit.kind == "changed"):
        name, setting = edit.name or "", edit.setting or ""
        if edit.subject == "fact":
            facts[name] = facts[name] | {setting: edit.after}
        elif edit.subject == "definition":
            definitions[name] = edit.after
        else:
            top_level[setting] = edit.after
    gates = [_spec(gate, diff, made) for gate in order]
    try:
        policy = CompiledPolicy(replace(old, gates=gates, facts=facts, definitions=definitions, **top_level))
    except SettingError as failure:
        problem = f"the accepted edits make no policy without the others: {failure.problem}"
        raise GatekeeperError(problem, hint="accept all of the edits to that gate, or none") from None
    return policy, dict(zip(policy.gates, order, strict=True))


def _order(diff: PolicyDiff, made: Collection[Edit]) -> list[CompiledGate]:
    """A gate that was added or moved goes after the one that it follows in the candidate."""

    def was(gate: CompiledGate, *kinds: str) -> bool:
        return any(edit.kind in kinds and edit in made for edit in diff.of_gate[gate])

    order = [gate for gate in diff.old.gates if not was(gate, "removed", "moved")]
    position = 0
    for gate in (diff.twin.get(each, each) for each in diff.new.gates):
        if was(gate, "added", "moved"):
            order.insert(position, gate)
        if gate in order:
            position = order.index(gate) + 1
    return order


def _spec(gate: CompiledGate, diff: PolicyDiff, made: Collection[Edit]) -> GateSpec:
    edits = (edit for edit in diff.of_gate[gate] if edit.kind == "changed" and edit in made)
    settings = gate.spec.settings | {edit.setting or "": edit.after for edit in edits} | {"id": gate.id}
    # State is kept by id, and an added gate may have a default id that an old gate has too.
    if gate not in diff.old.gates and any(each.id == gate.id for each in diff.old.gates):
        settings["id"] = f"{gate.id} (added)"
    return replace(gate.spec, settings=settings)
