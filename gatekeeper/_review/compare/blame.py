"""Which edits are behind a witness or a doubt, found by making only some of them to the baseline."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._gate.tool_names import TooManyKinds
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._review.compare.amending import amended
from gatekeeper._review.compare.proof import doubts_about
from gatekeeper._review.compare.trials import Trial, Trials
from gatekeeper._review.edits import Edit, PolicyDiff

# Each experiment compiles a whole policy. A limit of time would make the answer depend on the machine.
_MOST_GATES_COMPILED = 3_000


class _Experiment(NamedTuple):
    old: CompiledPolicy
    new: CompiledPolicy
    origin: Mapping[CompiledGate, CompiledGate]
    """Of the gates of the side that was amended."""


class Blame:
    """`fixed` is the baseline with the edits that are `made`: the old side, unless the question is `tightens`."""

    def __init__(self, diff: PolicyDiff, fixed: CompiledPolicy, made: Collection[Edit], *, tightens: bool) -> None:
        self._diff, self._fixed, self._made, self._tightens = diff, fixed, made, tightens
        self._open = [edit for edit in diff.edits if edit not in made]
        self._experiments: dict[frozenset[Edit], _Experiment | None] = {}
        self._most_experiments = _MOST_GATES_COMPILED // max(len(diff.old.gates), len(diff.new.gates), 1)

    def for_trial(self, trial: Trial, suspects: Sequence[Edit]) -> tuple[list[Edit], bool]:
        """Edits, and whether they were shown to give the trial's actions, with none to spare."""
        if len(self._open) == 1:
            return list(self._open), True
        edits = [edit for edit in suspects if edit in self._open]
        if not self._can_afford(len(edits) + 1):
            return edits, False
        if not self._repeats(trial, edits):
            # Some other gate would have objected, or the history would have been another.
            edits = [edit for edit in self._open if edit in edits or self._diff.can_matter(edit)]
            if not (self._can_afford(len(edits) + 1) and self._repeats(trial, edits)):
                return edits, False
        for edit in reversed(edits):
            if self._repeats(trial, rest := [each for each in edits if each is not edit]):
                edits = rest
        return edits, True

    def for_doubt(self, gate: CompiledGate, suspects: Sequence[Edit]) -> list[Edit]:
        """The suspects that prevent a proof, alone or with the rest. `gate` is of `fixed`, or of the candidate."""
        edits = [edit for edit in suspects if edit in self._open]
        if len(edits) < 2 or not self._can_afford(2 * len(edits)):
            return edits
        return [
            edit
            for edit in edits
            if self._is_in_doubt(gate, [edit]) or not self._is_in_doubt(gate, [e for e in edits if e is not edit])
        ] or edits

    def _repeats(self, trial: Trial, edits: Collection[Edit]) -> bool:
        if not edits or (experiment := self._experiment(edits)) is None:
            return False
        again = Trials(experiment.old, experiment.new).run(trial.draft)
        return again is not None and _outcome(again) == _outcome(trial)

    def _is_in_doubt(self, gate: CompiledGate, edits: Collection[Edit]) -> bool:
        """An experiment that cannot be made clears nothing."""
        if (experiment := self._experiment(edits)) is None:
            return True
        same = (gate, self._diff.twin.get(gate, gate))
        try:
            doubted = (doubt.gate for doubt in doubts_about(experiment.old, experiment.new))
            return any(experiment.origin.get(each, each) in same for each in doubted)
        except TooManyKinds:
            return True

    def _can_afford(self, experiments: int) -> bool:
        return len(self._experiments) + experiments <= self._most_experiments

    def _experiment(self, edits: Collection[Edit]) -> _Experiment | None:
        """None if the edits make no policy without the others."""
        if (key := frozenset(edits)) not in self._experiments:
            try:
                policy, origin = amended(self._diff, {*self._made, *edits})
            except GatekeeperError:
                self._experiments[key] = None
            else:
                old, new = (policy, self._fixed) if self._tightens else (self._fixed, policy)
                self._experiments[key] = _Experiment(old, new, origin)
        return self._experiments[key]


def _outcome(trial: Trial) -> tuple[int, list[tuple[str, str, str]]]:
    looser = (pair for pair in trial.verdicts if pair.is_looser or pair.is_looser_live)
    return len(trial.draft), [(pair.old.action, pair.old.provenance.rule, pair.new.action) for pair in looser]
