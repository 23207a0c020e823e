"""Proving that a new policy is nowhere less strict than an old one.

An outcome is the strictest answer of the gates that were consulted. So it is enough that each old gate has a new one
that is at least as strict, has learnt the same, and is shown the same call. Only a rewrite can prevent the last.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import permutations
from typing import Literal, NamedTuple

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.plan import MOST_REWRITES, Pipeline
from gatekeeper._engine.strictness import (
    arguments_changed,
    arguments_in_conditions,
    arguments_read,
    at_least_as_strict,
    is_identical,
    objects_to_all,
    parts_of,
)
from gatekeeper._review.compare.memory import SharedHistory
from gatekeeper._review.compare.tools import ToolKind, kinds_of_tool, without_bystanders

Obstacle = Literal["rule", "rewrite", "results"]


class Doubt(NamedTuple):
    """An old gate whose objections to one kind of tool may be lost."""

    tool: ToolKind
    gate: CompiledGate
    obstacle: Obstacle
    others: Sequence[CompiledGate] = ()
    """The rewriting gates or result gates in the way, of either policy."""


def doubts_about(old: CompiledPolicy, new: CompiledPolicy) -> Iterator[Doubt]:
    """If there are none, it is proved. Raises `TooManyKinds`."""
    old, new = without_bystanders(old, new)
    return Prover(old, new, kinds_of_tool(old, new)).doubts()


class Prover:
    def __init__(self, old: CompiledPolicy, new: CompiledPolicy, tools: Sequence[ToolKind]) -> None:
        self._old, self._new, self._tools = old, new, tools
        self._history = SharedHistory(old, new, tools)
        self._parts_of = cache(parts_of)
        self._results_in_doubt = cache(self._history.results_in_doubt)
        self._is_as_strict = cache(self._follows_from_rules)

    def doubts(self) -> Iterator[Doubt]:
        for tool in self._tools:
            for stage in ("call", "result"):
                old, new = tool.pipeline(self._old, stage), tool.pipeline(self._new, stage)
                passes = _Passes(self, tool, old, new)
                for gate in old.gates:
                    if objects_to_all(gate, _shown_as(gate, tool)) is not False or gate.gate.when:
                        yield from self._doubts_about(gate, tool, passes)

    def stands_in(self, new: CompiledGate, old: CompiledGate, tool: ToolKind) -> bool:
        """Whether `new` answers at least as strictly as `old`, when both are shown one call."""
        return self._matches(new, old, old, tool) and not self._unsure_results(new, old, tool)

    def _doubts_about(self, gate: CompiledGate, tool: ToolKind, passes: "_Passes") -> Iterator[Doubt]:
        doubt = self._doubt(gate, gate, tool, passes)
        parts = self._parts_of(gate) if doubt else ()
        if doubt and not (parts and all(self._doubt(part, gate, tool, passes) is None for part in parts)):
            yield doubt

    def _doubt(self, part: CompiledGate, whole: CompiledGate, tool: ToolKind, passes: "_Passes") -> Doubt | None:
        doubt = Doubt(tool, whole, "rule")
        for new in passes.likely_first(whole):
            if not self._matches(new, part, whole, tool):
                continue
            if others := self._unsure_results(new, whole, tool):
                doubt = Doubt(tool, whole, "results", others)
            elif not passes.show_the_same(new, whole):
                doubt = Doubt(tool, whole, "rewrite", passes.rewriters)
            else:
                return None
        return doubt

    def _matches(self, new: CompiledGate, part: CompiledGate, whole: CompiledGate, tool: ToolKind) -> bool:
        if _blocks_all(new, tool):
            return True
        name = _shown_as(new, tool)
        return new.spelling == whole.spelling and self._is_as_strict(
            new, part, whole, name if objects_to_all(new, name) else None
        )

    def _follows_from_rules(self, new: CompiledGate, part: CompiledGate, whole: CompiledGate, tool: str | None) -> bool:
        if not (at_least_as_strict(new, part, tool) and self._history.hear_one_spelling(new, whole)):
            return False
        # Where the old gate is unsure it blocks, and a stricter one may be sure enough only to ask.
        return new.gate.blocks or is_identical(new, part) or not self._history.may_be_unsure(whole)

    def _unsure_results(self, new: CompiledGate, old: CompiledGate, tool: ToolKind) -> list[CompiledGate]:
        return [] if _blocks_all(new, tool) else self._results_in_doubt(old) or self._results_in_doubt(new)


class _Passes:
    """Which versions of a call the gates of two pipelines are shown."""

    def __init__(self, prover: Prover, tool: ToolKind, old: Pipeline, new: Pipeline) -> None:
        self._prover, self._tool, self._old, self._new = prover, tool, old, new
        self._old_rewriters, self._new_rewriters = _rewriters(old.gates), _rewriters(new.gates)
        self.rewriters = [*self._old_rewriters, *self._new_rewriters]
        self._by_behaviour = {gate.behaviour: gate for gate in reversed(new.gates)}

    def likely_first(self, old: CompiledGate) -> Iterator[CompiledGate]:
        """So that long pipelines that hardly differ take linear time."""
        if twin := self._by_behaviour.get(old.behaviour):
            yield twin
        yield from self._new.gates

    def show_the_same(self, new: CompiledGate, old: CompiledGate) -> bool:
        """Whether, for each version of a call that `old` is shown, `new` is shown one that is the same to it."""
        if not self.rewriters:
            return True
        ahead, old_ahead = _rewriters_before(new, self._new), _rewriters_before(old, self._old)
        gets_there = not ahead or (self._new.recheck and all(_leaves_alone(each, new) for each in ahead))
        if gets_there and _blocks_all(new, self._tool):
            return True
        if not (self._old.recheck and self._old_rewriters):
            return gets_there or all(self._is_silent(each, old_ahead) for each in ahead)
        if self._rewrite_in_step() and (gets_there or len(ahead) <= len(old_ahead)):
            return True
        others = (each for each in self._old_rewriters if each is not old)
        return gets_there and self._old_settles() and all(_leaves_alone(each, old) for each in others)

    def _is_silent(self, rewriter: CompiledGate, old_ahead: Sequence[CompiledGate]) -> bool:
        """Whether, if it rewrites, one of the old rewriters has already ended the old pipeline."""
        return any(self._is_same(rewriter, each) or _rewrites_first(each, rewriter) for each in old_ahead)

    def _rewrite_in_step(self) -> bool:
        in_order = len(self._old_rewriters) == len(self._new_rewriters)
        return self._new.recheck and in_order and all(map(self._is_same, self._new_rewriters, self._old_rewriters))

    def _is_same(self, new: CompiledGate, old: CompiledGate) -> bool:
        return is_identical(new, old) and self._prover.stands_in(new, old, self._tool)

    def _old_settles(self) -> bool:
        """Whether each old rewriter has one go at the call as it was sent, so that none runs out of rewrites."""
        return (
            len(self._old_rewriters) <= MOST_REWRITES
            and all(_are_apart(arguments_changed(each), arguments_in_conditions(each)) for each in self._old_rewriters)
            and all(_leaves_alone(*pair) for pair in permutations(self._old_rewriters, 2))
            and all(arguments_changed(each) is not None and not each.gate.history for each in self._old_rewriters)
        )


def _rewriters(gates: Sequence[CompiledGate]) -> list[CompiledGate]:
    return [gate for gate in gates if gate.can_rewrite]


def _rewriters_before(gate: CompiledGate, pipeline: Pipeline) -> list[CompiledGate]:
    return _rewriters(pipeline.gates[: pipeline.gates.index(gate)])


def _rewrites_first(old: CompiledGate, new: CompiledGate) -> bool:
    """An objection that only asks would not end the pipeline."""
    is_plain = not (old.readers or new.readers) and old.spelling == new.spelling
    return is_plain and old.gate.action != "ask" and at_least_as_strict(old, new)


def _leaves_alone(rewriter: CompiledGate, reader: CompiledGate) -> bool:
    return _are_apart(arguments_changed(rewriter), arguments_read(reader))


def _are_apart(changed: set[str] | None, read: set[str] | None) -> bool:
    return read == set() or (changed is not None and read is not None and changed.isdisjoint(read))


def _blocks_all(gate: CompiledGate, tool: ToolKind) -> bool:
    return gate.gate.blocks and not gate.gate.when and objects_to_all(gate, _shown_as(gate, tool)) is True


def _shown_as(gate: CompiledGate, tool: ToolKind) -> str:
    return tool.name if gate.spelling is None else gate.spelling.name
