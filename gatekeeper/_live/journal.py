"""Passing one session's events on, in the order decided, to the shadow policy and the recording."""

from dataclasses import replace
from time import time
from typing import Any

from gatekeeper._engine.policy import Policy
from gatekeeper._engine.store import Store
from gatekeeper._live.recorder import Recorder, RecordingError
from gatekeeper._live.shadow import Shadow
from gatekeeper._model.events import Event, Gap, Message, SessionEnd, ToolCall
from gatekeeper._model.verdict import Verdict

_ANY_NUMBER = "any"


def note_unrecorded(store: Store) -> None:
    """The session has a past that its recording lacks, so its next record must follow a gap."""
    store.state("live/journal")["lost calls"] = _ANY_NUMBER


class Journal:
    """Use it only inside the store's `atomic`. With `restarted`, the file may hold an earlier run of this session."""

    def __init__(
        self, session: str, store: Store, policy: Policy, shadow: Policy | None, recorder: Recorder, restarted: bool
    ) -> None:
        self._session = session
        self._policy = policy
        self._recorder = recorder
        self._restarted = restarted
        self._own = store.state("live/journal")
        self._show_values = recorder.redact is None
        self._shadow = None if shadow is None else Shadow(shadow, session, store, show_values=self._show_values)

    def add(self, event: Any, verdict: Verdict | None = None) -> None:
        """Raises `RecordingError`. The next record that can be written then follows a gap."""
        event = replace(event, session=self._session, timestamp=time() if event.timestamp is None else event.timestamp)
        if verdict is not None and not isinstance(event, Message):
            event.verdict = verdict.to_dict(show_values=self._show_values)
        if isinstance(event, ToolCall):
            event.policy = self._policy.fingerprint
        if self._shadow is not None and not isinstance(event, SessionEnd):
            event = self._shadow.noted(event)
        # A replay must forget the earlier run's state, as this process has.
        before: list[Event] = [SessionEnd(session=self._session)] if self._restarted else []
        if (lost := self._own.get("lost calls")) is not None:
            before.append(Gap(calls=None if lost == _ANY_NUMBER else lost, session=self._session))
        try:
            self._recorder.write(*before, event)
        except RecordingError:
            if lost != _ANY_NUMBER:
                self._own["lost calls"] = (lost or 0) + isinstance(event, ToolCall)
            raise
        self._restarted = False
        self._own.pop("lost calls", None)
