"""A policy around plain Python tool functions."""

import inspect
import os
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import partial, wraps
from pathlib import Path
from typing import Any, Literal, TypeVar, overload

from gatekeeper._live.asking import AskCallback, Asker, Reply
from gatekeeper._live.binding import Binding
from gatekeeper._live.decision import Decision, failure_verdict
from gatekeeper._live.enforcer import Enforcer, PolicySource
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.plain import failure_text
from gatekeeper._live.unnamed import UnnamedValues
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Message, ToolCall
from gatekeeper._model.verdict import Verdict

_F = TypeVar("_F", bound=Callable[..., Any])
MOST_ASKS = 8
NEVER_APPROVED = f"it was edited {MOST_ASKS} times and never approved as it stood"
UNFIT = "the tool cannot take the changed arguments"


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
    """

    def __init__(
        self,
        policy: PolicySource,
        *,
        ask: AskCallback | None = None,
        ask_timeout: float | None = 300,
        on_block: Literal["raise", "return"] = "raise",
        record: str | os.PathLike[str] | None = None,
        redact: bool = False,
        shadow: PolicySource | None = None,
    ) -> None:
        if on_block not in ("raise", "return"):
            raise GatekeeperError(f"on_block cannot be {on_block!r}", hint='it takes "raise" or "return"')
        self._on_block = on_block
        self._asker = Asker(ask, ask_timeout)
        self._enforcer = Enforcer(policy, shadow=shadow, record=record, redact=redact)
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

        @wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            with ExitStack() as stack:
                live = stack.enter_context(self._using(session))
                run = _GuardedCall(live, binding, unnamed, tool, *binding.whole(args, kwargs))
                while run.is_asking():
                    with run.withdrawn_if_interrupted():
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
                    return self._deliver(run, outcome)
                # Outside the handler, or the tool's exception would be the context of whatever stands in for it.
                return self._deliver(run, outcome, failed=True)

        @wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            with self._using(session) as live:
                run = _GuardedCall(live, binding, unnamed, tool, *binding.whole(args, kwargs))
                while run.is_asking():
                    with run.withdrawn_if_interrupted():
                        run.answer(await self._asker.ask_async(run.decision))
                if not run.may_start():
                    return self._refuse(run.decision)
                return await self._await(run, run.start)

        is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
        wrapper = guarded_async if is_async else guarded
        wrapper.__name__ = tool
        return wrapper

    __call__ = tool

    @contextmanager
    def session(self, id: str) -> Iterator[None]:
        """Make this the current session, here and in the tasks started here. Its state lasts until `end_session`."""
        token = self._current.set(id)
        try:
            yield
        finally:
            self._current.reset(token)

    def user_message(self, text: str, *, session: str | None = None) -> None:
        """Tell the gates what the user said."""
        if not isinstance(text, str):
            raise GatekeeperError(f"a message must be text, not {type(text).__name__}")
        with self._using(session) as live:
            live.message(Message("user", text))

    def end_session(self, id: str | None = None) -> None:
        """Free a session's state, by default the current one's. Using the id again starts with fresh budgets.

        A call that is running finishes under the old state, and one that waits for approval is denied.
        """
        self._enforcer.end(self._current.get() if id is None else id)

    def _using(self, id: str | None) -> AbstractContextManager[LiveSession]:
        return self._enforcer.using(self._current.get() if id is None else id)

    async def _await_later(self, run: "_GuardedCall", pending: Awaitable[Any], session_in_use: ExitStack) -> Any:
        with session_in_use:
            return await self._await(run, lambda: pending)

    async def _await(self, run: "_GuardedCall", start: Callable[[], Awaitable[Any]]) -> Any:
        # A cancelled tool may have done its work, so it keeps its charge and gets no result.
        try:
            outcome = await start()
        except Exception as failure:
            outcome = failure
        else:
            return self._deliver(run, outcome)
        return self._deliver(run, outcome, failed=True)

    def _deliver(self, run: "_GuardedCall", outcome: Any, *, failed: bool = False) -> Any:
        shown = failure_text(outcome) if failed else outcome
        decision = run.session.finish(run.decision.call, shown, error=failed)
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


def parts_of(guard: Guard) -> tuple[Enforcer, Asker, ContextVar[str | None]]:
    """What the framework adapters share with a guard: its sessions, its callback and the current session's id."""
    return guard._enforcer, guard._asker, guard._current


class _GuardedCall:
    """One call of a guarded function, up to the point where its body starts."""

    def __init__(
        self,
        session: LiveSession,
        binding: Binding,
        unnamed: UnnamedValues,
        tool: str,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self.session = session
        self._binding = binding
        self._judged, self._ignored = binding.named(args, kwargs)
        self._call: tuple[Iterable[Any], dict[str, Any]] = args, kwargs
        self._asks = 0
        call, problem = ToolCall(tool, self._judged, cwd=current_folder()), unnamed.problem(self._judged)
        self.decision = session.check(call) if problem is None else Decision(call, failure_verdict(problem))

    def is_asking(self) -> bool:
        if self.decision.action == "ask" and self._asks == MOST_ASKS:
            self._withdraw(NEVER_APPROVED)
        return self.decision.action == "ask"

    def answer(self, reply: Reply) -> None:
        self._asks += 1
        edited = None if reply.arguments is None else self._binding.with_defaults(reply.arguments)
        if reply.approved and not self._takes(self.decision.arguments if edited is None else edited):
            reply = Reply(False, why=UNFIT)
        self.decision = self.session.answer(self.decision, reply.approved, arguments=edited, why=reply.why)

    @contextmanager
    def withdrawn_if_interrupted(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._withdraw("it was cancelled")
            raise

    def may_start(self) -> bool:
        changed = self._asks or self.decision.arguments is not self._judged
        if self.decision.proceeds and changed and not self._takes(self.decision.arguments):
            self._withdraw(UNFIT)
        return self.decision.proceeds

    def start(self) -> Any:
        args, kwargs = self._call
        return self._binding.function(*args, **kwargs)

    def _takes(self, arguments: Any) -> bool:
        """Make the Python call from these arguments, if the function can take them."""
        with suppress(TypeError):
            self._call = self._binding.call_of(arguments, self._ignored)
            return True
        return False

    def _withdraw(self, why: str) -> None:
        self.decision = self.session.withdraw(self.decision, why)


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
