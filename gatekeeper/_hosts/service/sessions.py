"""Where the service's sessions are: in this process's memory, or in a store that replicas share."""

import json
from collections import OrderedDict
from contextlib import AbstractContextManager
from time import monotonic, time
from typing import Any, NamedTuple, Protocol

from gatekeeper._engine.policy import compiled_of
from gatekeeper._engine.store import MemoryStore, SharedMemory
from gatekeeper._hosts.service.wire import Rejected
from gatekeeper._live.approving import waiting_in
from gatekeeper._live.decision import Decision
from gatekeeper._live.enforcer import Enforcer
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.stored_asks import StoredAsks, unanswered
from gatekeeper._model.events import ToolCall
from gatekeeper._store.database import NEVER, Database

_SECONDS_UNTIL_ABANDONED = 24 * 3600


class ServedSessions(Protocol):
    """Each method is given the enforcer of the policy that is in force. All state outlives a change of that."""

    def session(self, enforcer: Enforcer, id: str) -> LiveSession: ...

    def end(self, enforcer: Enforcer, id: str) -> None: ...

    def waiting(self, enforcer: Enforcer) -> list[dict[str, Any]]: ...

    def asker_of(self, enforcer: Enforcer, approval: str) -> str | None:
        """The session that made this ask, if it has not ended."""

    def probe(self, enforcer: Enforcer) -> None:
        """Raises `StoreError`."""


class SessionsInStore:
    def session(self, enforcer: Enforcer, id: str) -> LiveSession:
        return enforcer.session(id)

    def end(self, enforcer: Enforcer, id: str) -> None:
        enforcer.end(id)

    def waiting(self, enforcer: Enforcer) -> list[dict[str, Any]]:
        return waiting_in(_database_of(enforcer))

    def asker_of(self, enforcer: Enforcer, approval: str) -> str | None:
        return next((json.loads(each.session) for each in _database_of(enforcer).pending(id=approval)), None)

    def probe(self, enforcer: Enforcer) -> None:
        _database_of(enforcer).due(1)


def _database_of(enforcer: Enforcer) -> Database:
    assert enforcer.stored is not None
    return enforcer.stored.database


class _ListedAsk(NamedTuple):
    session: str
    due: float
    entry: Any


class _AskIndex:
    """The asks of all sessions by id. One that has been answered stays, with no entry, until its session ends."""

    def __init__(self) -> None:
        self.askers: dict[str, str] = {}
        self.open: dict[str, _ListedAsk] = {}
        self.next_due = NEVER


class _ListingStore(MemoryStore):
    """A session's memory, with what `StoredAsks` needs of a store."""

    __slots__ = ("_index", "asks", "last_used", "session")

    def __init__(self, session: str, shared: SharedMemory, index: _AskIndex) -> None:
        super().__init__(shared)
        self.session, self._index, self.last_used = session, index, 0.0
        self.asks: set[str] = set()

    def now(self) -> float:
        return time()

    def note_pending(self, id: str, host_id: str | None, due: float = NEVER, entry: Any = None) -> None:
        self.asks.add(id)
        self._index.askers[id] = self.session
        self.drop_pending(id)
        if entry is not None:
            self._index.open[id], self._index.next_due = (
                _ListedAsk(self.session, due, entry),
                min(self._index.next_due, due),
            )

    def drop_pending(self, id: str) -> None:
        self._index.open.pop(id, None)


class _MemorySession(LiveSession):
    def __init__(self, enforcer: Enforcer, store: _ListingStore, ask_seconds: float) -> None:
        super().__init__(
            enforcer.policy, store.session, store=store, shadow=enforcer.shadow, recorder=enforcer.recorder
        )
        self.asks, self.observers = StoredAsks(store, ask_seconds), enforcer.observers
        needs_ledger = enforcer.recorder is not None or self._policy.keeps_history or self._policy.needs_live_detail
        self._stateless = None if needs_ledger else enforcer.policy

    def holding_verdicts(self) -> AbstractContextManager[Any]:
        """In memory no step is undone, and on one thread nobody waits for a lock."""
        return self.store.atomic()

    def check(self, call: ToolCall, *, approved: bool = False) -> Decision:
        """The service has made the call's values JSON and its id unique, so with no state a verdict is all it takes."""
        if self._stateless is None or (verdict := self._stateless.session(self.id).check(call)).action == "ask":
            return super().check(call, approved=approved)
        return self.told(Decision(call, verdict, verdict.arguments))


class SessionsInMemory:
    """For one thread. No session is dropped to make room if that could refill a budget in use."""

    def __init__(self, most: int, ask_seconds: float) -> None:
        self._most, self._ask_seconds = most, ask_seconds
        self._shared, self._index = SharedMemory(), _AskIndex()
        self._stores: OrderedDict[str, _ListingStore] = OrderedDict()
        self._built_for: Enforcer | None = None
        self._built: dict[str, LiveSession] = {}

    def session(self, enforcer: Enforcer, id: str) -> LiveSession:
        if self._index.open:
            self._settle_due(enforcer)
        if (store := self._stores.get(id)) is None:
            self._make_room(enforcer)
            store = self._stores[id] = _ListingStore(id, self._shared, self._index)
        self._stores.move_to_end(id)
        store.last_used = monotonic()
        return self._over(enforcer, store)

    def end(self, enforcer: Enforcer, id: str) -> None:
        if (store := self._stores.get(id)) is None:
            return
        try:
            self._over(enforcer, store).end()
        finally:
            del self._stores[id], self._built[id]
            for approval in store.asks:
                del self._index.askers[approval]
                store.drop_pending(approval)

    def waiting(self, enforcer: Enforcer) -> list[dict[str, Any]]:
        return unanswered(each.entry for each in self._index.open.values() if each.due > time())

    def asker_of(self, enforcer: Enforcer, approval: str) -> str | None:
        return self._index.askers.get(approval)

    def probe(self, enforcer: Enforcer) -> None:
        pass

    def _over(self, enforcer: Enforcer, store: _ListingStore) -> LiveSession:
        if enforcer is not self._built_for:
            self._built_for, self._built = enforcer, {}
        if (session := self._built.get(store.session)) is None:
            session = self._built[store.session] = _MemorySession(enforcer, store, self._ask_seconds)
        return session

    def _settle_due(self, enforcer: Enforcer) -> None:
        """Before any call is judged, so that it meets no charge of an ask that has expired."""
        index, now = self._index, time()
        if index.next_due <= now:
            for id in {each.session for each in index.open.values() if each.due <= now}:
                self._over(enforcer, self._stores[id]).settle_due()
            index.next_due = min((each.due for each in index.open.values()), default=NEVER)

    def _make_room(self, enforcer: Enforcer) -> None:
        if len(self._stores) < self._most:
            return
        oldest = next(iter(self._stores.values()))
        is_needed = compiled_of(enforcer.policy).keeps_history or not self._index.open.keys().isdisjoint(oldest.asks)
        if is_needed and monotonic() - oldest.last_used < _SECONDS_UNTIL_ABANDONED:
            problem = f"the limit of open sessions, {self._most}, is reached"
            raise Rejected(429, f"{problem}: end sessions that are over, raise --max-sessions, or use --store")
        self.end(enforcer, oldest.session)
