"""The one pipeline. Live enforcement, `check`, `explain` and `replay` all decide here."""

from dataclasses import replace

from gatekeeper._model.events import ToolCall
from gatekeeper._policy.answer import Answer, answer_for
from gatekeeper._policy.context import SessionView
from gatekeeper._policy.judgement import Consulted, Judgement, Objection
from gatekeeper._policy.plan import Pipeline

MOST_REWRITES = 8

_RANK = {"allow": 0, "mutate": 1, "ask": 2, "unknown": 3}
_TOO_MANY_REWRITES = Answer(
    "block",
    "rewrite_limit",
    f"the call was rewritten more than {MOST_REWRITES} times",
    threshold=MOST_REWRITES,
    actual=MOST_REWRITES + 1,
)


def decide(pipeline: Pipeline, call: ToolCall, view: SessionView, live: bool) -> Judgement:
    """Consult the gates in order. This changes no state."""
    trail: list[Consulted] = []
    verdict = Judgement(pipeline, call.arguments, trail)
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
