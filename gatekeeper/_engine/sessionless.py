"""Verdicts that need no session, because no history bears on them."""

from collections.abc import Sequence

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.compiled_gate import CompiledGate
from gatekeeper._engine.context import NO_HISTORY
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.pipeline import consult, is_cleared
from gatekeeper._engine.plan import Pipeline
from gatekeeper._engine.twins import TwinPipelines
from gatekeeper._gate.base import Screen
from gatekeeper._model.events import ToolCall


class SideBySide:
    """One tool's gates under several policies that keep no history.

    With `outcomes_only`, nobody will read the chain of a verdict on which all agree.
    """

    __slots__ = ("_pipelines", "_screens", "_twins", "allows_all")

    def __init__(self, policies: Sequence[CompiledPolicy], tool: str, *, outcomes_only: bool) -> None:
        self._pipelines = pipelines = [policy.enforced[tool].calls for policy in policies]
        self._twins = [TwinPipelines(pipelines[0], each) for each in pipelines[1:]] if outcomes_only else None
        self._screens = _screens(pipelines) if outcomes_only else None
        self.allows_all = self._screens == []
        """No policy has a gate for the tool, so there is no need to `judge`."""

    def judge(self, call: ToolCall) -> Sequence[Judgement] | None:
        """Each policy's verdict, or none if all are sure to allow. None if one asks, which takes a session."""
        if self._screens is not None and is_cleared(self._screens, call):
            return ()
        first = consult(self._pipelines[0], call, NO_HISTORY, False)
        if first.action == "ask":
            return None
        if self._twins is None:
            others = [consult(pipeline, call, NO_HISTORY, False) for pipeline in self._pipelines[1:]]
        else:
            others = [twins.follow(first, call, NO_HISTORY) for twins in self._twins]
        for each in others:
            if each.action == "ask":
                return None
        return [first, *others]


def judge_by(gates: Sequence[CompiledGate], call: ToolCall, stage: str = "call") -> Judgement:
    """A live verdict on a session's first call, were these all the gates of a policy that rechecks."""
    return consult(Pipeline(call.tool, gates, stage, recheck=True), call, NO_HISTORY, True)


def _screens(pipelines: list[Pipeline]) -> list[Screen] | None:
    """Of all policies, with those of a gate that they share only once."""
    screens: dict[str, Screen] = {}
    for pipeline in pipelines:
        if pipeline.screens is None:
            return None
        screens.update(zip((gate.behaviour for gate in pipeline.gates), pipeline.screens, strict=True))
    return list(screens.values())
