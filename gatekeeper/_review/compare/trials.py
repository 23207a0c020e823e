"""Putting a draft through the real engine under both policies."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.session import CapturedSession
from gatekeeper._engine.store import MemoryStore, OtherSessionStore, ScratchStore, Store
from gatekeeper._model.errors import RecordError
from gatekeeper._model.events import Message, ToolCall
from gatekeeper._model.native import native_events
from gatekeeper._model.sameness import same_value
from gatekeeper._model.verdict import STRICTNESS
from gatekeeper._review.compare.drafts import Draft, Record

# As a replay runs, which looks nothing up on this machine.
_MODE = SessionMode(live=False, follow_results=True)
_MOST_HISTORIES = 64
_COST_OF_AN_EVENT = 3
_COST_OF_A_HEAVY_GATE = 8
_CHARACTERS_PER_COST = 80


class VerdictPair(NamedTuple):
    old: Judgement
    new: Judgement

    @property
    def is_looser(self) -> bool:
        actions = self.old.action, self.new.action
        return "unknown" not in actions and STRICTNESS[self.new.action] < STRICTNESS[self.old.action]

    @property
    def is_looser_live(self) -> bool:
        """Live, `unknown` is a block."""
        return self.old.action == "unknown" and self.new.action not in ("unknown", "block")

    @property
    def is_shared(self) -> bool:
        """The call ran with equal arguments under both policies, or was blocked by both."""
        if {self.old.action, self.new.action} & {"block", "unknown"}:
            return self.old.action == self.new.action == "block"
        return same_value(self.old.arguments, self.new.arguments)


class Trial(NamedTuple):
    """A draft with a shared history, and the verdicts on its last call and, if that ran under both, on its result."""

    draft: Draft
    verdicts: Sequence[VerdictPair]

    @property
    def loosening(self) -> VerdictPair | None:
        return next((pair for pair in self.verdicts if pair.is_looser), None)


class _History(NamedTuple):
    records: Draft
    stores: Sequence[Store]
    loosened: Trial | None = None


class Trials:
    """`cost` counts the work done, in a unit that is the same on every machine."""

    def __init__(self, old: CompiledPolicy, new: CompiledPolicy) -> None:
        self._policies = [
            CompiledPolicy(replace(each.spec, mode="enforce"), each.enforced.gates) for each in (old, new)
        ]
        self._histories: dict[str, _History] = {}
        self._cost_of_gate = cache(_cost_of_gate)
        self.cost = 0

    def run(self, draft: Draft) -> Trial | None:
        """Earlier calls on which the policies part are left out, unless one is looser, which ends the draft there."""
        self.cost += 1 + len(draft) // 10
        try:
            history = self._history(draft[:-1])
            if history.loosened is not None:
                return history.loosened
            verdicts = list(self._play(draft[-1], [ScratchStore(store) for store in history.stores]))
        except RecordError:
            return None
        return Trial((*history.records, draft[-1]), verdicts) if verdicts else None

    def _history(self, records: Draft) -> _History:
        key = json.dumps(records, default=str)
        if key not in self._histories:
            if len(self._histories) == _MOST_HISTORIES:
                del self._histories[next(iter(self._histories))]
            self._histories[key] = self._shared_part(records)
        return self._histories[key]

    def _shared_part(self, records: Draft) -> _History:
        stores, kept = [MemoryStore(), MemoryStore()], list[Record]()
        for record in records:
            scratches = [ScratchStore(store) for store in stores]
            trial = Trial((record,), list(self._play(record, scratches)))
            if trial.loosening is not None:
                return _History((), (), trial._replace(draft=(*kept, record)))
            if not trial.verdicts or trial.verdicts[0].is_shared:
                kept.append(record)
                for scratch in scratches:
                    scratch.commit()
        return _History(tuple(kept), stores)

    def _play(self, record: Record, stores: Sequence[Store]) -> Iterator[VerdictPair]:
        name = record.get("session", "")
        own = [OtherSessionStore(store, name) for store in stores] if name else stores
        sessions = [
            CapturedSession(policy, name, _MODE, each) for policy, each in zip(self._policies, own, strict=True)
        ]
        is_shared = True
        for event in native_events(record, ""):
            if isinstance(event, ToolCall):
                pair = VerdictPair(*(session.judge(event) for session in sessions))
                is_shared = pair.is_shared
            elif is_shared or isinstance(event, Message):
                before, after = (session.follow(event) for session in sessions)  # type: ignore[arg-type]
                if before is None or after is None:
                    continue
                pair = VerdictPair(before.verdict, after.verdict)
            else:
                continue
            self.cost += sum(map(self._cost, pair))
            yield pair

    def _cost(self, verdict: Judgement) -> int:
        consulted = verdict.pipeline.gates if verdict.deciding is None else [gate for gate, _ in verdict.trail]
        return _COST_OF_AN_EVENT + sum(map(self._cost_of_gate, consulted))


def _cost_of_gate(gate: CompiledGate) -> int:
    """Long lists and long conditions take longer to go through."""
    is_heavy = gate.has_conditions or gate.readers
    return (_COST_OF_A_HEAVY_GATE if is_heavy else 1) + len(repr(gate.wording)) // _CHARACTERS_PER_COST
