"""Rewrites that keep later gates from being consulted, or that undo each other."""

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations
from typing import Any

from gatekeeper._authoring.lint.findings import Remark, observes, quoted
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.plan import MOST_REWRITES
from gatekeeper._engine.sessionless import judge_by
from gatekeeper._gate.paths import PathStep
from gatekeeper._model.events import ToolCall


def rewrite_trouble(policy: CompiledPolicy, dead: Collection[object]) -> Iterator[Remark]:
    """`dead` has the gates that never decide anyway."""
    gates = [gate for gate in policy.gates if gate not in dead]
    return _fights(gates) if policy.spec.after_mutate == "recheck" else _hidden(policy, gates)


def _hidden(policy: CompiledPolicy, gates: Sequence[CompiledGate]) -> Iterator[Remark]:
    for position, gate in enumerate(gates, 1):
        hidden = [later for later in gates[position:] if _meet(gate, later)] if gate.can_rewrite else []
        if not hidden:
            continue
        names = tuple(later.id for later in hidden)
        # Two different conditions may never hold together.
        is_sure = any(
            observes(later, policy.spec) == observes(gate, policy.spec)
            and not (gate.gate.when and later.gate.when and gate.gate.when != later.gate.when)
            for later in hidden
        )
        message = f"hides later gates: a {gate.gate.stage} that it rewrites is not shown to {quoted(names)}"
        hint = 'set after_mutate = "recheck" at the top of the policy'
        if not any(later.can_rewrite for later in hidden):
            hint += ", or move this gate below them"
        yield Remark(gate, "rewrite-hides-gate", message, hint, names, is_note=not is_sure)


def _fights(gates: Sequence[CompiledGate]) -> Iterator[Remark]:
    rewriters = [gate for gate in gates if gate.can_rewrite]
    always = {gate: gate.variant(when=None) if gate.gate.when else gate for gate in rewriters}
    for first, second in combinations(rewriters, 2):
        if not (_meet(first, second) and _never_settle(always[first], always[second])):
            continue
        is_sure = _never_settle(first, second)
        message = (
            f"and '{first.id}' undo each other's rewrites{'' if is_sure else ' where both conditions hold'}, "
            f"so the call is blocked after {MOST_REWRITES} of them"
        )
        hint = "choose values that satisfy both, or give them different tools"
        yield Remark(second, "rewrites-fight", message, hint, (first.id,), is_note=not is_sure)


def _meet(first: CompiledGate, second: CompiledGate) -> bool:
    return first.gate.stage == second.gate.stage and first.tools.may_overlap(second.tools)


def _never_settle(*pair: CompiledGate) -> bool:
    """Puts calls that have the gates' arguments through the pipeline, to see if one runs out of rewrites."""
    names = [name for gate in pair for name in gate.tools.written]
    tool = next((name for name in names if all(name in gate.tools for gate in pair)), "")
    paths = [steps for gate in pair if gate.paths is not None for steps in gate.paths.steps if steps]
    for arguments in ({}, *map(_holding_a_number, paths)):
        deciding = judge_by(pair, ToolCall(tool, arguments), pair[0].gate.stage).deciding
        if deciding is not None and deciding[1].rule == "rewrite_limit":
            return True
    return False


def _holding_a_number(steps: Sequence[PathStep]) -> dict[str, Any]:
    value: Any = 0
    for step in reversed(steps[1:]):
        value = {step: value} if isinstance(step, str) else [value]
    return {str(steps[0]): value}
