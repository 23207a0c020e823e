"""How each session has diverged so far, which tells whether another edit can have shaped what a gate remembers."""

from collections.abc import Iterable, Iterator

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._replay.comparison import Divergence, RowGroup
from gatekeeper._review.causes import Sighting
from gatekeeper._review.edits import PolicyDiff


class SessionCourses:
    """Pass every row through `following`, whether or not it is selected, before asking for its sighting."""

    def __init__(self, diff: PolicyDiff) -> None:
        sides = {"baseline": diff.old, "candidate": diff.new}
        self._gates = {(side, gate.id): gate for side, policy in sides.items() for gate in policy.gates}
        # Under a shared budget, what sets a session on another course may lie in any other.
        self._can_tell = any(gate.readers for gate in self._gates.values()) and not (diff.old.shares or diff.new.shares)
        self._first: dict[str, dict[RowGroup | None, int]] = {}
        """For each session: the first call that diverged in each plain way, and under None, in any other."""
        self._diverged: set[tuple[str, int]] = set()

    def following(self, rows: Iterator[Divergence]) -> Iterator[Divergence]:
        return self._noted(rows) if self._can_tell else rows

    def sighting_of(self, row: Divergence) -> Sighting:
        side = row.side
        other = (row.candidate if side == "baseline" else row.baseline).gate
        if not (row.after_divergence and self._can_tell and (own := _plain_group(row))):
            return Sighting(side, other, row.after_divergence, False)
        foreign = [index for group, index in self._first[row.session].items() if group != own and index <= row.index]
        gate = self._gates.get((side, own.gate or ""))
        return Sighting(side, other, bool(foreign), bool(foreign and gate and self._is_enough(row, gate, min(foreign))))

    def _noted(self, rows: Iterable[Divergence]) -> Iterator[Divergence]:
        for row in rows:
            if not row.observed:
                first, group = self._first.setdefault(row.session, {}), _plain_group(row)
                first[group] = min(row.index, first.get(group, row.index))
                self._diverged.add((row.session, row.index))
            yield row

    def _is_enough(self, row: Divergence, gate: CompiledGate, first_foreign: int) -> bool:
        """Whether the calls that the gate's chain names would have made it object, whatever else had run."""
        if not gate.gate.history_only_tightens or set(gate.readers) != {gate.owner}:
            return False
        link = next(each for each in reversed(row.cause.provenance.contributing) if each.gate == gate.id)
        calls = [each.call for each in link.contributing if each.call is not None]
        if not calls or link.more_calls:
            return False
        # One more call before them could have had the gate stop them, which matters unless any call counts the same.
        went_alike = not any((row.session, index) in self._diverged for index in calls)
        return max(calls) < first_foreign or (gate.gate.only_counts and went_alike)


def _plain_group(row: Divergence) -> RowGroup | None:
    """The row's group, if one policy stopped the call without rewriting it, and the other allowed it."""
    actions = {row.baseline.action, row.candidate.action}
    is_plain = row.stage == "call" and not (row.edited or row.cause.changed or row.cause.error)
    return row.group if is_plain and actions in ({"allow", "block"}, {"allow", "ask"}) else None
