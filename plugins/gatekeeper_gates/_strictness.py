"""What the gates' strictness rules and probes have in common."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from gatekeeper.plugin import ArgumentGate, Gate, Probe


def at_most(limit: float | None, other: float | None) -> bool:
    """None is no limit."""
    return other is None or (limit is not None and limit <= other)


def sees_as_much(gate: ArgumentGate, other: Gate, *settings: str) -> bool:
    """`same_but_for`, for a gate that judges each value by itself, and so may also look at more of them."""
    if not (isinstance(other, ArgumentGate) and gate.same_but_for(other, "arg", *settings)):
        return False
    mine, theirs = set(gate.paths.steps), set(other.paths.steps)
    # Asking about an absent value takes the place of an unknown answer, which would have blocked.
    return mine == theirs or (mine > theirs and (gate.blocks or not gate.required))


def by_argument(gate: ArgumentGate) -> list[Mapping[str, Any]]:
    """The `parts` of such a gate. One that asks is more than its parts, as it then reads all of its values in full."""
    paths = gate.paths.written
    return [{"arg": path} for path in paths] if gate.blocks and len(paths) > 1 else []


def overridden(
    allow: Iterable[str], deny: Iterable[str], as_list: Callable[[str, str], Any]
) -> Iterator[tuple[str, str, str]]:
    """The `dead_entries` of an allow list. `as_list` makes a list that has `covers` from an entry and its setting."""
    denied = {entry: as_list(entry, "deny") for entry in deny}
    for entry in allow if denied else ():
        allowed = as_list(entry, "allow")
        if winner := next((written for written, each in denied.items() if each.covers(allowed)), None):
            yield "allow", entry, winner


def paths_to_probe(gate: ArgumentGate) -> tuple[str, ...]:
    return gate.paths.written or ("text",)


def each_value(gate: ArgumentGate, values: Iterable[Any]) -> Iterator[Probe]:
    """Each value, in each argument that the gate looks at."""
    values = (*values, *([None] if gate.required else ()))
    return (Probe({path: value}) for path in paths_to_probe(gate) for value in values)
