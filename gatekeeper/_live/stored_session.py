"""A session that any process may carry on: its asks are in the store too, and it spares the store what it can."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from gatekeeper._engine.policy import Policy
from gatekeeper._live.database_session import DatabaseSession
from gatekeeper._live.decision import Decision, stopped
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.observers import Observers
from gatekeeper._live.recorder import Recorder, Redact
from gatekeeper._live.snapshots import UnstoredCall, unstored
from gatekeeper._live.stored_asks import StoredAsks
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import ToolCall, ToolResult
from gatekeeper._model.verdict import Provenance, Verdict
from gatekeeper._store.address import StoreError
from gatekeeper._store.database import Database
from gatekeeper._store.session_store import SessionStore, drop_if_spent

_MOST_DUE_AT_ONCE = 48


class StoredSessions:
    """Makes the sessions of one policy in one database, and clears away what is due there."""

    def __init__(
        self,
        policy: Policy,
        database: Database,
        *,
        shadow: Policy | None = None,
        record: Recorder | bool = False,
        redact: Redact | None = None,
        ask_seconds: float | None = None,
        observers: Observers | None = None,
    ) -> None:
        self.observers = observers
        self.policy, self.database, self.ask_seconds = policy, database, ask_seconds
        self.recording = shadow, record, redact
        self.records_plainly = record is True and redact is None

    def store(self, id: str) -> SessionStore:
        return SessionStore(self.database, id, self._tidy)

    def _tidy(self) -> None:
        """Before any call is judged, so that it meets no charge that has been given back. The next step goes on."""
        with suppress(GatekeeperError):
            for scope, session in self.database.due(_MOST_DUE_AT_ONCE):
                if session is None:
                    drop_if_spent(self.database, scope)
                else:
                    StoredSession(self, SessionStore(self.database, json.loads(session))).settle_due()


class StoredSession(DatabaseSession):
    asks: StoredAsks

    def __init__(self, sessions: StoredSessions, store: SessionStore) -> None:
        super().__init__(sessions.policy, store, *sessions.recording)
        self.asks = StoredAsks(store, sessions.ask_seconds, is_recorded=sessions.records_plainly)
        self._public_policy, self.observers = sessions.policy, sessions.observers
        self._finished: list[str | None] = []
        """Calls whose results concern no gate, which the store is told of with the next step."""
        self.postponed: list[Callable[[], None]] = []
        self._has_ended = False

    def check(self, call: ToolCall, *, approved: bool = False) -> Decision:
        quick = None if approved or self._depth else self.check_alone(call)
        return super().check(call, approved=approved) if quick is None else quick

    def check_alone(self, call: ToolCall) -> Decision | None:
        if self._journal is not None or not isinstance(call.tool, str):
            return None
        plan, caller = self._policy.every_gate.of(call), self.caller if call.caller is None else call.caller
        gates = (*plan.calls.gates, *plan.results.gates)
        if plan.listeners or any(gate.readers or (gate.reads_caller and caller is None) for gate in gates):
            return None
        decision = self._alone().check(replace(call, caller=caller))
        decision.call = unstored(decision.call)
        return None if decision.action == "ask" else self.told(decision)

    def finish(self, call: ToolCall, result: Any, *, error: bool = False, approved: bool = False) -> Decision:
        if isinstance(call, UnstoredCall) or self._has_ended:
            return self.told(self._alone().finish_unheard(call, result))
        plan = self._policy.every_gate.of(call)
        matters = plan.results.gates or any("results" in each.history for each in plan.listeners)
        if matters or approved or self._depth or self._journal is not None:
            return super().finish(call, result, error=error, approved=approved)
        self._finished.append(call.id)
        return Decision(call, Verdict("allow", Provenance("no_objection"), stage="result"), result=result)

    def withdraw(self, decision: Decision, why: str) -> Decision:
        if isinstance(decision.call, UnstoredCall) and decision.proceeds:
            return self.told(Decision(decision.call, stopped(decision.verdict, "withdrawn", why)))
        return super().withdraw(decision, why)

    def now_or_later(self, step: Callable[[], None]) -> None:
        try:
            super().now_or_later(step)
        except StoreError:
            self.postponed.append(step)

    def settle_due(self) -> None:
        with self.transaction():
            super().settle_due()
            if self.store.expiry_has_come:
                self.end()

    def end(self) -> None:
        with self.holding_verdicts(), self.transaction():
            if not self.store.is_new:
                super().end()
                self.store.clear()
        self._has_ended = True

    def _alone(self) -> LiveSession:
        return LiveSession(self._public_policy, self.id)

    def _catch_up(self) -> None:
        finished, postponed = self._finished[:], self.postponed[:]
        for call_id in finished:
            self._session.record_result(ToolResult(id=call_id))
        for step in postponed:
            step()
        if finished or postponed:
            self.store.after_commit(lambda: self._caught_up(len(finished), len(postponed)))

    def _caught_up(self, finished: int, postponed: int) -> None:
        del self._finished[:finished], self.postponed[:postponed]
