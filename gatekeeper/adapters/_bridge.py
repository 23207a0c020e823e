"""What the adapters share: their settings, the choice of a session, and the tools that none of them can judge."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any, Literal, TypedDict

from gatekeeper._live.asking import AskCallback
from gatekeeper._live.conversation import CallInFlight, Conversation
from gatekeeper._live.enforcer import PolicySource
from gatekeeper._live.guard import Guard, parts_of
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.observers import VerdictCallback
from gatekeeper._model.caller import checked_caller
from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._model.events import Message
from gatekeeper._store.address import StoreError
from gatekeeper._store.session_store import digest_of

_INSIDE_TOOL = ContextVar("gatekeeper inside a tool", default=False)


class Settings(TypedDict, total=False):
    """What every adapter takes. All but the first three are `Guard`'s, for when it is given a policy."""

    session: str | Callable[[Any], str | None] | None
    caller: Mapping[str, Any] | Callable[[Any], Mapping[str, Any] | None] | None
    unguarded: Iterable[str]
    ask: AskCallback | Literal["store"] | None
    ask_timeout: float | None
    record: str | os.PathLike[str] | bool | None
    redact: bool
    shadow: PolicySource | None
    store: str | None
    on_verdict: VerdictCallback | None


class Bridge:
    """A guard, as one adapter uses it."""

    def __init__(self, guard: Guard | PolicySource, settings: Settings) -> None:
        rest: dict[str, Any] = dict(settings)
        for name in rest.keys() - Settings.__annotations__.keys():
            raise GatekeeperError(f"there is no setting '{name}'", hint=suggest(name, Settings.__annotations__))
        self._session = rest.pop("session", None)
        if not (self._session is None or isinstance(self._session, str) or callable(self._session)):
            raise GatekeeperError("`session` must be an id as text, or a function that gives one")
        caller = rest.pop("caller", None)
        self._caller = caller if callable(caller) else checked_caller(caller)
        unguarded = rest.pop("unguarded", ())
        self._unguarded = {unguarded} if isinstance(unguarded, str) else set(unguarded)
        if not isinstance(guard, Guard):
            guard = Guard(guard, **rest)
        elif rest:
            raise GatekeeperError(f"`{min(rest)}` cannot be set beside a Guard", hint="give it to the Guard")
        self._enforcer, self.asker, self._current, self._entered = parts_of(guard)
        self.off_loop = self._enforcer.off_loop

    def named(self, context: Any) -> str | None:
        """The session that the application chose, or that of the tool call inside which this agent runs."""
        chosen = self._session(context) if callable(self._session) else self._session
        return self._current.get() if chosen is None or chosen == "" else str(chosen)

    def conversation(self, session_id: str | None, context: Any) -> Conversation:
        return self._conversation_in(self._enforcer.session(session_id), context)

    @contextmanager
    def using(self, session_id: str | None, context: Any) -> Iterator[Conversation]:
        """The conversation, whose session does not end meanwhile."""
        with self._enforcer.using(session_id) as session:
            yield self._conversation_in(session, context)

    def shares_guard(self, other: "Bridge") -> bool:
        return self._enforcer is other._enforcer

    def accepts(self, name: str) -> bool:
        return name in self._unguarded

    def holders(self, call_id: str) -> list[str]:
        """The sessions in which a call with this id is paused."""
        if (stored := self._enforcer.stored) is not None:
            paused = stored.database.pending(host_id=digest_of(call_id))
            return list(dict.fromkeys(json.loads(each.session) for each in paused))
        return [each.id for each in self._enforcer.sessions() if (known := self._known(each)) and known.holds(call_id)]

    def end(self, session_id: str) -> None:
        """For a session that the adapter made up, and may never have used."""
        if self._enforcer.has(session_id):
            self.off_loop.start(self._end, session_id)

    def _end(self, session_id: str) -> None:
        # It expires by itself.
        with suppress(StoreError):
            self._enforcer.end(session_id)

    @contextmanager
    def running(self, flight: CallInFlight) -> Iterator[None]:
        """Around a tool's body, so that an agent which it starts spends the same budgets and speaks for no human."""
        flight.conversation.start(flight)
        session, inside = self._current.set(flight.conversation.session.id), _INSIDE_TOOL.set(True)
        try:
            yield
        finally:
            _INSIDE_TOOL.reset(inside)
            self._current.reset(session)

    def refuse_unseen(self, tools: Iterable[str]) -> None:
        """Stop before the model is offered a tool whose calls would never reach the policy."""
        if unseen := sorted(set(tools) - self._unguarded):
            raise GatekeeperError(
                f"the policy cannot be enforced on {', '.join(unseen)}, whose calls do not pass through the adapter",
                hint=f"use function tools, or accept this with unguarded={sorted({*unseen, *self._unguarded})}",
            )

    def _conversation_in(self, session: LiveSession, context: Any) -> Conversation:
        caller = checked_caller(self._caller(context)) if callable(self._caller) else self._caller
        entered = self._entered.get()
        if caller is None and entered.session == session.id:
            caller = entered.caller
        session.set_caller(caller)
        known = self._known(session)
        return known or session.notes.setdefault("conversation", Conversation(session, self.asker, self.off_loop))

    @staticmethod
    def _known(session: LiveSession) -> Conversation | None:
        return session.notes.get("conversation")


def inside_tool() -> bool:
    return _INSIDE_TOOL.get()


def said(role: str, text: str, *, generated: bool = False) -> Message:
    """A message of any role. A model wrote it if it is `generated`, or the prompt of a sub-agent."""
    if role == "assistant":
        # A sub-agent speaks to no human.
        return Message("assistant", "" if inside_tool() else text)
    if role == "user":
        return Message("user", text, source="agent" if generated or inside_tool() else "human")
    return Message("system", text, source="agent" if generated else "host")


def new_run_id() -> str:
    return f"run-{os.urandom(8).hex()}"


@contextmanager
def needs(package: str, extra: str) -> Iterator[None]:
    """Around an adapter's imports of its framework."""
    try:
        yield
    except ImportError as failure:
        raise ImportError(
            f"this adapter needs a recent {package} ({failure}). "
            f"Install the extra from the project's folder: pip install '.[{extra}]'",
            name=failure.name,
        ) from None
