"""Which gate of one policy is which gate of the other. A default id, TYPE-N, shifts when a gate is added above it."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any, TypeAlias

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._model.sameness import same_value

Pair: TypeAlias = tuple[CompiledGate, CompiledGate]

COSMETIC = ("id", "message", "examples")
"""Settings that change no action."""
_MOST_COMPARED = 2500


def pair_gates(old: Sequence[CompiledGate], new: Sequence[CompiledGate]) -> dict[CompiledGate, CompiledGate]:
    """Each old gate's new self, the surest pairs first. Gates that are left over were removed or added."""
    steps: list[tuple[Callable[[CompiledGate], Any], Callable[[CompiledGate, CompiledGate], bool]]] = [
        (lambda gate: gate.id, lambda before, _: not has_default_id(before)),
        (_settings, lambda *_: True),
        (lambda gate: [gate.spec.settings.get(name) for name in ("tools", "arg")], _either_is_unnamed),
        (lambda gate: gate.spec.settings.get("arg"), _unnamed_on_shared_tools),
        (lambda gate: gate.id, lambda *pair: len(changed_settings(*pair)) == 1),
        (lambda gate: [gate.spec.settings.get(name) for name in ("tools", "arg")], _differ_only_in_numbers),
    ]
    paired: dict[CompiledGate, CompiledGate] = {}
    taken: set[CompiledGate] = set()
    for key, may_pair in steps:
        alike: dict[str, tuple[list[CompiledGate], list[CompiledGate]]] = defaultdict(lambda: ([], []))
        for side, gates in enumerate((old, new)):
            for gate in (gate for gate in gates if gate not in paired and gate not in taken):
                alike[json.dumps([gate.gate.stage, gate.gate.type, key(gate)], sort_keys=True)][side].append(gate)
        for before, after in (pair for sides in alike.values() for pair in _closest_first(*sides)):
            if before not in paired and after not in taken and may_pair(before, after):
                paired[before] = after
                taken.add(after)
    return paired


def changed_settings(before: CompiledGate, after: CompiledGate) -> list[str]:
    old, new = before.spec.settings, after.spec.settings
    return [name for name in new if not same_value(old.get(name), new[name])]


def _closest_first(old: list[CompiledGate], new: list[CompiledGate]) -> Iterator[Pair]:
    if not 1 < len(old) * len(new) <= _MOST_COMPARED:
        return zip(old, new, strict=False)
    return iter(sorted(product(old, new), key=_distance))


def _distance(pair: Pair) -> tuple[int, int]:
    changed = changed_settings(*pair)
    return sum(name != "id" for name in changed), len(changed)


def _settings(gate: CompiledGate) -> dict[str, Any]:
    return {name: value for name, value in gate.spec.settings.items() if name not in COSMETIC}


def has_default_id(gate: CompiledGate) -> bool:
    kind, _, number = gate.id.rpartition("-")
    return kind == gate.gate.type and number.isdigit()


def _either_is_unnamed(before: CompiledGate, after: CompiledGate) -> bool:
    return has_default_id(before) or has_default_id(after)


def _differ_only_in_numbers(before: CompiledGate, after: CompiledGate) -> bool:
    changed = (name for name in changed_settings(before, after) if name not in COSMETIC)
    return all(type(gate.spec.settings.get(name)) in (int, float) for name in changed for gate in (before, after))


def _unnamed_on_shared_tools(before: CompiledGate, after: CompiledGate) -> bool:
    return _either_is_unnamed(before, after) and before.tools.may_overlap(after.tools)
