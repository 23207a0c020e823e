"""A policy in force in one process: its sessions, its shadow and its recording."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from threading import RLock
from typing import TypeAlias

from gatekeeper._capture.redaction import Redactor
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._engine.store import MemoryStore, SharedMemory, Store
from gatekeeper._live.journal import note_unrecorded
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.observers import Observer, Observers
from gatekeeper._live.off_loop import OffLoop
from gatekeeper._live.recorder import Recorder, RecordingError, checked_record
from gatekeeper._live.shared_session import SharedSession
from gatekeeper._live.stored_session import StoredSession, StoredSessions
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._store.address import parse_address
from gatekeeper._store.opening import open_database

PolicySource: TypeAlias = Policy | str | os.PathLike[str]

_MOST_AT_HAND = 2000


class Enforcer:
    """Hands out sessions by id, in memory or in a store. Raises `GatekeeperError` for a set-up that cannot work."""

    def __init__(
        self,
        policy: PolicySource,
        *,
        shadow: PolicySource | None = None,
        record: str | os.PathLike[str] | bool | None = None,
        redact: bool = False,
        store: str | None = None,
        ask_seconds: float | None = None,
        observers: Sequence[Observer] = (),
    ) -> None:
        address = None if store is None else parse_address(store)
        record = checked_record(record, address)
        if record is False and (redact or shadow is not None):
            problem = "there is no recording to redact" if redact else "a shadow policy's verdicts go to the recording"
            raise GatekeeperError(problem, hint="name a file to record to")
        self.policy = _loaded(policy)
        self.observers = Observers(self.policy, observers)
        self.shadow = None if shadow is None else _loaded(shadow)
        redactor = Redactor() if redact else None
        self.recorder = None if isinstance(record, bool) else Recorder(record, redactor)
        if self.recorder is not None:
            self.recorder.prepare()
        self.stored = address and StoredSessions(
            self.policy,
            open_database(address),
            shadow=self.shadow,
            record=self.recorder or record is True,
            redact=redactor,
            ask_seconds=ask_seconds,
            observers=self.observers,
        )
        self.off_loop = OffLoop(waits=address is not None)
        shares = any(each and compiled_of(each).shares for each in (self.policy, self.shadow))
        self._shared = SharedMemory() if shares else None
        self._default_id, self._process = _made_up_id(), os.getpid()
        self._sessions: dict[str, LiveSession] = {}
        self._unended: set[str] = set()
        """The recorded names of retired sessions whose end the recording still lacks."""
        # Re-entrant, since collecting an abandoned coroutine leaves its `using` at any point.
        self._lock = RLock()

    def session(self, id: str | None = None) -> LiveSession:
        """The session with this id, started if need be. Without an id, the one that this object made up."""
        with self._lock:
            id = self.name_of(id)
            return self._sessions.get(id) or self._start(id)

    @contextmanager
    def using(self, id: str | None = None) -> Iterator[LiveSession]:
        """The same, kept from ending meanwhile, so that a call's result meets the state that judged the call."""
        with self._lock:
            session = self.session(id)
            session.users += 1
        try:
            yield session
        finally:
            # The call's outcome stands even if the end cannot be recorded.
            with self._lock, suppress(RecordingError):
                session.users -= 1
                self._end_if_idle(session)

    def sessions(self) -> list[LiveSession]:
        """Those that this process has at hand."""
        with self._lock:
            return list(self._sessions.values())

    def has(self, id: str) -> bool:
        return id in self._sessions

    def end(self, id: str | None = None) -> None:
        """Free a session's state, in memory once its calls are over. Using the id again starts afresh."""
        with self._lock:
            name = self.name_of(id)
            session = self._sessions.pop(name, None)
            if isinstance(session, SharedSession):
                session.retired = True
                self._unended.add(session.recorded_as)
                session.deny_asks()
                self._end_if_idle(session)
        if self.stored is not None:
            (session or StoredSession(self.stored, self.stored.store(name))).end()

    def _end_if_idle(self, session: LiveSession) -> None:
        if isinstance(session, SharedSession) and session.retired and not session.users:
            session.end()
            self._unended.discard(session.recorded_as)

    def _start(self, id: str, store: Store | None = None) -> LiveSession:
        if self.stored is not None:
            self._make_room()
            return self._sessions.setdefault(id, StoredSession(self.stored, self.stored.store(id)))
        # A replay keeps one state for each name, so two sessions that overlap cannot share one.
        name = f"{id}~{os.urandom(4).hex()}" if id in self._unended else id
        store = store or MemoryStore(self._shared)
        session = SharedSession(self.policy, id, name, store=store, shadow=self.shadow, recorder=self.recorder)
        session.observers = self.observers
        return self._sessions.setdefault(id, session)

    def _make_room(self) -> None:
        """Another process may end a session, so this one keeps only the latest. The store has the rest."""
        if len(self._sessions) >= _MOST_AT_HAND:
            for id, session in list(self._sessions.items())[: _MOST_AT_HAND // 2]:
                if isinstance(session, StoredSession) and not (session.users or session.postponed):
                    del self._sessions[id]

    def name_of(self, id: str | None) -> str:
        if self._process != os.getpid():
            self._part_from_parent()
        return self._default_id if id is None or id == "" else str(id)

    def _part_from_parent(self) -> None:
        """A forked worker's default session keeps what was spent before the fork, under an id of its own."""
        inherited = self._sessions.pop(self._default_id, None)
        self._default_id, self._process = _made_up_id(), os.getpid()
        if self.stored is not None:
            self._sessions = {}
        elif inherited is not None:
            note_unrecorded(inherited.store)
            self._start(self._default_id, inherited.store)


def _made_up_id() -> str:
    return f"run-{os.urandom(8).hex()}"


def _loaded(policy: PolicySource) -> Policy:
    return policy if isinstance(policy, Policy) else Policy.load(policy)
