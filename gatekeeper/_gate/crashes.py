"""The exceptions behind gate errors. Verdicts keep only their types, since a message may quote the call."""

from collections.abc import Callable
from contextvars import ContextVar

CRASH_LISTENER: ContextVar[Callable[[BaseException, str | None], None] | None] = ContextVar("crashes", default=None)


def note_crash(failure: BaseException, owner: str | None = None) -> None:
    """With `owner`, it was raised while that owner's state was kept, and not in a check."""
    if listener := CRASH_LISTENER.get():
        listener(failure, owner)
