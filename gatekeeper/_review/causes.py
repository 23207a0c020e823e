"""Which edits can account for a group of divergences.

No policy is run again with an edit undone. Edits are ruled out by how the pipeline works, and the rest are named.
A gate that is in force on both sides can answer differently only if it was edited, if a rewrite hid it or changed what
it saw, or if it remembers earlier calls that went differently. A gate that was not reached may have objected too, so
its edits are named as well.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._model.hosts.spelling import spellings_of
from gatekeeper._replay.comparison import RowGroup
from gatekeeper._review.edits import Edit, PolicyDiff, used_by
from gatekeeper._review.gate_pairs import COSMETIC, has_default_id

_MOST_NAMED = 5


class Sighting(NamedTuple):
    """What a row says beyond its group."""

    side: str
    """Of the group's gate."""
    other_gate: str | None
    after_divergence: bool
    """Something other than this same change by this same gate had already set the session on another course."""
    rests_on_common_calls: bool
    """Even so, the gate objected because of calls that went alike under both policies, and that are enough."""


class Cause(NamedTuple):
    """If `certain`, each of `edits` has a part in the change. If not, one or more of them has."""

    group: RowGroup
    gate_edited: bool
    """Whether one of `edits` is to the group's gate, or to something that its conditions use."""
    certain: bool
    edits: list[Edit]
    gate_is_identical: bool
    sure: int = 0
    """This many of the first `edits` have a part, even if the whole is not `certain`."""
    renamed: tuple[str, str] | None = None
    """The group's gate's id in the baseline and in the candidate, if someone changed it."""
    near: int = 0
    """This many of the first `edits` may be what the rows show. The rest can only have been hidden by them."""

    def describe(self, quote: Callable[[str], str] = str) -> str:
        """A sentence or two. The policy's own words go through `quote`."""
        if not self.edits:
            return "No edit could be tied to this."
        renaming = "Gate {} is now {}. ".format(*map(quote, self.renamed)) if self.renamed else ""
        further = self.edits[self.sure :] if self.sure else []
        also = f" May also have a part: {_listed(further, quote)}." if further else ""
        return renaming + self._main_sentence(quote) + also

    def _main_sentence(self, quote: Callable[[str], str]) -> str:
        listed = _listed(self.edits[: self.sure or None], quote)
        if self.group.gate is None or self.gate_edited:
            return f"{listed[0].upper()}{listed[1:]}." if self.sure else f"One or more of: {listed}."
        doubt = "" if self.sure else ", one or more of"
        where = "before" if self.group.change in ("tightened", "loosened") else "around"
        state = "is unchanged" if self.gate_is_identical else "has no edit that bears on this"
        return f"Gate {quote(self.group.gate)} {state}. What changed {where} it{doubt}: {listed}."

    def to_dict(self, positions: dict[Edit, int]) -> dict[str, Any]:
        edits = [positions[edit] for edit in self.edits]
        return {"text": self.describe(), "certain": self.certain, "gate_edited": self.gate_edited, "edits": edits}


def _listed(edits: list[Edit], quote: Callable[[str], str]) -> str:
    listed = "; ".join(edit.describe(quote) for edit in edits[:_MOST_NAMED])
    return listed + f"; and {len(edits) - _MOST_NAMED:,} more" * (len(edits) > _MOST_NAMED)


class CauseFinder:
    def __init__(self, diff: PolicyDiff, coding_agents: Mapping[str, str]) -> None:
        """`coding_agents` has the agent, by tool, under whose other names gates may know that tool."""
        self._diff, self._coding_agents = diff, coding_agents
        self._policies = {"baseline": diff.old, "candidate": diff.new}
        self._policy_of = {gate: policy for policy in (diff.old, diff.new) for gate in policy.gates}
        self._by_id = {(side, gate.id): gate for side, each in self._policies.items() for gate in each.gates}
        self._in_force = dict.fromkeys([*diff.old.enforced.gates, *diff.new.enforced.gates])

    def cause_of(self, group: RowGroup, sightings: Iterable[Sighting]) -> Cause:
        own: list[Edit] = []
        others: list[Edit] = []
        further: list[Edit] = []
        certain = identical = True
        renamed = None
        for sighting in sorted(sightings, key=repr):
            gate = self._by_id.get((sighting.side, group.gate or ""))
            identical &= gate is None or not self._diff.of_gate[gate]
            opposite = "baseline" if sighting.side == "candidate" else "candidate"
            other = self._by_id.get((opposite, sighting.other_gate or ""))
            if gate:
                further += self._rivals(group, gate, sighting.side)
                renamed = renamed or self._renaming(gate, sighting.side)
            accounts_for_it = gate is not None and (group.change != "rewritten" or gate.can_rewrite)
            if gate and accounts_for_it and (switched := self._switching(gate, group.tool)):
                own += switched
                others += self._switching(other, group.tool) if other else ()
                if sighting.after_divergence and gate.readers and not sighting.rests_on_common_calls:
                    # The gate may have objected only because an earlier call went differently.
                    certain = False
                    others += self._through_history([gate])
                continue
            certain = False
            own += self._own(gate, group.tool) if gate else ()
            suspects = self._suspects(group, gate)
            others += (edit for each in suspects for edit in self._own(each, group.tool))
            involved = [*filter(None, [gate]), *suspects]
            reordering = self._reordering(involved)
            own += (edit for edit in reordering if gate and edit in self._diff.of_gate[gate])
            others += reordering
            if sighting.after_divergence or group.change == "unknown":
                others += self._through_history(involved)
        nearest = len({*own, *others})
        sure = nearest if certain or nearest == 1 else 0
        edits = list(dict.fromkeys(own + others + further))
        return Cause(group, bool(own), 0 < sure == len(edits), edits, identical, sure, renamed, nearest)

    def _rivals(self, group: RowGroup, gate: CompiledGate, side: str) -> list[Edit]:
        """The edits to gates whose objection this gate's would hide, and to those that may have taken its place."""
        diff, outcome = self._diff, getattr(group, side)
        edits: list[Edit] = []
        for each in self._on_tool(group.tool):
            if each == gate or each.gate.stage != gate.gate.stage:
                continue
            if self._policy_of[each] is not self._policy_of[gate]:
                if each.gate.type == gate.gate.type and each not in diff.twin and gate not in diff.twin:
                    edits += diff.of_gate[each]
                continue
            # A gate that can only block, and was consulted, had no objection.
            consulted = outcome == "ask" or diff.position[each] < diff.position[gate]
            if not (consulted and each.gate.action in (None, "block") and not each.can_rewrite):
                edits += self._switching(each, group.tool) or self._own(each, group.tool)
        return edits

    def _renaming(self, gate: CompiledGate, side: str) -> tuple[str, str] | None:
        twin = self._diff.twin.get(gate, gate)
        if twin.id == gate.id or (has_default_id(gate) and has_default_id(twin)):
            return None
        return (gate.id, twin.id) if side == "baseline" else (twin.id, gate.id)

    def _on_tool(self, tool: str) -> list[CompiledGate]:
        agent = self._coding_agents.get(tool)
        plans = [policy.enforced[tool if agent is None else (agent, tool)] for policy in self._policies.values()]
        return [gate for plan in plans for gate in (*plan.calls.gates, *plan.results.gates)]

    def _names(self, tool: str) -> list[str]:
        return list(spellings_of(self._coding_agents.get(tool), tool))

    def _switching(self, gate: CompiledGate, tool: str) -> list[Edit]:
        """For a gate in force on the tool, the edits by which it is not in the other policy."""
        twin, edits = self._diff.twin.get(gate), self._diff.of_gate[gate]
        if twin is None:
            return edits
        switches = {
            "tools": not any(name in twin.tools for name in self._names(tool)),
            "mode": twin.gate.mode == "observe",
        }
        return [edit for edit in edits if switches.get(edit.setting or "")] + self._top_level("mode")

    def _own(self, gate: CompiledGate, tool: str | None) -> list[Edit]:
        """The edits to a gate, and to what its conditions use, that can change its answer for the tool."""
        twin = self._diff.twin.get(gate)
        if twin is None:
            return self._diff.of_gate[gate]
        # Of a tool with several names, `tools` also chooses the one that the gate is shown.
        names = [] if tool is None else self._names(tool)
        same_names = all((name in gate.tools) == (name in twin.tools) for name in names) or len(names) == 1
        same_reach = same_names and any(name in twin.tools for name in names) and not gate.gate.history
        harmless = (*COSMETIC, "tools") if same_reach else COSMETIC
        edits = [edit for edit in self._diff.of_gate[gate] if edit.kind == "changed" and edit.setting not in harmless]
        for edit in self._diff.shared:
            if any((edit.subject, edit.name or edit.setting) in used_by(each) for each in (gate, twin)):
                edits.append(edit)
        return edits

    def _suspects(self, group: RowGroup, gate: CompiledGate | None) -> list[CompiledGate]:
        """The other gates on the tool that can bear on the outcome."""
        diff, on_tool = self._diff, self._on_tool(group.tool)
        if gate is None or group.change == "unknown":
            return on_tool
        anywhere = group.change == "rewritten" or "recheck" in (diff.old.spec.after_mutate, diff.new.spec.after_mutate)
        here = {self._policy_of[each]: diff.position[each] for each in (gate, diff.twin.get(gate, gate))}
        return [
            each
            for each in on_tool
            if each.can_rewrite and (anywhere or diff.position[each] < here[self._policy_of[each]])
            if each.gate.stage == gate.gate.stage or (each.gate.stage == "call" and gate.has_conditions)
        ]

    def _reordering(self, gates: list[CompiledGate]) -> list[Edit]:
        """Order and `after_mutate` change an outcome only by way of a rewrite."""
        diff = self._diff
        kept = [gate for gate in gates if gate in diff.twin]
        moves = [
            edit
            for gate in kept
            for edit in diff.of_gate[gate]
            if edit.kind == "moved" and any(self._passed_a_rewrite(gate, each) for each in kept)
        ]
        return moves + self._top_level("after_mutate") * any(gate.can_rewrite for gate in gates)

    def _passed_a_rewrite(self, first: CompiledGate, second: CompiledGate) -> bool:
        twin, position = self._diff.twin, self._diff.position
        second = second if self._policy_of[first] is self._policy_of[second] else twin[second]
        swapped = (position[first] < position[second]) != (position[twin[first]] < position[twin[second]])
        return swapped and any(gate.can_rewrite for gate in (first, second, twin[first], twin[second]))

    def _through_history(self, gates: list[CompiledGate]) -> list[Edit]:
        """The edits to gates on the tools that these gates remember, and on the tools that those remember."""
        readers, reached = list(gates), dict[CompiledGate, None]()
        for reader in readers:
            listeners = self._policy_of[reader].enforced.listeners
            for watched in (listeners[owner].tools for owner in reader.readers):
                found = [gate for gate in self._in_force if gate not in reached and gate.tools.may_overlap(watched)]
                reached |= dict.fromkeys(found)
                readers += found
        return [edit for gate in reached for edit in self._own(gate, None)] + self._reordering(list(reached))

    def _top_level(self, setting: str) -> list[Edit]:
        return [edit for edit in self._diff.shared if edit.subject == "policy" and edit.setting == setting]
