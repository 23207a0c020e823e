"""Verdicts that need no session, because no history bears on them."""

from collections.abc import Sequence

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.context import NO_HISTORY
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.pipeline import consult, is_cleared
from gatekeeper._engine.plan import Pipeline
from gatekeeper._gate.base import Screen
from gatekeeper._model.events import ToolCall


class SideBySide:
    """One tool's gates under several policies that keep no history.

    With `outcomes_only`, nobody will read the chain of a verdict on which all agree.
    """

    __slots__ = ("_once", "_pipelines", "_screens")

    def __init__(self, policies: Sequence[CompiledPolicy], tool: str, *, outcomes_only: bool) -> None:
        self._pipelines = pipelines = [policy.enforced[tool].calls for policy in policies]
        self._once = outcomes_only and all(_outline(each) == _outline(pipelines[0]) for each in pipelines)
        self._screens = _screens(pipelines) if outcomes_only else None

    def judge(self, call: ToolCall) -> Sequence[Judgement] | None:
        """Each policy's verdict, or none if all are sure to allow. None if one asks, which takes a session."""
        screens = self._screens
        if screens is not None and (not screens or is_cleared(screens, call)):
            return ()
        verdicts: list[Judgement] = []
        for pipeline in self._pipelines:
            verdicts.append(verdicts[0] if verdicts and self._once else consult(pipeline, call, NO_HISTORY, False))
            if verdicts[-1].action == "ask":
                return None
        return verdicts


def judge_by(gates: Sequence[CompiledGate], call: ToolCall, stage: str = "call") -> Judgement:
    """A live verdict on a session's first call, were these all the gates of a policy that rechecks."""
    return consult(Pipeline(call.tool, gates, stage, recheck=True), call, NO_HISTORY, True)


def _outline(pipeline: Pipeline) -> object:
    rechecks = pipeline.recheck and any(gate.can_rewrite for gate in pipeline.gates)
    return rechecks, [(gate.id, gate.behaviour) for gate in pipeline.gates]


def _screens(pipelines: list[Pipeline]) -> list[Screen] | None:
    """Of all policies, with those of a gate that they share only once."""
    screens: dict[str, Screen] = {}
    for pipeline in pipelines:
        if pipeline.screens is None:
            return None
        screens.update(zip((gate.behaviour for gate in pipeline.gates), pipeline.screens, strict=True))
    return list(screens.values())
