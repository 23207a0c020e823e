"""Whether two gates, one of each policy, have learnt the same from a shared history."""

from collections.abc import Sequence
from itertools import groupby

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.plan import Pipeline
from gatekeeper._engine.strictness import has_a_rule
from gatekeeper._review.compare.tools import ToolKind


class SharedHistory:
    """The same calls ran under both policies, but their result gates may have shown the model different results."""

    def __init__(self, old: CompiledPolicy, new: CompiledPolicy, tools: Sequence[ToolKind]) -> None:
        self._old, self._new, self._tools = old, new, tools
        with_result_gates = [tool for tool in tools if self._result_gates(tool)]
        self._shown_apart = [
            tool for tool in with_result_gates if _outline(tool.plan(old).results) != _outline(tool.plan(new).results)
        ]
        # A result gate may itself go by earlier results.
        while further := [
            tool
            for tool in with_result_gates
            if tool not in self._shown_apart and any(map(self.results_in_doubt, self._result_gates(tool)))
        ]:
            self._shown_apart += further

    def results_in_doubt(self, gate: CompiledGate) -> list[CompiledGate]:
        """The result gates on each tool whose results the gate reads, and may be shown differently."""
        owners = {
            owner
            for owner, reader in gate.readers.items()
            if "results" in reader.history and (reader.reads_results or not has_a_rule(reader))
        }
        heard = [tool for tool in self._shown_apart if owners and owners & self._listening(tool)]
        return list(dict.fromkeys(each for tool in heard for each in self._result_gates(tool)))

    def hear_one_spelling(self, new: CompiledGate, old: CompiledGate) -> bool:
        for tool in self._tools if new.gate.history or old.gate.history else ():
            spelling = tool.plan(self._old).spelt_for.get(old.owner)
            if spelling is not None and tool.plan(self._new).spelt_for.get(new.owner, spelling) != spelling:
                return False
        return True

    def may_be_unsure(self, old: CompiledGate) -> bool:
        """Whether a gate of the old policy can be charged for a call that it could not judge, and so come to block."""
        if not old.remembers_own_calls:
            return False
        pipelines = (tool.plan(self._old).calls.gates for tool in self._tools)
        return bool(old.gate.when) or any(each.can_rewrite for gates in pipelines if old in gates for each in gates)

    def _result_gates(self, tool: ToolKind) -> list[CompiledGate]:
        return [gate for policy in (self._old, self._new) for gate in tool.plan(policy).results.gates]

    def _listening(self, tool: ToolKind) -> set[str]:
        return {each.owner for policy in (self._old, self._new) for each in tool.plan(policy).listeners}


def _outline(pipeline: Pipeline) -> object:
    """Equal for two pipelines that always give one outcome. Order matters only around a rewrite."""
    runs = [(rewrites, list(map(_identity, run))) for rewrites, run in groupby(pipeline.gates, _rewrites)]
    rechecks = pipeline.recheck and any(map(_rewrites, pipeline.gates))
    return rechecks, [run if rewrites else set(run) for rewrites, run in runs]


def _rewrites(gate: CompiledGate) -> bool:
    return gate.can_rewrite


def _identity(gate: CompiledGate) -> object:
    return gate.spec.kind, gate.behaviour, repr(gate.spelling), None if has_a_rule(gate.gate) else gate.tools.written
