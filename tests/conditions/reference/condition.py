"""A condition: compiled part by part, so that a chain can show which part decided."""

from dataclasses import replace
from typing import Any, NamedTuple

from gatekeeper._conditions.facts import Fact
from gatekeeper._conditions.scope import Scope, Subject, outcome_of
from gatekeeper._conditions.talk import LastUserMessage
from gatekeeper._gate.answer import Answer
from gatekeeper._gate.context import Truth
from gatekeeper._gate.history import HistoryReader
from gatekeeper._model.settings import KeyPath
from gatekeeper._model.verdict import Provenance
from tests.conditions.reference.checking import Checker
from tests.conditions.reference.evaluation import Evaluation
from tests.conditions.reference.library import Program
from tests.conditions.reference.operators import Numbers
from tests.conditions.reference.rewriting import Rewriter
from tests.conditions.reference.syntax import Node

# Of several parts with no value, the first of these speaks for all: what is unknown might have settled the matter.
_PRECEDENCE = ("unknown", "block", "object")


class _Clause(NamedTuple):
    """A program, or parts joined by `&&` or `||`, of which any one that is `decisive` settles the whole."""

    written: str
    program: Program | None
    parts: tuple["_Clause", ...] = ()
    decisive: bool = False


class _Found(NamedTuple):
    value: bool | Answer
    numbers: Numbers
    links: tuple[Provenance, ...] = ()


class Condition:
    """An expression that is true or false of a call, or if it `is_formula`, that gives any value.

    A mistake in it raises `SettingError` for `setting`.
    """

    def __init__(
        self, expression: str, setting: KeyPath, scope: Scope, stage: str, *, is_formula: bool = False
    ) -> None:
        checker = Checker(scope, stage, setting)
        tree = self.tree = checker.formula(expression) if is_formula else checker.condition(expression)
        roots = self.roots = {node.word for node in tree.walk() if node.kind == "root"}
        used = {f"facts.{name}": fact for name, fact in scope.facts.items() if f"facts.{name}" in roots}
        facts = {root: Fact(**settings) for root, settings in used.items()}
        _refuse_wrong_keys(tree, facts, checker)
        rewriter = Rewriter(facts)
        try:
            self._whole = _program(tree, rewriter, keeps_value=True) if is_formula else _compile(tree, rewriter)
        except RuntimeError as failure:
            cause = "it is nested too deeply" if "limit" in str(failure) else "its types do not fit together"
            hint = "split it with && or ||, or into a list under 'when'"
            raise checker.error(f"'{tree.written:.200}' cannot be compiled: {cause}", hint) from None
        self._sites = rewriter.sites
        self._now = scope.now
        self.readers: dict[str, HistoryReader] = {fact.owner: fact for fact in facts.values()}
        """The history that it needs kept, by the owner of the state."""
        if "last_user_message" in roots:
            self.readers[LastUserMessage.owner] = LastUserMessage()
        self.depends_on: Any = [scope.now if "now" in roots else None, used, checker.definitions]
        """Settings outside the gate that its value depends on, as plain JSON."""

    def evaluate(self, subject: Subject) -> Truth:
        """Never raises: where there is no value, the truth carries the answer that stands in for one."""
        return self._truth(Evaluation(subject, self._now, self._sites))

    def value(self, subject: Subject) -> tuple[Any, Answer]:
        """Of a formula. Unless the answer is an allow, it stands in for the value."""
        evaluation = Evaluation(subject, self._now, self._sites)
        answer = self._truth(evaluation).answer
        return evaluation.kept, answer

    def _truth(self, evaluation: Evaluation) -> Truth:
        value, numbers, links = _evaluate(self._whole, evaluation)
        evidence, relied_on = (self._whole.written,), sorted(evaluation.relied_on)
        if isinstance(value, Answer):
            return Truth(None, replace(value, evidence=evidence, relied_on=relied_on, parts=links))
        threshold, actual = numbers or (None, None)
        return Truth(value, Answer("allow", "condition", "", evidence, threshold, actual, relied_on, links))


def _refuse_wrong_keys(tree: Node, facts: dict[str, Fact], checker: Checker) -> None:
    """A key of the wrong shape is never found, which would pass for a fact that was never fetched."""
    for node in tree.walk():
        if node.kind == "index" or node[:2] == ("operator", "in"):
            holder, key = node.children if node.kind == "index" else reversed(node.children)
            fact = facts.get(holder.word) if holder.kind == "root" else None
            parts = len(key.children) if key.kind == "list" else 1
            if fact is not None and fact.key_parts > 1 and parts != fact.key_parts:
                problem = f"'{node.written}' needs a key of {fact.key_parts} parts"
                raise checker.error(problem, f"write {holder.word}[[{', '.join(fact.key or fact.result_key or ())}]]")


def _compile(node: Node, rewriter: Rewriter) -> _Clause:
    if node.kind == "operator" and node.word in ("&&", "||"):
        return _Clause(
            node.written, None, tuple(_compile(child, rewriter) for child in node.children), node.word == "||"
        )
    return _program(node, rewriter)


def _program(node: Node, rewriter: Rewriter, *, keeps_value: bool = False) -> _Clause:
    words = {each.word.strip("?`\"'") for each in node.walk() if each.kind in ("field", "text")}
    return _Clause(node.written, Program(rewriter.program(node, keeps_value=keeps_value), words))


def _evaluate(part: _Clause, evaluation: Evaluation) -> _Found:
    if part.program is not None:
        value = part.program.run(evaluation)
        return _Found(value, evaluation.numbers if isinstance(value, bool) else None)
    links: list[Provenance] = []
    undecided: list[Answer] = []
    numbers = None
    for position, each in enumerate(part.parts, 1):
        found = _evaluate(each, evaluation)
        links.append(_link(each, found))
        if found.value is part.decisive:
            links += [Provenance("part", (rest.written,), outcome="skipped") for rest in part.parts[position:]]
            return _Found(part.decisive, found.numbers, tuple(links))
        if isinstance(found.value, Answer):
            undecided.append(found.value)
        numbers = found.numbers or numbers
    if undecided:
        return _Found(min(undecided, key=lambda answer: _PRECEDENCE.index(answer.action)), None, tuple(links))
    return _Found(not part.decisive, numbers, tuple(links))


def _link(part: _Clause, found: _Found) -> Provenance:
    value, (threshold, actual) = found.value, found.numbers or (None, None)
    outcome, reason = (outcome_of(value), value.reason if isinstance(value, Answer) else None)
    return Provenance("part", (part.written,), threshold, actual, None, found.links, outcome=outcome, reason=reason)
