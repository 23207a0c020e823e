"""Which call an approval or a result answers, for whatever reads a capture without a policy."""

from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

from gatekeeper._model.events import (
    Approval,
    SessionEnd,
    SessionEvent,
    Status,
    ToolCall,
    ToolResult,
    enforced_action,
    stops_its_call,
)

Fate: TypeAlias = Status | Literal["proposed"]
_Note = TypeVar("_Note")


@dataclass(slots=True, eq=False)
class PairedCall(Generic[_Note]):
    """What became of a call, with whatever its reader keeps of it."""

    note: _Note
    enforced: str | None
    fate: Fate = "proposed"
    settled_by: Approval | ToolResult | None = None


class CallPairer(Generic[_Note]):
    """It pairs as the engine's ledger does under a policy that asks about every call that may have been asked about."""

    def __init__(self) -> None:
        self.waiting = 0
        # By session and id, which real traffic reuses: the open calls, and those of them that an approval may answer.
        self._open: dict[str, dict[str | None, tuple[list[PairedCall[_Note]], list[PairedCall[_Note]]]]] = {}

    def add(self, call: ToolCall, note: _Note) -> PairedCall[_Note]:
        paired = PairedCall(note, enforced_action(call))
        if paired.enforced == "block":
            paired.fate = "denied"
            return paired
        calls, asks = self._open.setdefault(call.session, {}).setdefault(call.id, ([], []))
        self.waiting += 1
        calls.append(paired)
        if paired.enforced not in ("allow", "mutate"):
            asks.append(paired)
        return paired

    def follow(self, event: SessionEvent) -> PairedCall[_Note] | None:
        """The call that the event answers, if any: the nearest open one with its id."""
        if isinstance(event, SessionEnd):
            self.waiting -= sum(len(calls) for calls, _ in self._open.pop(event.session, {}).values())
        if not isinstance(event, (ToolResult, Approval)) or event.id not in self._open.get(event.session, ()):
            return None
        calls, asks = self._open[event.session][event.id]
        if isinstance(event, ToolResult):
            paired = calls[-1]
            if asks and asks[-1] is paired:
                asks.pop()
            if paired.fate != "denied":
                paired.fate, paired.settled_by = event.status or "executed", event
            self._close(event, -1)
            return paired
        if not asks:
            return None
        if event.approved and enforced_action(event) == "ask":
            return asks[-1]
        paired = asks.pop()
        if stops_its_call(event):
            paired.fate, paired.settled_by = "denied", event
            # A host's own log goes on to tell the model of the denial, in an ordinary result. A recording does not.
            if paired.enforced is not None:
                self._close(event, next(at for at in reversed(range(len(calls))) if calls[at] is paired))
        return paired

    def _close(self, event: ToolResult | Approval, position: int) -> None:
        by_id = self._open[event.session]
        del by_id[event.id][0][position]
        self.waiting -= 1
        if not by_id[event.id][0]:
            del by_id[event.id]
