"""Calling synchronous or asynchronous code with a deadline that holds whatever that code does."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import CancelledError, Future, wait
from contextvars import copy_context
from functools import partial
from inspect import isawaitable, iscoroutinefunction
from math import inf
from queue import SimpleQueue
from threading import Thread
from time import monotonic
from typing import Any, TypeAlias

from gatekeeper._model.settings import SettingError

_Job: TypeAlias = tuple[Callable[[], Any], float, Future[Any]]

_MOST_SECONDS = 86_400


class Overdue(Exception):
    """The deadline passed. Unlike `TimeoutError`, the code that was called cannot have raised it."""


class DeadlineRunner:
    """Calls share one thread and one event loop, so that an agent can keep a client between them.

    A coroutine that is overdue is cancelled. A blocked thread cannot be stopped, so it is left behind as a daemon,
    which is why this is no `ThreadPoolExecutor`: that would keep the process from exiting.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._loop = loop
        self._jobs: SimpleQueue[_Job | None] | None = None
        self._closed = False

    def call(self, function: Callable[[], Any], seconds: float | None) -> Any:
        """What `function` returns, awaited if need be. Raises what it raises, or `Overdue`."""
        if self._closed:
            raise asyncio.CancelledError
        if self._jobs is None:
            self._jobs = SimpleQueue()
            self.worker = _in_thread(partial(self._work, self._jobs))
        outcome: Future[Any] = Future()
        deadline = monotonic() + (seconds or inf)
        self._jobs.put((function, deadline, outcome))
        if not wait([outcome], seconds).done or monotonic() >= deadline:
            self._dismiss()
            raise Overdue
        return outcome.result()

    def close(self) -> None:
        self._closed = True
        self._dismiss()

    def _dismiss(self) -> None:
        jobs, self._jobs = self._jobs, None
        if jobs is not None:
            jobs.put(None)

    def _work(self, jobs: SimpleQueue[_Job | None]) -> None:
        runner = asyncio.Runner()
        while job := jobs.get():
            function, deadline, outcome = job
            try:
                value = function()
                if isawaitable(value):
                    loop = self._loop
                    waiting = _until(_contained(value) if loop else value, deadline)
                    value = asyncio.run_coroutine_threadsafe(waiting, loop).result() if loop else runner.run(waiting)
                outcome.set_result(value)
            except BaseException as failure:
                outcome.set_exception(failure)
        runner.close()


async def _until(awaitable: Awaitable[Any], deadline: float) -> Any:
    try:
        return await asyncio.wait_for(awaitable, deadline - monotonic())
    except TimeoutError:
        if monotonic() >= deadline:
            raise Overdue from None
        raise


async def _contained(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except SystemExit as failure:
        # asyncio would stop the whole loop, which is the caller's.
        raise RuntimeError("exit() was called") from failure


def within(seconds: float | None, function: Callable[[], Any]) -> Any:
    """One call, from anywhere: a running event loop is no obstacle."""
    runner = DeadlineRunner()
    try:
        value = runner.call(function, seconds)
    finally:
        runner.close()
    wait([runner.worker], seconds)  # Tasks that the function left behind are still cleaning up.
    return value


async def within_async(seconds: float | None, function: Callable[[], Any]) -> Any:
    """`within` for a coroutine. What `function` returns is awaited on the caller's loop, and cancelled with it."""

    async def outcome() -> Any:
        value = function() if iscoroutinefunction(function) else await asyncio.wrap_future(_in_thread(function))
        return await value if isawaitable(value) else value

    # A task of its own, so that code which ignores cancellation cannot hold up the caller.
    deadline, task = monotonic() + (seconds or inf), asyncio.ensure_future(outcome())
    try:
        done, _ = await asyncio.wait([task], timeout=seconds)
    finally:
        task.cancel()
    if not done or monotonic() > deadline:
        raise Overdue
    if task.cancelled():
        raise CancelledError  # Not asyncio's own, which would say that the caller was cancelled.
    return task.result()


def _in_thread(function: Callable[[], Any]) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(function())
        except BaseException as failure:
            future.set_exception(failure)

    Thread(target=copy_context().run, args=(run,), daemon=True).start()
    return future


def require_seconds(seconds: object) -> None:
    if isinstance(seconds, bool) or not isinstance(seconds, (int, float)) or not 0 < seconds <= _MOST_SECONDS:
        raise SettingError(
            "timeout", f"'timeout' cannot be {seconds!r:.30}", "give seconds, above 0 and at most a day's"
        )
