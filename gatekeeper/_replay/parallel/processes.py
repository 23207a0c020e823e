"""Workers on this machine."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from threading import Thread

from gatekeeper._capture.capture import Capture
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._replay.diverging import ReplayQuestion
from gatekeeper._replay.parallel.findings import Findings, examine
from gatekeeper._replay.parallel.partitions import Partition

# In a worker: what every one of its tasks is about.
_job: tuple[ReplayQuestion, Capture]


class _ProcessWorkers:
    def __init__(self, pool: ProcessPoolExecutor, count: int) -> None:
        self._pool = pool
        self.count = count

    def examine(self, partitions: Sequence[Partition], row_files: Sequence[Path]) -> Iterator[Findings]:
        # Workers are started here. They must not be interrupted before they can ignore it.
        with _signals_held():
            return self._pool.map(_examine, partitions, row_files)


@contextmanager
def processes(question: ReplayQuestion, capture: Capture, jobs: int) -> Iterator[_ProcessWorkers]:
    """However the block is left, no worker outlives it."""
    # A fork has the policies compiled already. Only on Linux is it safe.
    context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(jobs, context, _start, (question, capture)) as pool:
        try:
            yield _ProcessWorkers(pool, jobs)
        except BrokenExecutor:
            raise GatekeeperError("a worker process died", hint="if memory ran out, try fewer --jobs") from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.kill()
            raise


@contextmanager
def _signals_held() -> Iterator[None]:
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM, signal.SIGHUP})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start(question: ReplayQuestion, capture: Capture) -> None:
    global _job
    _job = question, capture
    # Ctrl-C reaches every process of the terminal, and the parent alone deals with it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if hasattr(signal, "pthread_sigmask"):
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _examine(partition: Partition, row_file: Path) -> Findings:
    with row_file.open("wb") as rows:
        return examine(*_job, partition, rows)
