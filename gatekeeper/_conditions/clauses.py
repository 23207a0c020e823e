"""The parts between a condition's outermost `&&` and `||`, kept apart so that a chain can show which one decided."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from gatekeeper._conditions.evaluation import Closure, Evaluation
from gatekeeper._conditions.failures import failed
from gatekeeper._conditions.operators import Numbers
from gatekeeper._conditions.scope import outcome_of
from gatekeeper._conditions.shapes import is_junction
from gatekeeper._conditions.syntax import Node
from gatekeeper._gate.answer import Answer
from gatekeeper._model.verdict import Provenance

ClauseResult: TypeAlias = tuple[bool | Answer, Numbers, Sequence["ClauseResult"]]
"""A value or what stands in for one, the numbers that were compared, and the same for each part that was reached."""

_Evaluator: TypeAlias = Callable[[Evaluation], ClauseResult]

# Of several parts with no value, the first of these speaks for all: what is unknown might have settled the matter.
_PRECEDENCE = ("unknown", "block", "object")


class CompiledClause(NamedTuple):
    """One part, or several that are joined by `&&` or `||`."""

    written: str
    evaluate: _Evaluator
    parts: Sequence["CompiledClause"] = ()

    def links(self, results: Sequence[ClauseResult]) -> Iterator[Provenance]:
        for part, (value, numbers, inner) in zip(self.parts, results, strict=False):
            threshold, actual = numbers or (None, None)
            outcome, reason = outcome_of(value), value.reason if isinstance(value, Answer) else None
            links = tuple(part.links(inner))
            yield Provenance("part", (part.written,), threshold, actual, None, links, outcome=outcome, reason=reason)
        for part in self.parts[len(results) :]:
            yield Provenance("part", (part.written,), outcome="skipped")


def compile_clause(node: Node, compile_part: Callable[[Node], Closure]) -> CompiledClause:
    if not is_junction(node):
        return CompiledClause(node.written, _single(compile_part(node)))
    parts = [compile_clause(child, compile_part) for child in node.children]
    return CompiledClause(node.written, _joined([part.evaluate for part in parts], node.word == "||"), parts)


def _single(closure: Closure) -> _Evaluator:
    def evaluate(evaluation: Evaluation) -> ClauseResult:
        try:
            value = closure(evaluation)
            if type(value) is not bool:
                raise failed("its value is not true or false")
        except Exception as failure:
            return evaluation.answer_for_part(failure), None, ()
        return value, evaluation.numbers, ()

    return evaluate


def _joined(parts: Sequence[_Evaluator], decisive: bool) -> _Evaluator:
    def evaluate(evaluation: Evaluation) -> ClauseResult:
        results: list[ClauseResult] = []
        undecided: Answer | None = None
        latest = None
        for part in parts:
            evaluation.numbers, evaluation.missing, evaluation.loop_steps = None, None, 0
            value, numbers, _ = result = part(evaluation)
            results.append(result)
            if value is decisive:
                return decisive, numbers, results
            if isinstance(value, Answer):
                undecided = min(undecided or value, value, key=lambda answer: _PRECEDENCE.index(answer.action))
            latest = numbers or latest
        return (not decisive, latest, results) if undecided is None else (undecided, None, results)

    return evaluate
