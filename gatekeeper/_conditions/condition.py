"""A condition: checked and compiled once, and evaluated for each call."""

from dataclasses import replace
from typing import Any

from gatekeeper._conditions.checking import Checker
from gatekeeper._conditions.clauses import compile_clause
from gatekeeper._conditions.compiling import PartCompiler
from gatekeeper._conditions.evaluation import Evaluation
from gatekeeper._conditions.facts import Fact
from gatekeeper._conditions.fitting import misfit_in
from gatekeeper._conditions.scope import Scope, Subject
from gatekeeper._conditions.syntax import Node
from gatekeeper._conditions.talk import REMEMBERED
from gatekeeper._conditions.values import exported
from gatekeeper._gate.answer import Answer
from gatekeeper._gate.context import Truth
from gatekeeper._gate.history import HistoryReader
from gatekeeper._gate.links import LazyLinks
from gatekeeper._model.settings import KeyPath

_NO_NUMBERS = (None, None)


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
        if cause := misfit_in(tree):
            raise checker.uncompilable(tree.written, cause)
        if is_formula:
            self._formula = PartCompiler(tree, facts, scope.now).bare_closure(tree)
        else:
            self._clause = compile_clause(tree, lambda part: PartCompiler(part, facts, scope.now).closure(part))
        self._evidence = (tree.written,)
        self.readers: dict[str, HistoryReader] = {fact.owner: fact for fact in facts.values()}
        """The history that it needs kept, by the owner of the state."""
        self.readers |= {each.owner: each.reader for name, each in REMEMBERED.items() if name in roots}
        self.depends_on: Any = [scope.now if "now" in roots else None, used, checker.definitions]
        """Settings outside the gate that its value depends on, as plain JSON."""

    def evaluate(self, subject: Subject) -> Truth:
        """Never raises: where there is no value, the truth carries the answer that stands in for one."""
        evaluation = Evaluation(subject)
        value, numbers, findings = self._clause.evaluate(evaluation)
        links = LazyLinks(self._clause.links, findings) if findings else ()
        relied_on = sorted(evaluation.relied_on) if evaluation.relied_on else ()
        if isinstance(value, Answer):
            return Truth(None, replace(value, evidence=self._evidence, relied_on=relied_on, parts=links))
        threshold, actual = numbers or _NO_NUMBERS
        return Truth(value, Answer("allow", "condition", "", self._evidence, threshold, actual, relied_on, links))

    def value(self, subject: Subject) -> tuple[Any, Answer]:
        """Of a formula. Unless the answer is an allow, it stands in for the value."""
        evaluation = Evaluation(subject)
        try:
            value = exported(self._formula(evaluation))
        except Exception as failure:
            value, answer = None, replace(evaluation.answer_for_part(failure), evidence=self._evidence)
        else:
            threshold, actual = evaluation.numbers or _NO_NUMBERS
            answer = Answer("allow", "condition", "", self._evidence, threshold, actual)
        if evaluation.relied_on:
            answer.relied_on = sorted(evaluation.relied_on)
        return value, answer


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
