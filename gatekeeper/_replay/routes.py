"""What a walk does with a call of each tool, worked out once."""

from collections.abc import Sequence

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.plan import MOST_CACHED_TOOLS
from gatekeeper._engine.sessionless import SideBySide
from gatekeeper._replay.unmatched import ArgumentWatch, MatchFinder

Route = tuple[SideBySide | None, ArgumentWatch]


class Routes(dict[str, Route]):
    """By tool: the short cut, if no policy keeps history, and the watch on its arguments."""

    def __init__(self, stateless: Sequence[CompiledPolicy], finder: MatchFinder, *, outcomes_only: bool) -> None:
        self._stateless = stateless
        self._finder = finder
        self._outcomes_only = outcomes_only

    def __missing__(self, tool: str) -> Route:
        if len(self) >= MOST_CACHED_TOOLS:
            self.clear()
        sessionless = SideBySide(self._stateless, tool, outcomes_only=self._outcomes_only) if self._stateless else None
        route = self[tool] = sessionless, self._finder.watch(tool)
        return route
