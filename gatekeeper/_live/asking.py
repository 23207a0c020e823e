"""Putting an ask to the application's callback, from synchronous or asynchronous code, within a time limit."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import Future, wait
from contextvars import copy_context
from dataclasses import dataclass
from threading import Thread
from time import monotonic
from typing import Any, NamedTuple, TypeAlias

from gatekeeper._live.decision import Decision
from gatekeeper._live.live_session import DENIED
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.verdict import Verdict


@dataclass(frozen=True)
class ApprovalRequest:
    """A call that waits for a person. Answer True, False, or a dict of edited arguments."""

    tool: str
    arguments: Any
    """What the tool would run with, after any rewrite."""
    session: str
    verdict: Verdict


AskCallback: TypeAlias = Callable[[ApprovalRequest], Any]


class Reply(NamedTuple):
    """What came of asking. `why` explains a denial."""

    approved: bool
    arguments: Mapping[str, Any] | None = None
    why: str = DENIED


_NOBODY = Reply(False, why="it needs approval, and there is nobody to ask")
_TOO_LATE = Reply(False, why="no approval came in time")


class Asker:
    """Only an explicit yes approves: no callback, an exception, silence and any other answer are all denials."""

    def __init__(self, callback: AskCallback | None, timeout: float | None) -> None:
        if callback is not None and not callable(callback):
            raise GatekeeperError("`ask` must be a function that takes the request")
        if timeout is not None and not (isinstance(timeout, (int, float)) and 0 < timeout < 1e9):
            raise GatekeeperError("`ask_timeout` must be a positive number of seconds, or None")
        self._callback = callback
        self.timeout = timeout

    def ask(self, asked: Decision) -> Reply:
        callback, request = self._callback, _request(asked)
        if callback is None:
            return _NOBODY
        try:
            if self.timeout is None:
                answer = callback(request)
                return _reply(_in_thread(self._resolved, answer).result() if inspect.isawaitable(answer) else answer)
            future = _in_thread(lambda: self._resolved(callback(request)))
            return _reply(future.result()) if wait([future], self.timeout).done else _TOO_LATE
        except (Exception, asyncio.CancelledError) as failure:
            return _failed(failure)

    async def ask_async(self, asked: Decision) -> Reply:
        if self._callback is None:
            return _NOBODY
        started = monotonic()
        # A task of its own, so that a callback which ignores cancellation cannot hold up the refusal.
        task = asyncio.ensure_future(_answer_of(self._callback, _request(asked)))
        try:
            done, _ = await asyncio.wait([task], timeout=self.timeout)
        finally:
            task.cancel()
        if not done:
            return _TOO_LATE
        try:
            reply = _reply(task.result())
        except (Exception, asyncio.CancelledError) as failure:
            return _failed(failure)
        return _TOO_LATE if self.timeout is not None and monotonic() - started > self.timeout else reply

    def _resolved(self, answer: Any) -> Any:
        async def awaited(pending: Awaitable[Any]) -> Any:
            return await asyncio.wait_for(pending, self.timeout)

        return asyncio.run(awaited(answer)) if inspect.isawaitable(answer) else answer


async def _answer_of(callback: AskCallback, request: ApprovalRequest) -> Any:
    if inspect.iscoroutinefunction(callback):
        return await callback(request)
    answer = await asyncio.wrap_future(_in_thread(callback, request))
    return await answer if inspect.isawaitable(answer) else answer


def _in_thread(function: Callable[..., Any], *arguments: Any) -> "Future[Any]":
    """Unlike an executor's, this thread does not keep the program alive while a prompt goes unanswered."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as failure:
            future.set_exception(failure)

    Thread(target=copy_context().run, args=(run,), name="gatekeeper-ask", daemon=True).start()
    return future


def _request(asked: Decision) -> ApprovalRequest:
    return ApprovalRequest(asked.call.tool, asked.arguments, asked.call.session, asked.verdict)


def _reply(answer: object) -> Reply:
    if isinstance(answer, Mapping):
        return Reply(True, answer)
    if isinstance(answer, bool):
        return Reply(answer)
    return Reply(False, why="the approval callback gave neither True, False nor edited arguments")


def _failed(failure: BaseException) -> Reply:
    if isinstance(failure, TimeoutError):
        return _TOO_LATE
    return Reply(False, why=f"the approval callback raised {type(failure).__name__}")
