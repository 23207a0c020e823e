"""What gates and conditions can reach while one call or result is judged."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from gatekeeper._conditions.scope import Subject
from gatekeeper._engine.backlog import BacklogStore
from gatekeeper._engine.store import DOUBTS, MemoryStore, Store
from gatekeeper._gate.answer import Answer
from gatekeeper._gate.context import SharedKey, State, Truth
from gatekeeper._model.events import ToolCall

if TYPE_CHECKING:
    from gatekeeper._conditions.condition import Condition


class SessionView:
    """One session's state, and for a result, the call that it answers."""

    __slots__ = ("answered", "session", "store")

    def __init__(self, store: Store, answered: ToolCall | None = None, session: str = "") -> None:
        self.session = session
        self.store = store
        self.answered = answered

    def doubt(self, owner: str) -> str | None:
        """Why a reader's state cannot be relied on, if it cannot."""
        store = self.store
        return store.doubt(owner) if type(store) is BacklogStore else store.state(DOUBTS).get(owner)

    def truth(self, condition: "Condition", call: ToolCall) -> Truth:
        return condition.evaluate(self.subject(call))

    def subject(self, call: ToolCall) -> Subject:
        if self.answered is None:
            return Subject(call, None, self.store.state)
        return Subject(self.answered, call, self.store.state)


NO_HISTORY = SessionView(MemoryStore())


class GateParts(NamedTuple):
    """What a context needs of its gate. Conditions and formulas are by their text."""

    owner: str
    conditions: Mapping[str, "Condition"]
    formulas: Mapping[str, "Condition"]
    shares: float


class GateContext(NamedTuple):
    """The `Context` that one gate is given. Only that of a hook `may_write`."""

    state: State
    view: SessionView
    gate: GateParts
    may_write: bool = False

    def evaluate(self, expression: str, call: ToolCall) -> Truth:
        return self.view.truth(self.gate.conditions[expression], call)

    def value(self, formula: str, call: ToolCall) -> tuple[Any, Answer]:
        return self.gate.formulas[formula].value(self.view.subject(call))

    @property
    def session(self) -> str:
        return self.view.session

    def shared(self, key: str | None) -> State:
        # Every check reads what concerns every key, so a lock on that would make all of them take turns.
        lock = self.may_write or key is not None
        return self.view.store.shared(SharedKey(self.gate.owner, key, self.gate.shares), lock=lock)
