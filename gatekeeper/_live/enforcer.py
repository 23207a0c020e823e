"""A policy in force in one process: its sessions, its shadow and its recording."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import RLock
from typing import TypeAlias

from gatekeeper._capture.redaction import Redactor
from gatekeeper._engine.policy import Policy
from gatekeeper._engine.store import Store
from gatekeeper._live.journal import note_unrecorded
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.recorder import Recorder, RecordingError
from gatekeeper._live.shared_session import SharedSession
from gatekeeper._model.errors import GatekeeperError

PolicySource: TypeAlias = Policy | str | os.PathLike[str]


class Enforcer:
    """Hands out sessions by id, with their state in memory. Raises `GatekeeperError` for a set-up that cannot work."""

    def __init__(
        self,
        policy: PolicySource,
        *,
        shadow: PolicySource | None = None,
        record: str | os.PathLike[str] | None = None,
        redact: bool = False,
    ) -> None:
        if record is None and (redact or shadow is not None):
            problem = "there is no recording to redact" if redact else "a shadow policy's verdicts go to the recording"
            raise GatekeeperError(problem, hint="name a file to record to")
        self.policy = _loaded(policy)
        self._shadow = None if shadow is None else _loaded(shadow)
        self._recorder = None if record is None else Recorder(record, Redactor() if redact else None)
        self._had_records = self._recorder is not None and self._recorder.prepare()
        self._default_id, self._process = _made_up_id(), os.getpid()
        self._sessions: dict[str, SharedSession] = {}
        self._unended: set[str] = set()
        """The recorded names of retired sessions whose end the recording still lacks."""
        # Re-entrant, since collecting an abandoned coroutine leaves its `using` at any point.
        self._lock = RLock()

    def session(self, id: str | None = None) -> SharedSession:
        """The session with this id, started if need be. Without an id, the one that this object made up."""
        with self._lock:
            id = self._name(id)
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
        """Those that have not ended."""
        with self._lock:
            return list(self._sessions.values())

    def end(self, id: str | None = None) -> None:
        """Free a session's state, once its calls are over. Using the id again starts afresh."""
        with self._lock:
            if (session := self._sessions.pop(self._name(id), None)) is not None:
                session.retired = True
                self._unended.add(session.recorded_as)
                session.deny_asks()
                self._end_if_idle(session)

    def _end_if_idle(self, session: SharedSession) -> None:
        if session.retired and not session.users:
            session.end()
            self._unended.discard(session.recorded_as)

    def _start(self, id: str, store: Store | None = None) -> SharedSession:
        # A replay keeps one state for each name, so two sessions that overlap cannot share one.
        name = f"{id}~{os.urandom(4).hex()}" if id in self._unended else id
        restarted = self._had_records and name == id != self._default_id
        session = self._sessions[id] = SharedSession(
            self.policy, id, name, store=store, shadow=self._shadow, recorder=self._recorder, restarted=restarted
        )
        return session

    def _name(self, id: str | None) -> str:
        if self._process != os.getpid():
            self._part_from_parent()
        return self._default_id if id is None or id == "" else str(id)

    def _part_from_parent(self) -> None:
        """A forked worker's default session keeps what was spent before the fork, under an id of its own."""
        inherited = self._sessions.pop(self._default_id, None)
        self._default_id, self._process = _made_up_id(), os.getpid()
        if inherited is not None:
            note_unrecorded(inherited.store)
            self._start(self._default_id, inherited.store)


def _made_up_id() -> str:
    return f"run-{os.urandom(8).hex()}"


def _loaded(policy: PolicySource) -> Policy:
    return policy if isinstance(policy, Policy) else Policy.load(policy)
