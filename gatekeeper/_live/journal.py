"""Passing one session's events on, in the order decided, to the shadow policy and the recording.

A gap is also written when a worker is forked from a default session in use, and when a call ran against the policy. An
edit of the tool, or of a call under a `path` gate, is recorded as a denial and a new call. A restart writes no `end`.
"""

from dataclasses import replace
from time import time
from typing import Any, Protocol

from gatekeeper._engine.policy import Policy
from gatekeeper._engine.store import Store
from gatekeeper._live.recorder import Recorder, RecordingError, StoreRecorder
from gatekeeper._live.shadow import Shadow
from gatekeeper._model.events import Gap, Message, SessionEnd, SessionInfo, ToolCall, Turn
from gatekeeper._model.verdict import Verdict

_ANY_NUMBER = "any"


class Clock(Protocol):
    """A database's, which all processes share."""

    def now(self) -> float: ...

    def sequence(self) -> int: ...


def note_unrecorded(store: Store) -> None:
    """The session has a past that its recording lacks, so its next record must follow a gap."""
    store.state("live/journal")["lost calls"] = _ANY_NUMBER
    store.state("live/journal").pop("caller", None)


class Journal:
    """Use it only inside the store's `atomic`."""

    def __init__(
        self,
        session: str,
        store: Store,
        policy: Policy,
        shadow: Policy | None,
        recorder: Recorder | StoreRecorder,
        clock: Clock | None = None,
    ) -> None:
        self._session = session
        self._policy = policy
        self._recorder = recorder
        self._clock = clock
        self._own = store.state("live/journal")
        self._show_values = recorder.redact is None
        self._shadow = None if shadow is None else Shadow(shadow, session, store, show_values=self._show_values)
        self.written = 0

    def add(self, event: Any, verdict: Verdict | None = None) -> None:
        """Raises `RecordingError`. The next record that can be written then follows a gap."""
        now = time() if self._clock is None else self._clock.now()
        event = replace(event, session=self._session, timestamp=now if event.timestamp is None else event.timestamp)
        if verdict is not None and not isinstance(event, Message):
            event.verdict = verdict.to_dict(show_values=self._show_values)
        if isinstance(event, ToolCall):
            event.policy = self._policy.fingerprint
        if self._shadow is not None and not isinstance(event, (SessionEnd, SessionInfo, Turn)):
            event = self._shadow.noted(event)
        before: list[Gap | SessionInfo] = []
        if (lost := self._own.get("lost calls")) is not None:
            before.append(Gap(calls=None if lost == _ANY_NUMBER else lost, session=self._session))
        caller = known = self._own.get("caller", {})
        if isinstance(event, ToolCall):
            caller, event.caller = event.caller or {}, None
        if caller != known:
            changes = dict.fromkeys(known) | caller
            before.append(SessionInfo(caller=changes, session=self._session, timestamp=event.timestamp))
        if self._clock is not None:
            for each in before if isinstance(event, Turn) else (*before, event):
                each.sequence = self._clock.sequence()
        try:
            self._recorder.write(*before, event)
        except RecordingError:
            if lost != _ANY_NUMBER:
                self._own["lost calls"] = (lost or 0) + isinstance(event, ToolCall)
            raise
        self.written += 1
        self._own.pop("lost calls", None)
        if caller != known:
            self._own["caller"] = caller
