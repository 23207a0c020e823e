"""The calls of one session that wait for approval."""

from collections.abc import Iterable
from typing import NamedTuple

from gatekeeper._live.decision import Decision
from gatekeeper._model.events import Approval, ToolCall

DENIED = "approval was refused"
TOO_LATE = "no approval came in time"


class Taken(NamedTuple):
    """An ask that is being answered, with what has happened to it in other processes."""

    host_id: str | None
    approved: bool | None = None
    """The answer that it has been given already."""
    by: str | None = None
    why: str = DENIED
    is_settled: bool = False
    """Its denial has been charged back and recorded."""


class Asks:
    """In this process's memory. Use it inside the store's `atomic`."""

    def __init__(self) -> None:
        self._open: dict[str | None, tuple[str | None, Decision]] = {}

    def open(self, host_id: str | None, asked: Decision) -> None:
        self._open[asked.call.id] = host_id, asked

    def latest(self, host_id: str) -> Decision | None:
        return next((asked for own, asked in reversed(self._open.values()) if own == host_id), None)

    def all(self) -> list[Decision]:
        return [asked for _, asked in self._open.values()]

    def take(self, asked: Decision) -> Taken | None:
        """None if it was answered already."""
        _, waiting = self._open.get(asked.call.id, (None, None))
        return self.drop(asked.call.id) if waiting is asked else None

    def drop(self, call_id: str | None) -> Taken | None:
        """Whichever ask this call has."""
        return Taken(self._open.pop(call_id)[0]) if call_id in self._open else None

    def to_settle(self) -> Iterable[Approval]:
        """The denial of each ask that was refused elsewhere or has expired. It counts as settled from here on."""
        return ()

    def was_answered(self, call: ToolCall) -> bool:
        """Whether another process may be presenting this same call again, with an answer of its own."""
        return False
