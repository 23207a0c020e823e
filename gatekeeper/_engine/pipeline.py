"""The one pipeline. Live enforcement, `check`, `explain` and `replay` all decide here."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from gatekeeper._engine.context import NO_HISTORY, SessionView
from gatekeeper._engine.judgement import Consulted, Judgement, Objection
from gatekeeper._engine.plan import MOST_REWRITES, Pipeline
from gatekeeper._gate.answer import Answer, answer_for
from gatekeeper._gate.base import Screen
from gatekeeper._model.events import ToolCall
from gatekeeper._model.lazy import lazy

_RANK = {"allow": 0, "mutate": 1, "ask": 2, "unknown": 3}
_TOO_MANY_REWRITES = Answer(
    "block",
    "rewrite_limit",
    f"the call was rewritten more than {MOST_REWRITES} times",
    threshold=MOST_REWRITES,
    actual=MOST_REWRITES + 1,
)


def decide(pipeline: Pipeline, call: ToolCall, view: SessionView, live: bool) -> Judgement:
    """The verdict of one tool's gates on a call. This changes no state."""
    screens = pipeline.screens
    if screens is not None and is_cleared(screens, call):
        return _Cleared(pipeline, call) if screens else Judgement(pipeline, call.arguments, ())
    return consult(pipeline, call, view, live)


def is_cleared(screens: Sequence[Screen], call: ToolCall) -> bool:
    """Whether the gates are sure to allow the call, so that they need be consulted only if its chain is read."""
    arguments: Any = call.arguments
    try:
        for key, clears in screens:
            if not clears(arguments.get(key)):
                return False
    except Exception:
        return False  # The arguments are missing or broken, or the gate is. Consulting it will say which.
    return not call.masked


class _Cleared(Judgement):
    def __init__(self, pipeline: Pipeline, call: ToolCall) -> None:
        self.pipeline = pipeline
        self.arguments = call.arguments
        self._tool = call.tool
        # A screen clears no list or object, so a shallow copy keeps what the gates would have seen.
        self._as_sent = self.arguments.copy()

    @lazy
    def trail(self) -> Sequence[Consulted]:  # type: ignore[override]
        return consult(self.pipeline, ToolCall(self._tool, self._as_sent), NO_HISTORY, False).trail


def consult(pipeline: Pipeline, call: ToolCall, view: SessionView, live: bool) -> Judgement:
    """`decide` without its short cut."""
    trail: list[Consulted] = []
    verdict = Judgement(pipeline, call.arguments, trail)
    if pipeline.each_alone:
        verdict.opinions = [consult(alone, call, view, False).trail[0] for alone in pipeline.each_alone]
    held: Objection | None = None
    rewrites = 0
    while True:
        for gate in pipeline.gates:
            try:
                answer = gate.check(call, view)
                if answer is None or (type(answer) is Answer and answer.action == "allow"):
                    trail.append((gate, answer))
                    continue
                answer = gate.settle(answer, call)
            except (Exception, SystemExit) as failure:
                answer = answer_for(failure)
            if answer.arguments is not None and rewrites == MOST_REWRITES:
                answer = _TOO_MANY_REWRITES
            consulted = (gate, answer)
            trail.append(consulted)
            if answer.action == "block":
                return verdict.conclude(consulted, call.arguments, live)
            if _RANK[answer.action] > (_RANK[held[1].action] if held else 0):
                held = consulted
            if answer.action == "unknown" and gate.can_rewrite:
                # Had it rewritten the call, later gates would have seen other arguments, or none at all.
                return verdict.conclude(held or consulted, call.arguments, live)
            if answer.arguments is not None:
                rewrites += 1
                call = replace(call, arguments=answer.arguments)
                if pipeline.recheck:
                    break
                return verdict.conclude(held or consulted, call.arguments, live)
        else:
            return verdict if held is None else verdict.conclude(held, call.arguments, live)
