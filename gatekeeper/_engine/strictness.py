"""Whether one gate is at least as strict as another: the gate's own rule, with what the engine puts around it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.history import HistoryReader
from gatekeeper._gate.paths import ArgumentPaths

if TYPE_CHECKING:
    from gatekeeper._conditions.implication import Meaning


class _Conditions(NamedTuple):
    when: "list[Meaning]"
    expressions: "dict[str, Meaning]"


def has_a_rule(gate: HistoryReader) -> bool:
    """Only then is what it says of itself relied on. A subclass may do anything, so it inherits no rule."""
    return "at_least_as_strict" in vars(type(gate))


def objects_to_all(gate: CompiledGate, tool: str) -> bool | None:
    """Apart from its `when`."""
    return gate.gate.objects_to_all(tool) if has_a_rule(gate.gate) else None


def parts_of(gate: CompiledGate) -> list[CompiledGate]:
    return [gate.variant(**changes) for changes in gate.gate.parts()] if has_a_rule(gate.gate) else []


def is_identical(new: CompiledGate, old: CompiledGate) -> bool:
    """A gate with no rule may make any use of its `tools`."""
    same_tools = has_a_rule(new.gate) or new.tools.written == old.tools.written
    return new.spec.kind is old.spec.kind and new.behaviour == old.behaviour and same_tools


def at_least_as_strict(new: CompiledGate, old: CompiledGate, tool: str | None = None) -> bool:
    """Whether `new` gives no call that both are shown a less strict action, where the session went the same way.

    With a `tool`, the claim is only about its calls. A gate that asks is taken to be sure of its history.
    """
    if is_identical(new, old):
        return True
    if tool is not None and objects_to_all(new, tool) and _outweighs(new, old, tool):
        return True
    if not (has_a_rule(new.gate) and has_a_rule(old.gate) and new.gate.at_least_as_strict(old.gate)):
        return False
    if (new.remembers_own_calls or old.remembers_own_calls) and not _hears_enough(new, old):
        return False
    return not (new.has_conditions or old.has_conditions) or _conditions_allow(new, old)


def arguments_read(gate: CompiledGate) -> set[str] | None:
    """The top-level arguments that its answer depends on, or None if any may be."""
    if not has_a_rule(gate.gate) or gate.spelling is not None:
        return None
    return _union([set() if gate.gate.objects_if else _first_keys(gate.gate.reads), arguments_in_conditions(gate)])


def arguments_in_conditions(gate: CompiledGate) -> set[str] | None:
    if not gate.has_conditions:
        return set()
    from gatekeeper._conditions.implication import argument_keys

    when, expressions = _conditions(gate)
    return _union([argument_keys(each) for each in (*when, *expressions.values())])


def arguments_changed(gate: CompiledGate) -> set[str] | None:
    """The top-level arguments that it may rewrite, or None if any may be."""
    if not has_a_rule(gate.gate) or gate.spelling is not None or gate.gate.reads is None:
        return None
    return _first_keys([*gate.gate.reads, *gate.gate.writes])


def _union(found: list[set[str] | None]) -> set[str] | None:
    return None if None in found else {key for keys in found for key in keys or ()}


def _first_keys(paths: Sequence[str] | None) -> set[str] | None:
    if paths is None:
        return None
    firsts = [steps[0] for steps in ArgumentPaths(paths).steps] if paths else []
    return {key for key in firsts if isinstance(key, str)} if all(isinstance(key, str) for key in firsts) else None


def _outweighs(new: CompiledGate, old: CompiledGate, tool: str) -> bool:
    """For a gate that objects to every call that it applies to."""
    if not new.gate.when:
        if new.gate.blocks:
            return True
        return objects_to_all(old, tool) is True and not old.gate.blocks and not _fallible(_conditions(old).when)
    from gatekeeper._conditions.implication import is_false_only_with

    when, old_when = _conditions(new).when, _conditions(old).when
    return new.gate.blocks and len(when) == 1 and bool(old_when) and is_false_only_with(when[0], old_when[0])


def _hears_enough(new: CompiledGate, old: CompiledGate) -> bool:
    if new.remembers_own_calls != old.remembers_own_calls or _conditions(new).when != _conditions(old).when:
        return False
    return new.tools.covers(old.tools) and (new.gate.history_only_tightens or old.tools.covers(new.tools))


def _conditions_allow(new: CompiledGate, old: CompiledGate) -> bool:
    from gatekeeper._conditions.implication import is_false_only_with, widens

    (when, expressions), (old_when, old_expressions) = _conditions(new), _conditions(old)
    # A condition that reads a fact that was never fetched objects, whatever the gate itself would do.
    if new.gate.action == "ask" != old.gate.action or expressions.keys() != old_expressions.keys():
        return False
    if len(when) < len(old_when):
        old_when = [each for each in old_when if each in when or _fallible([each])]
    if len(when) != len(old_when) or not all(map(widens, when, old_when)):
        return False
    holds_as_often = is_false_only_with if new.gate.blocks else widens
    return all(
        holds_as_often(each, old_expressions[name]) if name == new.gate.objects_if else each == old_expressions[name]
        for name, each in expressions.items()
    )


def _fallible(conditions: "list[Meaning]") -> bool:
    if not conditions:
        return False
    from gatekeeper._conditions.implication import always_has_a_value

    return not all(map(always_has_a_value, conditions))


def _conditions(gate: CompiledGate) -> _Conditions:
    if not gate.has_conditions:
        return _Conditions([], {})
    from gatekeeper._conditions.implication import meaning_of

    when, expressions = gate.condition_trees
    return _Conditions(
        [meaning_of(each, gate.scope) for each in when],
        {name: meaning_of(each, gate.scope) for name, each in expressions.items()},
    )
