"""What a capture says happened in each session, without its messages and results."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.inputs import STDIN
from gatekeeper._capture.pairing import CallPairer, Fate
from gatekeeper._capture.reading import Reading
from gatekeeper._model.events import (
    Approval,
    Event,
    Gap,
    Message,
    SessionEnd,
    SessionEvent,
    SessionInfo,
    ToolCall,
    ToolResult,
    Turn,
)
from gatekeeper._model.values import parse_arguments

_CALLS_NOT_LISTED = "a script or a sub-agent made calls that the capture does not list"


@dataclass(slots=True)
class RecordedCall:
    """A call, and what became of it."""

    call: ToolCall
    index: int
    file: str | None
    status: Fate = "proposed"
    approval: Approval | None = None

    @property
    def ref(self) -> str:
        return f"{self.call.session}#{self.index}"

    @property
    def tool(self) -> str:
        return self.call.tool

    @property
    def final(self) -> ToolCall:
        """The call with an approver's edits."""
        if self.approval is None or self.approval.arguments is None:
            return self.call
        return replace(self.call, arguments=parse_arguments(self.approval.arguments), masked=self.approval.masked)

    def take(self, approval: Approval) -> None:
        """An edit that was asked about again stands, unless the answer to that is another edit."""
        edit = self.approval if approval.arguments is None and self.approval else approval
        self.approval = replace(approval, arguments=edit.arguments, masked=edit.masked)

    def to_dict(self) -> dict[str, Any]:
        place = {"ref": self.ref, "session": self.call.session, "index": self.index, "file": self.file}
        return place | {"id": self.call.id, "tool": self.tool, "status": self.status}


@dataclass(slots=True)
class RecordedSession:
    """One session. `loss` says why it is not whole, if it is not."""

    id: str
    file: str | None
    earlier_calls: int = 0
    loss: str | None = None
    calls: list[RecordedCall] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    usage: dict[str, int] | None = None
    has_results: bool = False
    has_reply: bool = False
    opens_with_greeting: bool = False
    """The first turn answers nothing and records nothing: it is a fixed text, for which no model was asked."""
    provider_tools: set[str] = field(default_factory=set)
    """The provider's own tools that ran. They are not among the calls."""
    account: str | None = None
    """Which one was read, `agent` or `chat`, of a file that holds two accounts of the run."""
    _inner_calls: set[str] = field(default_factory=set)
    _call_ids: set[str | None] = field(default_factory=set)
    _prompted: bool = False
    _pairer: CallPairer[RecordedCall] = field(default_factory=CallPairer)

    @property
    def empty(self) -> bool:
        """Nothing that the model did is recorded."""
        return not (self.calls or self.turns or self.has_reply)

    @property
    def usages(self) -> list[tuple[int | None, int | None]]:
        """The input and output tokens of each turn, including the turns that only their calls show."""
        usages = [(turn.input_tokens, turn.output_tokens) for turn in self.turns[self.opens_with_greeting :]]
        shown = {each.call.turn for each in self.calls if each.call.turn is not None}
        return usages + [(None, None)] * (len(shown) - len(self.turns))

    @property
    def has_whole_usage(self) -> bool:
        """It states a total, or no turn lacks a count that another has."""
        if (self.usage or {}).keys() >= {"input", "output"}:
            return True
        sides = {(sent is not None, received is not None) for sent, received in self.usages}
        return len(sides) == 1 and (False, False) not in sides if sides else self.empty

    def closed(self) -> "RecordedSession":
        if self._inner_calls - self._call_ids:
            self.loss = self.loss or _CALLS_NOT_LISTED
        return self

    def add_call(self, call: ToolCall, file: str | None) -> None:
        recorded = RecordedCall(replace(call, verdict=None), self.earlier_calls + len(self.calls) + 1, file)
        self.calls.append(recorded)
        self._call_ids.add(call.id)
        if call.hides_calls:
            self.loss = self.loss or _CALLS_NOT_LISTED
        recorded.status = self._pairer.add(call, recorded).fate

    def follow(self, event: SessionEvent) -> None:
        self.has_results |= isinstance(event, ToolResult)
        if paired := self._pairer.follow(event):
            paired.note.status = paired.fate
            if isinstance(event, Approval):
                paired.note.take(event)
        elif isinstance(event, ToolResult) and (event.id is None or event.id not in self._call_ids):
            self.loss = self.loss or "a result answers no recorded call"
        elif isinstance(event, Turn):
            self.turns.append(event)
        elif isinstance(event, Message):
            self._hear(event)
        elif isinstance(event, Gap):
            self.loss = self.loss or "records that may be this session's were lost"
        elif isinstance(event, SessionInfo):
            self.usage = event.usage or self.usage
            self.loss = "the session is truncated" if event.truncated else self.loss
            self._note_labels(event.labels)

    def _note_labels(self, labels: dict[str, Any]) -> None:
        if isinstance(tool := labels.get("provider_tool"), str):
            self.provider_tools.add(tool)
        if isinstance(call_id := labels.get("inner_call"), str):
            self._inner_calls.add(call_id)
        if labels.get("account") in ("agent", "chat"):
            self.account = labels["account"]

    def _hear(self, message: Message) -> None:
        if message.role == "assistant" and not (self._prompted or self.has_reply or self.calls) and self.turns:
            first = self.turns[0]
            self.opens_with_greeting = (first.finish_reason, first.input_tokens, first.output_tokens) == (None,) * 3
        self.has_reply |= message.role == "assistant"
        self._prompted |= message.role != "assistant"


def recorded_sessions(
    events: Iterable[Event], reading: Reading, needs_arguments: Callable[[str], bool] = lambda tool: True
) -> Iterator[RecordedSession]:
    """Each session as soon as it is over. Only the calls of tools that `needs_arguments` keep theirs."""
    running: dict[str, RecordedSession] = {}
    calls_when_ended: dict[str, int] = {}
    for event in reading.session_events(events):
        session = running.get(event.session)
        if session is None:
            ended = event.session in calls_when_ended
            if ended and (isinstance(event, SessionEnd) or (isinstance(event, SessionInfo) and not event.truncated)):
                continue
            session = running[event.session] = RecordedSession(event.session, _file_being_read(events))
            reading.sessions += not ended
            if ended:
                session.earlier_calls = calls_when_ended[event.session]
                session.loss = "the session goes on after its recorded end"
        if isinstance(event, ToolCall):
            reading.calls += 1
            arguments = parse_arguments(event.arguments) if needs_arguments(event.tool) else None
            session.add_call(replace(event, arguments=arguments), _file_being_read(events))
        elif isinstance(event, SessionEnd):
            calls_when_ended[session.id] = session.earlier_calls + len(session.calls)
            yield running.pop(session.id).closed()
        else:
            session.follow(event)
    yield from (session.closed() for session in running.values())


def _file_being_read(events: object) -> str | None:
    source = events.current if isinstance(events, Capture) else None
    return source.name if source and source.location != STDIN else None
