"""In a replay, what a reader of history has yet to hear. Most results are never read by any gate."""

from collections.abc import Callable
from typing import Any, TypeAlias

from gatekeeper._engine.store import DOUBTS, Store
from gatekeeper._gate.context import State

News: TypeAlias = tuple[str, tuple[Any, ...]]
"""A hook's name, and what it is to be told."""

# So that a long session holds no more than its readers would keep of it.
_MOST_WAITING = 256


class BacklogStore:
    """A store in which an owner's state is brought up to date when it, or the doubt about it, is read."""

    __slots__ = ("_base", "_doubts", "_tell", "atomic", "reserve", "shared", "waiting")

    def __init__(self, base: Store, tell: Callable[[str, News], object]) -> None:
        self._base, self._tell, self._doubts = base, tell, base.state(DOUBTS)
        self.atomic, self.reserve, self.shared = base.atomic, base.reserve, base.shared
        self.waiting: dict[str, list[News]] = {}

    def defer(self, owner: str, news: News) -> None:
        waiting = self.waiting.setdefault(owner, [])
        waiting.append(news)
        if len(waiting) >= _MOST_WAITING:
            self.state(owner)

    def state(self, owner: str) -> State:
        if owner in self.waiting:
            for news in self.waiting.pop(owner):
                self._tell(owner, news)
        return self._base.state(owner)

    def doubt(self, owner: str) -> str | None:
        if owner in self.waiting:
            self.state(owner)
        return self._doubts.get(owner)
