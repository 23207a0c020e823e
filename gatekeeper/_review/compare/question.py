"""One of a comparison's two questions: can the new policy be less strict than the old one?"""

import json
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace
from functools import cache, cached_property, partial
from itertools import islice
from typing import Literal

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.patterns import ToolPatterns
from gatekeeper._model.events import ToolCall
from gatekeeper._review.compare.answers import Possibility, Undecided, Witness
from gatekeeper._review.compare.blame import Blame
from gatekeeper._review.compare.drafts import Draft, name_matching
from gatekeeper._review.compare.moves import Moves
from gatekeeper._review.compare.proof import Doubt, Obstacle, doubts_about
from gatekeeper._review.compare.search import SearchResult, WitnessSearch
from gatekeeper._review.compare.seeds import Seeds, ending_in_calls
from gatekeeper._review.compare.shrinking import scrubbed, shrunk
from gatekeeper._review.compare.tools import ToolKind
from gatekeeper._review.compare.trials import Trial, Trials
from gatekeeper._review.edits import Edit, PolicyDiff, used_by
from gatekeeper._review.gate_pairs import COSMETIC

# In the unit of `Trials.cost`. A limit of time would make the answer depend on the machine.
_COST_OF_A_QUESTION = 18_000
_LEAST_COST_OF_A_GATE = 1_500
_COST_OF_RECORDED_SESSIONS = 120_000
_MOST_GATES_SEARCHED = 40
_MOST_TRIES_AT_A_BLOCK = 6


class Question:
    """`origin` has, for a gate of either policy that is not in `diff`, the one there that it was made from.

    `made` has the edits that `old` already holds.
    """

    def __init__(
        self,
        old: CompiledPolicy,
        new: CompiledPolicy,
        diff: PolicyDiff,
        origin: Mapping[CompiledGate, CompiledGate],
        made: Collection[Edit] = (),
    ) -> None:
        self._old, self._new, self._diff, self._origin = old, new, diff, origin
        self._side: Literal["baseline", "candidate"] = "candidate" if old is diff.new else "baseline"
        self._doubts: dict[CompiledGate, list[Doubt]] = {}
        for doubt in doubts_about(old, new):
            self._doubts.setdefault(doubt.gate, []).append(doubt)
        self._doubts = {gate: self._doubts[gate] for gate in old.gates if gate in self._doubts}
        self._trials = Trials(old, new)
        tightens = self._side == "candidate"
        self._blame = Blame(diff, new if tightens else old, made, tightens=tightens)
        self._witnesses: dict[CompiledGate, Witness] = {}
        self._live_only: dict[CompiledGate, Trial] = {}

    @property
    def edits_in_doubt(self) -> list[Edit]:
        """Those that stand in the way of a proof."""
        return list(dict.fromkeys(edit for gate in self._doubts for edit in self._edits(gate)))

    @property
    def is_proved(self) -> bool:
        return not self._doubts

    @property
    def is_open(self) -> bool:
        return len(self._witnesses) < len(self._doubts)

    def concerns(self, call: ToolCall) -> bool:
        plan = self._old.enforced.of(call)
        gates = (*plan.calls.gates, *plan.results.gates)
        return any(gate in self._doubts and gate not in self._witnesses for gate in gates)

    def search(self, seeds: Seeds) -> None:
        """From the policies' own examples and boundaries."""
        for gate, cost in self._open_gates():
            starts = seeds.for_gate(gate, [doubt.tool for doubt in self._doubts[gate]], self._old, self._new)
            if trial := self._searched(gate, starts, cost, seeds).witness:
                self._keep(trial, gate, None, lambda each: each)

    def search_recorded(self, sessions: Mapping[str, Draft], seeds: Seeds, *, show_values: bool) -> None:
        """Each session as it went, and then variations of the calls in them."""

        def shown(trial: Trial) -> Trial | None:
            return trial if show_values else scrubbed(trial, self._trials, self._policy_text)

        end = self._trials.cost + _COST_OF_RECORDED_SESSIONS
        for name, session in sessions.items():
            trial = self._trials.run(session) if self.is_open and self._trials.cost < end else None
            if trial is not None and trial.loosening is not None:
                self._keep(trial, None, name, shown)
        for gate, cost in self._open_gates():
            for name, start in list(self._recorded_calls(gate, sessions))[:3]:
                if gate not in self._witnesses and (trial := self._searched(gate, [start], cost, seeds).witness):
                    self._keep(trial, gate, name, shown)

    def possibility(self) -> Possibility:
        undecided = [self._undecided(gate) for gate in self._doubts if gate not in self._witnesses]
        return Possibility([self._witnesses[gate] for gate in self._old.gates if gate in self._witnesses], undecided)

    def _open_gates(self) -> Iterator[tuple[CompiledGate, int]]:
        """Each with the work that it may take. Once the answer is yes, the rest only add detail."""
        gates = [gate for gate in self._doubts if gate not in self._witnesses]
        gates = sorted(gates, key=lambda gate: self._doubts[gate][0].obstacle != "rule")[:_MOST_GATES_SEARCHED]
        for gate in gates:
            share = _COST_OF_A_QUESTION // (len(gates) * (4 if self._witnesses else 1))
            if gate not in self._witnesses:
                yield gate, max(share, _LEAST_COST_OF_A_GATE)

    def _searched(
        self, gate: CompiledGate, starts: Iterator[Draft] | list[Draft], cost: int, seeds: Seeds
    ) -> SearchResult:
        others = list(dict.fromkeys(other for doubt in self._doubts[gate] for other in doubt.others))
        moves = Moves(gate, self._twins(gate), others, seeds.tool_names, cache(partial(self._blocked_by_both, seeds)))
        result = WitnessSearch(self._trials, gate, moves).run(starts, cost)
        if result.live_only is not None:
            self._live_only[gate] = result.live_only
        return result

    def _blocked_by_both(self, seeds: Seeds) -> Draft:
        for gate in self._old.enforced.gates:
            tools = [ToolKind(name_matching(glob)) for glob in (*gate.tools.written, "*")]
            moves = Moves(gate, (), (), seeds.tool_names, tuple)
            for seed in islice(seeds.for_gate(gate, tools, self._old, self._new), _MOST_TRIES_AT_A_BLOCK):
                for draft in islice(moves.to_object(seed), _MOST_TRIES_AT_A_BLOCK):
                    trial = self._trials.run(draft)
                    if trial is not None and {verdict.action for verdict in trial.verdicts[0]} == {"block"}:
                        return trial.draft
        return ()

    def _recorded_calls(self, gate: CompiledGate, sessions: Mapping[str, Draft]) -> Iterator[tuple[str, Draft]]:
        for name, session in sessions.items():
            drafts = (draft for draft in ending_in_calls(session) if draft[-1]["tool"] in gate.tools)
            if (first := next(drafts, None)) is not None:
                yield name, first

    def _keep(
        self, trial: Trial, sought: CompiledGate | None, session: str | None, shown: Callable[[Trial], Trial | None]
    ) -> None:
        assert trial.loosening is not None and trial.loosening.old.deciding is not None
        deciding = trial.loosening.old.deciding[0]
        gate = next((each for each in self._doubts if each == deciding), sought or deciding)
        if gate in self._witnesses:
            return
        trial = shrunk(trial, self._trials)
        safe = shown(trial)
        old, new = next(pair for pair in (safe or trial).verdicts if pair.is_looser)
        baseline, candidate = (old, new) if self._side == "baseline" else (new, old)
        records = None if safe is None else list(safe.draft)
        tool = (safe or trial).draft[-1]["tool"]
        edits, certain = self._blame.for_trial(safe or trial, self._edits(gate))
        self._witnesses[gate] = Witness(tool, baseline, candidate, records, session, edits, certain)

    def _undecided(self, gate: CompiledGate) -> Undecided:
        doubts, other_side = self._doubts[gate], "candidate" if self._side == "baseline" else "baseline"
        obstacles = dict.fromkeys(doubt.obstacle for doubt in doubts)
        reason = "; ".join(_obstacle_in_words(each, doubts, other_side) for each in obstacles)
        if trial := self._live_only.get(gate):
            old, new = next(pair for pair in trial.verdicts if pair.is_looser_live)
            reason += (
                f". Also, where {old.reason}, the {self._side} blocks live and the {other_side} gives {new.action}. "
                "A replay shows that call as unknown, so it is no witness"
            )
        tools = list(dict.fromkeys(_written(doubt.tool, gate.tools) for doubt in doubts))
        return Undecided(gate.id, self._side, tools, reason, self._blame.for_doubt(gate, self._edits(gate)))

    def _twins(self, gate: CompiledGate) -> list[CompiledGate]:
        source = self._origin.get(gate, gate)
        twin = self._diff.twin.get(source, source)
        added = (
            each
            for each in self._new.enforced.gates
            if each not in self._diff.twin and each.spec.kind is gate.spec.kind
        )
        return [each for each in self._new.gates if each == twin] or list(added)[:3]

    def _edits(self, gate: CompiledGate) -> list[Edit]:
        """To the gate, to the gates in its way, and to what their conditions use."""
        doubts, diff = self._doubts.get(gate, ()), self._diff
        gates = [
            self._origin.get(each, each) for each in (gate, *(other for doubt in doubts for other in doubt.others))
        ]
        gates += [diff.twin[each] for each in gates if each in diff.twin]
        used = {("policy", "mode"), *(name for each in gates for name in used_by(each))}
        used |= {("policy", "after_mutate")} if any(each.can_rewrite for each in gates) else set()
        found = {edit for each in gates for edit in diff.of_gate[each] if edit.setting not in COSMETIC}
        found |= {edit for edit in diff.shared if (edit.subject, edit.name or edit.setting) in used}
        return [edit for edit in diff.edits if edit in found]

    @cached_property
    def _policy_text(self) -> str:
        return json.dumps([replace(policy.spec, file=None, files=[]).to_plain() for policy in (self._old, self._new)])


def _obstacle_in_words(obstacle: Obstacle, doubts: list[Doubt], other_side: str) -> str:
    names = ", ".join(dict.fromkeys(each.id for doubt in doubts if doubt.obstacle == obstacle for each in doubt.others))
    return {
        "rule": f"no gate of the {other_side} is known to be as strict",
        "rewrite": f"a rewrite ({names}) may change what is seen of the call",
        "results": f"it goes by earlier results, which the result gates ({names}) may show differently",
    }[obstacle]


def _written(tool: ToolKind, patterns: ToolPatterns) -> str:
    """A made-up name stands for a glob, which says more."""
    return next((glob for glob in patterns.written if tool.name in ToolPatterns(glob)), tool.name)
