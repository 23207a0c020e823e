"""Putting an ask to the application's callback, from synchronous or asynchronous code, within a time limit.

A synchronous callback runs on a thread of its own, which is abandoned at the time-out; with a synchronous tool and no
time-out, on the caller's. An asynchronous one runs on the tool's event loop, or for a synchronous tool on a new one.
"""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from inspect import isawaitable
from typing import Any, NamedTuple, TypeAlias

from gatekeeper._live.asks import DENIED, TOO_LATE
from gatekeeper._live.decision import Decision
from gatekeeper._model.deadline import Overdue, within, within_async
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
_TOO_LATE = Reply(False, why=TOO_LATE)


class Asker:
    """Only an explicit yes approves: no callback, an exception, silence and any other answer are all denials."""

    def __init__(self, callback: AskCallback | None, timeout: float | None) -> None:
        if callback is not None and not callable(callback):
            raise GatekeeperError('`ask` must be a function that takes the request, or "store"')
        if timeout is not None and not (isinstance(timeout, (int, float)) and 0 < timeout < 1e9):
            raise GatekeeperError("`ask_timeout` must be a positive number of seconds, or None")
        self._callback = callback
        self.timeout = timeout

    def ask(self, asked: Decision) -> Reply:
        callback, request = self._callback, _request(asked)
        if callback is None:
            return _NOBODY
        try:
            if self.timeout is not None:
                return _reply(within(self.timeout, partial(callback, request)))
            # With no limit it runs on the caller's thread, which a prompt or a window may need.
            answer = callback(request)
            return _reply(within(None, lambda: answer) if isawaitable(answer) else answer)
        except (Exception, asyncio.CancelledError) as failure:
            return _failed(failure)

    async def ask_async(self, asked: Decision) -> Reply:
        if self._callback is None:
            return _NOBODY
        try:
            return _reply(await within_async(self.timeout, partial(self._callback, _request(asked))))
        except Exception as failure:
            return _failed(failure)


def _request(asked: Decision) -> ApprovalRequest:
    return ApprovalRequest(asked.call.tool, asked.arguments, asked.call.session, asked.verdict)


def _reply(answer: object) -> Reply:
    if isinstance(answer, Mapping):
        return Reply(True, answer)
    if isinstance(answer, bool):
        return Reply(answer)
    return Reply(False, why="the approval callback gave neither True, False nor edited arguments")


def _failed(failure: BaseException) -> Reply:
    if isinstance(failure, (Overdue, TimeoutError)):
        return _TOO_LATE
    return Reply(False, why=f"the approval callback raised {type(failure).__name__}")
