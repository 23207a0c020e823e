"""Gates that can never decide, because of the gates before them. Nothing is claimed that one call could disprove."""

from collections.abc import Iterator, Sequence
from typing import Any

from gatekeeper._authoring.lint.findings import Remark, built_in_type, observes, quoted, settings_without
from gatekeeper._authoring.lint.globs import covers, may_overlap
from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.sameness import same_value

# Settings that, all else being equal, make a gate object to no more as they rise.
_CEILINGS = {"budget": ("max_calls", "max_total"), "repeat": ("max",), "block_storm": ("max",), "size": ("max",)}
_RANGES = ("argument_limit", "clamp")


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


def _never_reached(gate: CompiledGate, before: Sequence[CompiledGate]) -> Remark | None:
    walls = [each for each in before if _blocks(each) and not each.gate.when]
    found: dict[str, CompiledGate] = {}
    for pattern in gate.tools.written:
        wall = next((each for each in walls if _stops_every_call(each, pattern)), None)
        if wall is None:
            return None
        found[wall.id] = wall
    names = tuple(found)
    if all(built_in_type(wall) == "allowed_tools" for wall in found.values()):
        message = f"is never reached: its tools are outside the allow list of {quoted(names)}"
        return Remark(gate, "outside-allow-list", message, "add its tools to that list, or remove this gate", names)
    message = f"is never reached: every call of its tools is blocked by {quoted(names)}"
    return Remark(gate, "unreachable", message, "narrow the earlier gate's tools, or remove this gate", names)


def _stops_every_call(wall: CompiledGate, pattern: str) -> bool:
    kind = built_in_type(wall)
    if kind not in ("forbidden_tool", "allowed_tools") or not covers(wall.tools, pattern):
        return False
    return kind == "forbidden_tool" or not may_overlap(ToolPatterns(wall.spec.settings["allow"]), [pattern])


def _never_first(gate: CompiledGate, before: Sequence[CompiledGate]) -> Remark | None:
    for earlier in before:
        # A condition of the later gate's own could be unknown or crash, and the gate would then decide.
        if earlier.gate.when != gate.gate.when or not _sees_the_same_calls(earlier, gate):
            continue
        names = (earlier.id,)
        if earlier.behaviour == gate.behaviour:
            return Remark(gate, "duplicate", f"never decides: it repeats '{earlier.id}'", "remove one of them", names)
        if _has_a_lower_ceiling(earlier, gate) or _has_a_narrower_range(earlier, gate):
            message = f"never decides: whatever it objects to, '{earlier.id}' deals with first"
            return Remark(gate, "covered", message, "remove this gate, or make the earlier one less strict", names)
    return None


def _sees_the_same_calls(earlier: CompiledGate, later: CompiledGate) -> bool:
    def within(inner: CompiledGate, outer: CompiledGate) -> bool:
        return all(covers(outer.tools, pattern) for pattern in inner.tools.written)

    # A gate with a memory counts the calls of all its tools together.
    return within(later, earlier) and (not later.gate.history or within(earlier, later))


def _has_a_lower_ceiling(earlier: CompiledGate, later: CompiledGate) -> bool:
    """With no ceilings, this is the same rule twice: first to block, and then to ask."""
    kind = built_in_type(later)
    if kind is None or earlier.spec.kind is not later.spec.kind or not _blocks(earlier) or kind in _RANGES:
        return False
    ceilings = _CEILINGS.get(kind, ())
    rest = [settings_without(each, "action", *ceilings) for each in (earlier, later)]
    return same_value(*rest) and all(_at_most(earlier.spec.settings[n], later.spec.settings[n]) for n in ceilings)


def _has_a_narrower_range(earlier: CompiledGate, later: CompiledGate) -> bool:
    if built_in_type(earlier) not in _RANGES or built_in_type(later) not in _RANGES:
        return False
    first: Any = earlier.gate
    second: Any = later.gate
    paths, later_paths = set(first.paths.steps), set(second.paths.steps)
    if first.required != second.required or not (later_paths == paths if first.required else later_paths <= paths):
        return False
    if first.type == "clamp":
        # Where it does not rewrite, it may leave a value outside its range for the later gate to see.
        takes_over = earlier.can_rewrite and not (first.required and first.action == "ask")
    else:
        takes_over = _blocks(earlier) or (second.action == "ask" and not later.can_rewrite)
    floors = [None if each.min is None else -each.min for each in (first, second)]
    return takes_over and _at_most(first.max, second.max) and _at_most(*floors)


def _blocks(gate: CompiledGate) -> bool:
    return gate.gate.action != "ask" and not gate.can_rewrite


def _at_most(limit: float | None, other: float | None) -> bool:
    return other is None or (limit is not None and limit <= other)
