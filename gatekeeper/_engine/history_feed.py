"""Telling a session's stateful gates what happened, so that a failing hook never passes unnoticed."""

from collections.abc import Iterable
from contextlib import suppress
from copy import deepcopy
from typing import Any, TypeAlias

from gatekeeper._engine.backlog import BacklogStore, News
from gatekeeper._engine.compiled_gate import LOST
from gatekeeper._engine.context import GateContext, GateParts, SessionView
from gatekeeper._engine.open_calls import OpenCall, unpack
from gatekeeper._engine.plan import Listener, Plans
from gatekeeper._engine.store import DOUBTS, Store
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._gate.base import Gate
from gatekeeper._gate.context import SharedKey
from gatekeeper._gate.crashes import note_crash
from gatekeeper._gate.history import Outcome, PastCall
from gatekeeper._model.events import Gap, Message, ToolCall
from gatekeeper._model.hosts.spelling import respelt

Charged: TypeAlias = dict[str, bool]
"""The owners of the state that heard of a call, and whether each was sure that it counts."""


class HistoryFeed:
    """The readers of one session's history."""

    __slots__ = ("_backlog", "_plans", "_view")

    def __init__(self, plans: Plans, view: SessionView) -> None:
        self._plans = plans
        self._view = view
        self._backlog = view.store if isinstance(view.store, BacklogStore) else None

    def catch_up(self, owner: str, news: News) -> None:
        listener, (hook, told) = self._plans.listeners[owner], news
        if hook == "on_gap":
            self._tell_gap(listener, *told)
        else:
            self._tell(listener, hook, *told)

    def charge(self, index: int, call: ToolCall, *, certain: bool = True) -> tuple[Charged, dict[str, BaseException]]:
        """Who was charged, and who crashed."""
        charged, failures = {}, {}
        for listener in self._plans.of(call).listeners:
            if (holds := self._concerns(listener, call, ("calls", "results"))) is False:
                continue
            is_sure = certain and holds is True
            failure = "calls" in listener.history and self._tell(listener, "on_call", PastCall(index, call, is_sure))
            if isinstance(failure, BaseException):
                failures[listener.owner] = failure
            else:
                charged[listener.owner] = is_sure
        return charged, failures

    def release(self, index: int, call: ToolCall, charged: Charged) -> None:
        for listener in self._among(charged, "calls"):
            self._tell(listener, "on_denial", PastCall(index, call, charged[listener.owner]))

    def awaits_result(self, charged: Charged) -> bool:
        return bool(self._among(charged, "results"))

    def tell_outcome(self, entry: OpenCall, outcome: Outcome) -> None:
        call, charged = unpack(entry), entry["charged"]
        for listener in self._among(charged, "results"):
            self._tell(listener, "on_result", PastCall(entry["index"], call, charged[listener.owner]), outcome)

    def tell_block(self, index: int, call: ToolCall, *, certain: bool) -> None:
        for listener in self._plans.of(call).listeners:
            if (holds := self._concerns(listener, call, ("blocks",))) is not False:
                self._tell(listener, "on_block", PastCall(index, call, certain and holds is True))

    def tell_message(self, message: Message) -> None:
        for listener in self._among(self._plans.listeners, "messages"):
            self._tell(listener, "on_message", message)

    def tell_gap(self, gap: Gap) -> None:
        for listener in self._plans.listeners.values():
            self._tell_gap(listener, gap)

    def shared_keys(self, call: ToolCall) -> list[SharedKey]:
        """Those that judging and charging the call will probably use."""
        keys: list[SharedKey] = []
        for listener in self._plans.of(call).listeners:
            if (parts := listener.parts) is not None and parts.shares and isinstance(listener.reader, Gate):
                # Whatever fails here fails again in the gate's check, and blocks there.
                with suppress(Exception, SystemExit):
                    named = listener.reader.shared_keys(call, self._context(parts))
                    keys += (SharedKey(parts.owner, key, parts.shares) for key in named)
        return keys

    def _context(self, parts: GateParts) -> GateContext:
        return GateContext(self._view.store.state(parts.owner), self._view, parts, may_write=True)

    def _concerns(self, listener: Listener, call: ToolCall, kinds: tuple[str, ...]) -> bool | None:
        """None if that is not sure."""
        if listener.history.isdisjoint(kinds):
            return False
        return True if listener.gate is None else listener.gate.applies(call, self._view).holds

    def _among(self, owners: Iterable[str], kind: str) -> list[Listener]:
        # An owner may be gone, if the policy was edited while the call was open.
        listeners = filter(None, map(self._plans.listeners.get, owners))
        return [listener for listener in listeners if kind in listener.history]

    def _tell(self, listener: Listener, hook: str, *news: Any) -> BaseException | None:
        """If the hook crashes, its gate's state is marked as not to be relied on, and the failure is returned."""
        if self._backlog is not None and listener.defers:
            self._backlog.defer(listener.owner, (hook, news))
            return None
        reader, store = listener.reader, self._view.store
        past = news[0]
        is_agents = isinstance(past, PastCall) and past.call.coding_agent is not None
        if is_agents and (spelling := self._plans.of(past.call).spelt_for.get(listener.owner)):
            news = past._replace(call=respelt(past.call, spelling)), *news[1:]
        try:
            shown = news if getattr(reader, "direct", True) else deepcopy(news)
            if listener.parts is not None and isinstance(past, PastCall):
                shown = shown[0]._replace(context=self._context(listener.parts)), *shown[1:]
            getattr(reader, hook)(*shown, store.state(listener.owner))
        except MissingEvidence:
            self._tell_gap(listener, Gap(calls=1))
        except (Exception, SystemExit) as failure:
            store.state(DOUBTS)[listener.owner] = type(failure).__name__
            note_crash(failure, listener.owner)
            return failure
        return None

    def _tell_gap(self, listener: Listener, gap: Gap) -> None:
        """A reader that cannot account for a gap answers `unknown` from then on."""
        if self._backlog is not None and listener.defers:
            self._backlog.defer(listener.owner, ("on_gap", (gap,)))
            return
        with suppress(Exception, SystemExit):
            if listener.parts is not None and listener.parts.shares:
                listener.reader.on_shared_gap(gap, self._context(listener.parts))
            else:
                listener.reader.on_gap(gap, self._view.store.state(listener.owner))
            return
        self._view.store.state(DOUBTS).setdefault(listener.owner, LOST)


def with_backlog(plans: Plans, store: Store, session: str) -> BacklogStore:
    return BacklogStore(store, HistoryFeed(plans, SessionView(store, session=session)).catch_up)
