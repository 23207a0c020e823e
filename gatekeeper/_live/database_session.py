"""A live session whose state is in a database, with that database's clock and order."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from gatekeeper._engine.policy import Policy
from gatekeeper._live.journal import Journal
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.recorder import Recorder, RecordingError, Redact, StoreRecorder
from gatekeeper._model.caller import Caller
from gatekeeper._model.events import Gap, ToolCall
from gatekeeper._store.address import StoreError
from gatekeeper._store.session_store import SessionStore


class DatabaseSession(LiveSession):
    """`record` is a file's recorder, or True for a recording in the store."""

    is_stored = True
    store: SessionStore

    def __init__(
        self, policy: Policy, store: SessionStore, shadow: Policy | None, record: Recorder | bool, redact: Redact | None
    ) -> None:
        super().__init__(policy, store.session, store=store)
        self._file = record if isinstance(record, Recorder) else None
        if record:
            recorder = self._file or StoreRecorder(store, redact)
            self._journal = Journal(self.id, store, policy, shadow, recorder, store)
        self._memory = store.state("live/session")
        self._depth = 0
        self._stored_caller: Caller | None = None

    def set_caller(self, caller: Caller | None) -> None:
        """Once the store has this process's caller, the store knows best: another process may have changed it."""
        if caller is not None or self.caller is self._stored_caller:
            self.caller, self._stored_caller = caller, None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        written = None
        try:
            with self.store.atomic():
                self._depth += 1
                try:
                    if self._depth == 1:
                        written = self._journal and self._journal.written
                        self._catch_up()
                    yield
                finally:
                    self._depth -= 1
        except StoreError:
            if self._file and self._journal and written not in (None, self._journal.written):
                # The file has a step that the store may not have kept.
                with suppress(RecordingError):
                    self._file.write(Gap(calls=1, session=self.id))
            raise

    def _catch_up(self) -> None:
        """What every transaction starts with."""

    def _now(self) -> float:
        return self.store.now()

    def _caller_of(self, call: ToolCall) -> Caller | None:
        given = super()._caller_of(call)
        if given is not None and (self._policy.reads_caller or self._journal is not None):
            self._memory["caller"] = given
            self.store.after_commit(partial(setattr, self, "_stored_caller", given))
        return self._memory.get("caller") if given is None else given

    def _timed(self, call: ToolCall) -> ToolCall:
        """The time is read once the shared keys are locked, so that it runs the way the charges do."""
        if self._policy.shares:
            self._session.reserve(super()._timed(call))
        return super()._timed(call)
