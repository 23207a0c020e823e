"""What a run does with a call of each tool, worked out once."""

from collections.abc import Sequence

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.plan import MOST_CACHED_TOOLS, Pipeline
from gatekeeper._gate.base import Screen
from gatekeeper._replay.unmatched import Lookout, MatchFinder


class Route:
    """The short cuts for one tool. They are for policies that keep no history: otherwise there are none."""

    __slots__ = ("lookout", "pipelines", "screens", "shared")

    def __init__(self, pipelines: list[Pipeline] | None, lookout: Lookout) -> None:
        self.pipelines = pipelines
        self.shared = bool(pipelines and all(_alike(pipelines[0], each) for each in pipelines[1:]))
        """Whether one policy's verdict can stand for all."""
        self.screens = _screens(pipelines) if pipelines else None
        """Of all policies, with those of a gate that they share only once."""
        self.lookout = lookout


class Routes(dict[str, Route]):
    """By tool."""

    def __init__(self, stateless: Sequence[CompiledPolicy] | None, finder: MatchFinder) -> None:
        self._stateless = stateless
        self._finder = finder

    def __missing__(self, tool: str) -> Route:
        if len(self) >= MOST_CACHED_TOOLS:
            self.clear()
        pipelines = None if self._stateless is None else [policy.enforced[tool].calls for policy in self._stateless]
        route = self[tool] = Route(pipelines, self._finder.lookout(tool))
        return route


def _alike(left: Pipeline, right: Pipeline) -> bool:
    def outline(pipeline: Pipeline) -> object:
        rechecks = pipeline.recheck and any(gate.can_rewrite for gate in pipeline.gates)
        return rechecks, [(gate.id, gate.behaviour) for gate in pipeline.gates]

    return outline(left) == outline(right)


def _screens(pipelines: list[Pipeline]) -> list[Screen] | None:
    screens: dict[str, Screen] = {}
    for pipeline in pipelines:
        if pipeline.screens is None:
            return None
        screens.update(zip((gate.behaviour for gate in pipeline.gates), pipeline.screens, strict=True))
    return list(screens.values())
