"""Looking for a session that bears a doubt out. Drafts that make the gates do something new are varied further."""

import heapq
from collections.abc import Hashable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.judgement import Judgement
from gatekeeper._model.verdict import Provenance
from gatekeeper._review.compare.drafts import Draft
from gatekeeper._review.compare.moves import Moves
from gatekeeper._review.compare.trials import Trial, Trials

# How many fruitless moves make a draft as little promising as one that got a gate less far.
_PATIENCE = 12
_COST_OF_BETTERING = 1_500


class SearchResult(NamedTuple):
    witness: Trial | None = None
    live_only: Trial | None = None
    """A call that the old gate blocks live for lack of evidence, and the new policy does not."""


class WitnessSearch:
    def __init__(self, trials: Trials, gate: CompiledGate, moves: Moves) -> None:
        self._trials, self._gate, self._moves = trials, gate, moves
        self._waiting: list[tuple[float, int, Iterator[Draft]]] = []
        self._order = count()
        self._seen: dict[Hashable, set[tuple[str, int]]] = {}
        self.found = SearchResult()

    def run(self, seeds: Iterable[Draft], most_cost: int) -> SearchResult:
        """A witness that rests on an error is kept only if no better one turns up soon."""
        start = self._trials.cost
        end = start + most_cost
        for draft in self._drafts(seeds, start + most_cost // 3):
            trial = self._trials.run(draft)
            if trial is not None and trial.loosening is not None:
                if self.found.witness is None or _flaws(trial, self._gate) < _flaws(self.found.witness, self._gate):
                    self.found = self.found._replace(witness=trial)
                end = min(end, self._trials.cost + _COST_OF_BETTERING * any(_flaws(trial, self._gate)))
            if trial is not None:
                self._keep_if_new(trial)
            if self._trials.cost >= end:
                break
        return self.found

    def _drafts(self, seeds: Iterable[Draft], end_of_seeding: int) -> Iterator[Draft]:
        for seed in seeds:
            if self._waiting and self._trials.cost > end_of_seeding:
                break
            yield seed
        while self._waiting:
            rank, order, drafts = heapq.heappop(self._waiting)
            if (draft := next(drafts, None)) is not None:
                heapq.heappush(self._waiting, (rank + 1 / _PATIENCE, order, drafts))
                yield draft

    def _keep_if_new(self, trial: Trial) -> None:
        own = (pair for pair in trial.verdicts if pair.old.gate == self._gate.id)
        if self.found.live_only is None and any(pair.is_looser_live for pair in own):
            self.found = self.found._replace(live_only=trial)
        course = tuple(_course(verdict) for pair in trial.verdicts for verdict in pair)
        alike, variant = self._seen.setdefault(course, set()), (trial.draft[-1]["tool"], min(len(trial.draft), 3))
        if variant not in alike:
            # Another tool or a longer history that went the same way has less to show.
            rank = self._distance(trial) + len(alike) / 2
            alike.add(variant)
            heapq.heappush(self._waiting, (rank, next(self._order), self._moves.after(trial)))

    def _distance(self, trial: Trial) -> float:
        """A guess at how many changes it lacks."""
        old, new = trial.verdicts[-1]
        answer = next((answer for gate, answer in old.trail if gate == self._gate), False)
        objects = bool(answer) and answer.action not in ("allow", "unknown")  # type: ignore[union-attr]
        to_object = 0 if objects else 1 if answer is not False else 2
        to_pass = (1 + len(new.not_reached()) / len(new.pipeline.gates)) if new.action in ("block", "unknown") else 0
        return to_object + to_pass + old.error / 2 + min(len(trial.draft) / 20, 2)


def _flaws(trial: Trial, gate: CompiledGate) -> tuple[bool, bool]:
    """What makes a witness less telling."""
    old = (trial.loosening or trial.verdicts[-1]).old
    rule = old.deciding and old.deciding[1].rule
    return old.gate != gate.id, old.error or rule in ("unusable", "broken_arguments", "never_fetched")


def _course(verdict: Judgement) -> Hashable:
    return tuple(
        (
            gate.id,
            answer and (answer.action, answer.rule, answer.reason, _outcomes(answer.parts), bool(answer.relied_on)),
        )
        for gate, answer in verdict.trail
    )


def _outcomes(links: Iterable[Provenance]) -> Hashable:
    return tuple((link.outcome, _outcomes(link.contributing)) for link in links if link.call is None)
