"""Gates and entries that can never decide, because of others. Nothing is claimed that one call could disprove."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from gatekeeper._authoring.lint.findings import Remark, observes, quoted
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.strictness import at_least_as_strict, has_a_rule, objects_to_all
from gatekeeper._gate.base import ArgumentGate
from gatekeeper._gate.tool_names import TooManyKinds, kinds_of_name


def dead_gates(policy: CompiledPolicy) -> Iterator[Remark]:
    for position, gate in enumerate(policy.gates):
        # An observing gate stops nothing, except in the run that shows what observing gates would do.
        before = [
            each
            for each in policy.gates[:position]
            if each.gate.stage == gate.gate.stage and (observes(gate, policy.spec) or not observes(each, policy.spec))
        ]
        if remark := _never_reached(gate, before) or _never_first(gate, before):
            yield remark


def dead_entries(policy: CompiledPolicy) -> Iterator[Remark]:
    for gate in policy.gates:
        for setting, entry, winner in gate.gate.dead_entries():
            message = f"has '{entry}' in {setting} to no effect: '{winner}' wins over it"
            yield Remark(gate, "dead-entry", message, f"remove it, or narrow '{winner}'", (entry,))


def _never_reached(gate: CompiledGate, before: Sequence[CompiledGate]) -> Remark | None:
    walls = [each for each in before if each.gate.blocks and not each.gate.when and _goes_by_name_alone(each)]
    named = [globs for wall in walls for globs in (wall.tools.written, *wall.gate.named_tools.values())]
    try:
        tools = [tool for tool in kinds_of_name([gate.tools.written, *named]) if tool in gate.tools] if walls else []
    except TooManyKinds:
        return None
    found = [
        next((each for each in walls if tool in each.tools and objects_to_all(each, tool)), None) for tool in tools
    ]
    if not found or None in found:
        return None
    names = tuple(wall.id for wall in walls if wall in found)
    if all("allow" in wall.gate.named_tools for wall in filter(None, found)):
        message = f"is never reached: its tools are outside the allow list of {quoted(names)}"
        return Remark(gate, "outside-allow-list", message, "add its tools to that list, or remove this gate", names)
    message = f"is never reached: every call of its tools is blocked by {quoted(names)}"
    return Remark(gate, "unreachable", message, "narrow the earlier gate's tools, or remove this gate", names)


def _goes_by_name_alone(gate: CompiledGate) -> bool:
    return objects_to_all(gate, gate.tools.written[0]) is not None


def _never_first(gate: CompiledGate, before: Sequence[CompiledGate]) -> Remark | None:
    for earlier in before:
        # A condition of the later gate's own could be unknown or crash, and the gate would then decide.
        if earlier.gate.when != gate.gate.when:
            continue
        names = (earlier.id,)
        if earlier.behaviour == gate.behaviour and _sees_the_same_calls(earlier, gate):
            return Remark(gate, "duplicate", f"never decides: it repeats '{earlier.id}'", "remove one of them", names)
        if _deals_with_it_first(earlier, gate) and _sees_the_same_calls(earlier, gate):
            message = f"never decides: whatever it objects to, '{earlier.id}' deals with first"
            return Remark(gate, "covered", message, "remove this gate, or make the earlier one less strict", names)
    return None


def _sees_the_same_calls(earlier: CompiledGate, later: CompiledGate) -> bool:
    # A gate with a memory counts the calls of all its tools together.
    return earlier.tools.covers(later.tools) and (not later.gate.history or later.tools.covers(earlier.tools))


def _deals_with_it_first(earlier: CompiledGate, later: CompiledGate) -> bool:
    # Where a call lacks evidence, the gate that reads less may be the only one that is sure.
    if earlier.gate.expressions != later.gate.expressions or _is_required(earlier) != _is_required(later):
        return False
    if not earlier.can_rewrite:
        return (earlier.gate.blocks or not later.can_rewrite) and at_least_as_strict(earlier, later)
    # A rewrite leaves nothing to object to. An absent value that is only asked about is not rewritten.
    is_left_as_it_is = _is_required(earlier) and earlier.gate.action == "ask"
    can_block = has_a_rule(earlier.gate) and "block" in earlier.gate.actions
    return can_block and not is_left_as_it_is and at_least_as_strict(_blocking(earlier), later)


def _is_required(gate: CompiledGate) -> bool:
    return isinstance(gate.gate, ArgumentGate) and gate.gate.required


@lru_cache(maxsize=64)
def _blocking(gate: CompiledGate) -> CompiledGate:
    return gate.variant(action="block")
