"""What gates and conditions can reach while one call or result is judged."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

from gatekeeper._conditions.scope import Subject
from gatekeeper._engine.store import MemoryStore, Store
from gatekeeper._gate.base import Truth
from gatekeeper._gate.history import State
from gatekeeper._model.events import ToolCall

if TYPE_CHECKING:
    from gatekeeper._conditions.condition import Condition


class SessionView:
    """One session's state, and for a result, the call that it answers."""

    __slots__ = ("answered", "store")

    def __init__(self, store: Store, answered: ToolCall | None = None) -> None:
        self.store = store
        self.answered = answered

    def truth(self, condition: "Condition", call: ToolCall) -> Truth:
        if self.answered is None:
            return condition.evaluate(Subject(call, None, self.store.state))
        return condition.evaluate(Subject(self.answered, call, self.store.state))


NO_HISTORY = SessionView(MemoryStore())


class GateContext(NamedTuple):
    """The `Context` that one gate is given."""

    state: State
    view: SessionView
    conditions: Mapping[str, "Condition"]

    def evaluate(self, expression: str, call: ToolCall) -> Truth:
        return self.view.truth(self.conditions[expression], call)
