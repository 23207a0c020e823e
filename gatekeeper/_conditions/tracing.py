"""What an expression reads. It is compiled and evaluated once more for that, so no other evaluation pays."""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

from gatekeeper._conditions import shapes
from gatekeeper._conditions.clauses import compile_clause
from gatekeeper._conditions.compiling import PartCompiler
from gatekeeper._conditions.evaluation import Closure, Evaluation
from gatekeeper._conditions.facts import Fact
from gatekeeper._conditions.failures import answer_instead
from gatekeeper._conditions.reading import Want
from gatekeeper._conditions.scope import Scope, Subject
from gatekeeper._conditions.syntax import Node
from gatekeeper._conditions.values import NOTHING, Maybe, exported
from gatekeeper._gate.inputs import ABSENT, GateInput


def trace(tree: Node, scope: Scope, subject: Subject, note: Callable[[GateInput], None]) -> bool:
    """Tell `note` of each path that is read. Gives whether the expression is true."""
    facts = {f"facts.{name}": Fact(**settings) for name, settings in scope.facts.items()}
    clause = compile_clause(tree, lambda part: _TracingCompiler(part, facts, scope.now, note).closure(part))
    return clause.evaluate(Evaluation(subject))[0] is True


class _TracingCompiler(PartCompiler):
    def __init__(
        self, part: Node, facts: dict[str, Fact], now: float | None, note: Callable[[GateInput], None]
    ) -> None:
        super().__init__(part, facts, now)
        self._note = note
        self._operands: dict[int, Closure] = {}
        self._latest: dict[int, Any] = {}
        """By node: the value that an index, or the item of an `in`, last had."""

    def bare_closure(self, node: Node) -> Closure:
        if id(node) not in self._operands:
            self._operands[id(node)] = self._remembered(super().bare_closure(node), id(node))
        return self._operands[id(node)]

    def _remembered(self, closure: Closure, place: int) -> Closure:
        def remember(evaluation: Evaluation) -> Any:
            self._latest.pop(place, None)
            value = self._latest[place] = closure(evaluation)
            # Whatever is relied on from here on gave the path that this is a key of.
            evaluation.relied_on = None
            return value

        return remember

    def _unmetered(self, node: Node, numeric: bool) -> Closure:
        closure = super()._unmetered(node, numeric)
        return self._noted(closure, lambda: node.word) if node[:2] == ("root", "now") else closure

    def _read(self, node: Node, want: Want, item: Closure | None = None, **detail: Any) -> Closure:
        read = super()._read(node, want, item, **detail)
        if want not in ("member", "presence"):
            return self._noted(read, lambda: self._path(node))
        if item is not None and node.kind == "root" and getattr(self._facts.get(node.word), "keyed", False):
            return self._noted(self._with_item(node, item, detail), lambda: self._membership(node))
        shown = self._noted(super()._read(node, "value"), lambda: self._path(node))

        def test_and_show(evaluation: Evaluation) -> Any:
            """The test gives only true or false, and a reviewer wants the value that was tested."""
            aside = Evaluation(Subject(evaluation.call, evaluation.result, evaluation.state_of))
            aside.locals.update(evaluation.locals)
            with suppress(Exception):
                shown(aside)
            return read(evaluation)

        return test_and_show

    def _with_item(self, fact: Node, item: Closure, detail: dict[str, Any]) -> Closure:
        return super()._read(fact, "member", self._remembered(item, id(fact)), **detail)

    def _noted(self, read: Closure, name: Callable[[], str]) -> Closure:
        def read_and_note(evaluation: Evaluation) -> Any:
            evaluation.relied_on = None
            try:
                value = read(evaluation)
            except Exception as failure:
                # With a key that has no value, the path was never read.
                with suppress(KeyError):
                    self._note(GateInput(name(), None, _why(failure), _calls(evaluation)))
                raise
            held = value.value if isinstance(value, Maybe) else value
            self._note(GateInput(name(), _plain(held), ABSENT if value is NOTHING else None, _calls(evaluation)))
            return value

        return read_and_note

    def _path(self, node: Node) -> str:
        """With definitions written out, and each key as it was."""
        if node.kind == "root":
            return node.word
        holder = self._path(node.children[0])
        if node.kind == "field":
            return f"{holder}.{shapes.field_name(node)}"
        return f"{holder}[{self._key(node.children[1])}]"

    def _membership(self, fact: Node) -> str:
        return f"{self._key(fact)} in {fact.word}"

    def _key(self, node: Node) -> str:
        return json.dumps(_plain(self._latest[id(node)]), ensure_ascii=False, default=repr)


def _calls(evaluation: Evaluation) -> tuple[int, ...]:
    return tuple(sorted(evaluation.relied_on or ()))


def _plain(value: Any) -> Any:
    value = exported(value)
    return value.isoformat() if isinstance(value, datetime) else str(value) if isinstance(value, timedelta) else value


def _why(failure: Exception) -> str:
    reason = answer_instead(failure).reason
    return ABSENT if " is absent" in reason else reason
