"""A policy around plain Python tool functions."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, overload

from gatekeeper._live.approving import StoreAsker
from gatekeeper._live.asking import AskCallback, Asker
from gatekeeper._live.binding import Binding
from gatekeeper._live.decision import Decision
from gatekeeper._live.enforcer import Enforcer, PolicySource
from gatekeeper._live.guarded_call import GuardedCall
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.observers import VerdictCallback, callback_observers
from gatekeeper._live.unnamed import UnnamedValues
from gatekeeper._model.caller import Caller, checked_caller
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Message, ToolCall
from gatekeeper._model.verdict import Verdict

_F = TypeVar("_F", bound=Callable[..., Any])


class Entered(NamedTuple):
    """What `Guard.session` was given."""

    session: str | None
    caller: Caller | None
    agent: str | None


_OUTSIDE = Entered(None, None, None)


class Blocked(Exception):
    """A guarded tool did not run, or its result was withheld. The message is written for the model."""

    def __init__(self, refusal: str, verdict: Verdict) -> None:
        super().__init__(refusal, verdict)
        self.refusal = refusal
        self.verdict = verdict

    def __str__(self) -> str:
        return self.refusal


class Guard:
    """Enforces a policy on the functions that `tool` decorates. Safe under threads and asyncio.

    `ask` is called with each call that needs approval, and answers True, False or a dict of edited arguments.
    A block raises `Blocked`, or with `on_block="return"`, returns the refusal in place of the result.
    `store` is the URL of a database in which all processes keep state. With `ask="store"`, asks are answered there.
    `on_verdict` is given a `VerdictNotice` of each verdict, and cannot change it.
    """

    def __init__(
        self,
        policy: PolicySource,
        *,
        ask: AskCallback | Literal["store"] | None = None,
        ask_timeout: float | None = 300,
        on_block: Literal["raise", "return"] = "raise",
        record: str | os.PathLike[str] | bool | None = None,
        redact: bool = False,
        shadow: PolicySource | None = None,
        store: str | None = None,
        agent: str | None = None,
        on_verdict: VerdictCallback | None = None,
    ) -> None:
        if on_block not in ("raise", "return"):
            raise GatekeeperError(f"on_block cannot be {on_block!r}", hint='it takes "raise" or "return"')
        self._on_block = on_block
        self._asker = Asker(None if ask == "store" else ask, ask_timeout)
        enforcer = Enforcer(
            policy,
            shadow=shadow,
            record=record,
            redact=redact,
            store=store,
            ask_seconds=ask_timeout,
            observers=callback_observers(on_verdict),
        )
        if ask == "store":
            if enforcer.stored is None:
                raise GatekeeperError("there is no store to wait in for an answer", hint='add store="sqlite:///FILE"')
            self._asker = StoreAsker(enforcer.stored.database, ask_timeout)
        self._enforcer, self._off_loop, self._agent = enforcer, enforcer.off_loop, _checked_agent(agent)
        self._entered: ContextVar[Entered] = ContextVar("gatekeeper caller", default=_OUTSIDE)
        self._current: ContextVar[str | None] = ContextVar("gatekeeper session", default=None)

    @overload
    def tool(
        self, function: _F, /, *, name: str | None = None, ignore: Iterable[str] = (), session: str | None = None
    ) -> _F: ...

    @overload
    def tool(
        self, /, *, name: str | None = None, ignore: Iterable[str] = (), session: str | None = None
    ) -> Callable[[_F], _F]: ...

    def tool(
        self,
        function: Any = None,
        /,
        *,
        name: str | None = None,
        ignore: Iterable[str] = (),
        session: str | None = None,
    ) -> Any:
        """Guard a function, as the tool `name`. Parameters in `ignore` are neither judged nor recorded.

        Its calls belong to `session`, or else to the session that is current when each is made.
        """
        if function is None:
            return partial(self.tool, name=name, ignore=ignore, session=session)
        if isinstance(function, (staticmethod, classmethod)):
            return type(function)(self.tool(function.__func__, name=name, ignore=ignore, session=session))
        tool, binding = _name_of(function, name), Binding(function, ignore)
        unnamed = UnnamedValues(self._enforcer.policy, tool, binding)

        def begin(live: LiveSession, args: tuple[Any, ...], kwargs: dict[str, Any]) -> GuardedCall:
            entered = self._entered.get()
            caller, agent = entered.caller if entered.session == live.id else None, entered.agent or self._agent
            if caller is None:
                live.set_caller(None)
            call = ToolCall(tool, agent=agent, cwd=current_folder(), caller=caller)
            return GuardedCall(live, binding, unnamed, call, *binding.whole(args, kwargs))

        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            with ExitStack() as stack:
                live = stack.enter_context(self._using(session))
                run = begin(live, args, kwargs)
                while run.is_asking():
                    with self._cancelling(run):
                        run.answer(self._asker.ask(run.decision))
                if not run.may_start():
                    return self._refuse(run.decision)
                try:
                    outcome = run.start()
                except Exception as failure:
                    outcome = failure
                else:
                    if inspect.iscoroutine(outcome):
                        return self._await_later(run, outcome, stack.pop_all())
                    return self._deliver(run.finish(outcome, False), outcome)
                # Outside the handler, or the tool's exception would be the context of whatever stands in for it.
                return self._deliver(run.finish(outcome, True), outcome, failed=True)

        @wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            with self._using(session) as live:
                run = await self._off_loop(begin, live, args, kwargs, undo=GuardedCall.cancel)
                with self._cancelling(run):
                    while run.is_asking():
                        await self._off_loop(run.answer, await self._asker.ask_async(run.decision))
                    may_start = await self._off_loop(run.may_start) if run.is_changed else run.may_start()
                return await self._await(run, run.start) if may_start else self._refuse(run.decision)

        is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        wrapper = guarded_async if is_async else guarded
        wrapper.__name__ = tool
        return wrapper

    __call__ = tool

    @contextmanager
    def session(self, id: str, caller: Mapping[str, Any] | None = None, *, agent: str | None = None) -> Iterator[None]:
        """Make this the current session, here and in the tasks started here. Its state lasts until `end_session`.

        Conditions read `caller` and `agent` under those names. Without a `caller`, the session keeps its last.
        """
        name, outer, known = self._enforcer.name_of(id), self._entered.get(), checked_caller(caller)
        if known is not None:
            self._enforcer.session(id).set_caller(known)
        elif outer.session == name:
            known = outer.caller
        token = self._current.set(id)
        entered = self._entered.set(Entered(name, known, _checked_agent(agent) or outer.agent))
        try:
            yield
        finally:
            self._entered.reset(entered)
            self._current.reset(token)

    def user_message(self, text: str, *, session: str | None = None) -> None:
        """Tell the gates what the user said."""
        self._message("user", text, session)

    def assistant_message(self, text: str, *, session: str | None = None) -> None:
        """Tell the gates what the assistant said to the user."""
        self._message("assistant", text, session)

    def _message(self, role: Literal["user", "assistant"], text: str, session: str | None) -> None:
        if not isinstance(text, str):
            raise GatekeeperError(f"a message must be text, not {type(text).__name__}")
        with self._using(session) as live:
            live.now_or_later(partial(live.message, Message(role, text)))

    def end_session(self, id: str | None = None) -> None:
        """Free a session's state, by default the current one's. Using the id again starts with fresh budgets.

        A call that is running finishes under the old state, and one that waits for approval is denied.

        With a store, the state goes at once, and a running call's result is gated without it and not recorded. If the
        store is down, this raises `GatekeeperError`.
        """
        self._enforcer.end(self._current.get() if id is None else id)

    def _using(self, id: str | None) -> AbstractContextManager[LiveSession]:
        return self._enforcer.using(self._current.get() if id is None else id)

    @contextmanager
    def _cancelling(self, run: GuardedCall) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._off_loop.start(run.cancel)
            raise

    async def _await_later(self, run: GuardedCall, pending: Awaitable[Any], session_in_use: ExitStack) -> Any:
        with session_in_use:
            return await self._await(run, lambda: pending)

    async def _await(self, run: GuardedCall, start: Callable[[], Awaitable[Any]]) -> Any:
        # A cancelled tool may have done its work, so it keeps its charge and gets no result.
        try:
            outcome = await start()
        except Exception as failure:
            outcome = failure
        else:
            return self._deliver(await self._off_loop(run.finish, outcome, False), outcome)
        return self._deliver(await self._off_loop(run.finish, outcome, True), outcome, failed=True)

    def _deliver(self, decision: Decision, outcome: Any, *, failed: bool = False) -> Any:
        if not decision.proceeds:
            return self._refuse(decision)
        if not failed:
            return decision.result
        if decision.action == "allow":
            raise outcome
        # The tool's own exception holds the text that a gate has just rewritten.
        raise RuntimeError(decision.result) from None

    def _refuse(self, decision: Decision) -> str:
        if self._on_block == "return":
            return decision.refusal
        raise Blocked(decision.refusal, decision.verdict) from None


def parts_of(guard: Guard) -> tuple[Enforcer, Asker, ContextVar[str | None], ContextVar[Entered]]:
    """What the framework adapters share with a guard: its sessions, its callback, and the current session."""
    return guard._enforcer, guard._asker, guard._current, guard._entered


def _checked_agent(agent: str | None) -> str | None:
    if not (agent is None or isinstance(agent, str)):
        raise GatekeeperError(f"`agent` must be a name, not {type(agent).__name__}")
    return agent


def _name_of(function: Any, name: str | None) -> str:
    if not callable(function):
        raise GatekeeperError("only a function can be guarded", hint='to name a tool, write tool(name="...")')
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise GatekeeperError("a generator cannot be guarded", hint="return its items as a list")
    name = name or getattr(function, "__name__", None)
    if not name or name == "<lambda>":
        raise GatekeeperError("the tool has no name for a policy to match", hint='pass name="..."')
    return name


def current_folder() -> str | None:
    with suppress(OSError):
        return str(Path.cwd())
    return None
