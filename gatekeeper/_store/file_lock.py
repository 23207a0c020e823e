"""Waiting in line for a lock on a file, with a deadline."""

import fcntl
import os
from contextlib import suppress
from threading import Event, Lock, Thread


def locked_file(path: str, seconds: float) -> int:
    """An open file that holds the lock. Raises `OSError`."""
    file = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    with suppress(BlockingIOError):
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return file
    # Only a call that blocks keeps its place in the line, and it takes no time limit.
    locked, claim = Event(), Lock()

    def wait() -> None:
        fcntl.flock(file, fcntl.LOCK_EX)
        if claim.acquire(blocking=False):
            locked.set()
        else:
            unlock(file)

    Thread(target=wait, daemon=True).start()
    try:
        if not locked.wait(max(seconds, 0)):
            raise TimeoutError("another process keeps it locked")
    except BaseException:
        if not claim.acquire(blocking=False):
            unlock(file)
        raise
    return file


def unlock(file: int) -> None:
    # A child that was forked meanwhile has the file open too, so closing it would not be enough.
    fcntl.flock(file, fcntl.LOCK_UN)
    os.close(file)
