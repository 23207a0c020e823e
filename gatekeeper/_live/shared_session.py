"""A live session that one thread or task may end while others are using it."""

from typing import Any

from gatekeeper._engine.policy import Policy
from gatekeeper._engine.store import Store
from gatekeeper._live.journal import Journal
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.recorder import Recorder
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.verdict import Verdict


class SharedSession(LiveSession):
    """Its records bear the name `recorded_as`. The enforcer's lock covers `users` and `retired`."""

    def __init__(
        self,
        policy: Policy,
        id: str,
        recorded_as: str,
        *,
        store: Store | None,
        shadow: Policy | None,
        recorder: Recorder | None,
    ) -> None:
        super().__init__(policy, id, store=store)
        if recorder is not None:
            self._journal = Journal(recorded_as, self.store, policy, shadow, recorder)
        self.recorded_as = recorded_as
        self.retired = False
        """It is handed out no more, and ends with its last user."""
        self._ended = False

    def end(self) -> None:
        with self.store.atomic():
            try:
                super().end()
            finally:
                self._ended = True

    def _record(self, event: Any, verdict: Verdict | None = None) -> None:
        # A replay would take it for an event of the next session with this name.
        if self._ended:
            raise GatekeeperError("the session has ended")
        super()._record(event, verdict)
