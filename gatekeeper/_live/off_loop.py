"""Steps that wait for a store, taken on other threads so that an event loop goes on meanwhile."""

import asyncio
import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import cache, partial
from typing import Any, TypeVar

_T = TypeVar("_T")
_MOST_THREADS = 256


@cache
def _threads(process: int) -> ThreadPoolExecutor:
    """Not the loop's own, of which a slow store would leave none for the application."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="gatekeeper-store")


class OffLoop:
    """Where nothing `waits`, a step is simply called."""

    def __init__(self, *, waits: bool) -> None:
        self._waits = waits

    async def __call__(
        self, step: Callable[..., _T], *arguments: Any, undo: Callable[[_T], object] | None = None
    ) -> _T:
        """If the task is cancelled the step still finishes, and `undo` is then given what came of it."""
        if not self._waits:
            return step(*arguments)
        future = self._started(step, *arguments)
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:
            if undo is not None:
                future.add_done_callback(partial(self._undo, undo))
            raise

    def start(self, step: Callable[..., object], *arguments: Any) -> None:
        """For a step whose outcome nobody needs. Outside an event loop it is simply called."""
        if self._waits and asyncio._get_running_loop() is not None:
            self._started(step, *arguments)
        else:
            step(*arguments)

    def _undo(self, undo: Callable[[_T], object], done: Future[_T]) -> None:
        if not done.cancelled() and done.exception() is None:
            self.start(undo, done.result())

    def _started(self, step: Callable[..., _T], *arguments: Any) -> Future[_T]:
        return _threads(os.getpid()).submit(copy_context().run, step, *arguments)
