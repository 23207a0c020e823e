"""What every gate would have said of a call, including those that the pipeline never got to."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from typing import cast

from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.context import SessionView
from gatekeeper._engine.judgement import Consulted, Judgement
from gatekeeper._engine.pipeline import decide
from gatekeeper._engine.plan import Pipeline, Plan, Plans
from gatekeeper._engine.policy import Policy, compiled_of, policy_of
from gatekeeper._gate.answer import Answer
from gatekeeper._model.events import ToolCall


def polling(policy: Policy) -> Policy:
    """The same policy, with verdicts that `opinions_of` can read. They have no chain, so keep them out of reports."""
    compiled = copy(compiled_of(policy))
    compiled.enforced = _PollingPlans(compiled.enforced)
    if compiled.observed is not None:
        compiled.observed = _PollingPlans(compiled.observed)
    return policy_of(compiled)


def opinions_of(verdict: Judgement) -> Sequence[Consulted]:
    """The answer of each gate for the tool, to the call as it was sent."""
    return cast("_Poll", verdict.trail[0][1]).opinions if verdict.trail else ()


@dataclass(slots=True)
class _Poll(Answer):
    opinions: Sequence[Consulted] = ()


class _Pollster:
    """Stands first in a pipeline and never objects.

    Once a verdict is out, the call has been charged. Only from here can the gates be asked against the very state that
    the verdict is reached on, for results and edited calls too. Deciding changes no state, so asking leaves no trace.
    """

    def __init__(self, tool: str, pipeline: Pipeline) -> None:
        self._alone = [Pipeline(tool, [gate], gate.gate.stage, False, None) for gate in pipeline.gates]

    def check(self, call: ToolCall, view: SessionView) -> Answer:
        return _Poll("allow", "poll", opinions=[decide(each, call, view, False).trail[0] for each in self._alone])

    def settle(self, answer: Answer, call: ToolCall) -> Answer:
        return answer


class _PollingPlans(Plans):
    def __init__(self, plans: Plans) -> None:
        vars(self).update(vars(plans))

    def __missing__(self, tool: str) -> Plan:
        plan = super().__missing__(tool)
        for pipeline in (plan.calls, plan.results):
            if pipeline.gates:
                pipeline.gates = (cast("CompiledGate", _Pollster(tool, pipeline)), *pipeline.gates)
                pipeline.screens = None  # A call that they cleared would not be polled.
        return plan
