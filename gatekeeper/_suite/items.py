"""A suite's items: what an agent makes of each query, or the sessions of a capture."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.reading import Reading
from gatekeeper._capture.sessions import recorded_sessions
from gatekeeper._model.deadline import DeadlineRunner, Overdue
from gatekeeper._model.errors import GatekeeperError, RecordError
from gatekeeper._model.events import Event, Gap, Message, SessionEnd, SessionEvent, ToolCall
from gatekeeper._model.native import native_events
from gatekeeper._model.values import parse_arguments
from gatekeeper._suite.plugins import CheckResult, SuiteItem, crashed

_REPLIES = "return text, or (text, events) with a list of events or of native records"


@dataclass
class GatheredItems:
    """The items, and what went wrong in getting them."""

    items: list[SuiteItem] = field(default_factory=list)
    absent: dict[str, CheckResult] = field(default_factory=dict)
    """By id, the items that no stage can look at."""
    doubts: dict[str, CheckResult] = field(default_factory=dict)
    """By id, the items that can fail but cannot pass."""
    reading: Reading = field(default_factory=Reading)
    records: int = 0

    def sessions(self, events: Iterable[Event]) -> dict[str, list[SessionEvent]]:
        """The events by session. What could not be read is counted."""
        found: dict[str, list[SessionEvent]] = {}
        lost = self.reading.unreadable + self.reading.unsupported
        for event in self.reading.session_events(events):
            self.records += not isinstance(event, Gap)
            if isinstance(event, ToolCall):
                event = replace(event, arguments=parse_arguments(event.arguments))
            found.setdefault(event.session, []).append(event)
        self.records += self.reading.unreadable + self.reading.unsupported - lost
        return found

    def add(self, item: SuiteItem) -> None:
        losses = (session.loss for session in recorded_sessions(item.events or (), Reading(), lambda tool: False))
        item.loss = next(filter(None, losses), None)
        if item.loss:
            self.doubts.setdefault(item.id, CheckResult("not_evaluable", item.loss))
        self.items.append(item)


def from_capture(events: Iterable[Event], cases: Sequence[SuiteItem]) -> GatheredItems:
    """Each session is an item. A case gives its expectations to the session with its id."""
    gathered, waiting = GatheredItems(), {case.id: case for case in cases}
    for id, own in gathered.sessions(events).items():
        case = waiting.pop(id, None) or SuiteItem(id=id)
        query, answer, masked = _exchange(own)
        item = replace(case, query=case.query or query, answer=answer, masked=masked, events=own)
        if not (answer or "").strip() and not item.calls:
            gathered.doubts[id] = CheckResult("not_evaluable", "the session has no answer and no calls")
        gathered.add(item)
    for case in waiting.values():
        gathered.items.append(case)
        gathered.absent[case.id] = CheckResult("agent_error", "the captures have no session with this id")
    return gathered


def from_agent(
    agent: Callable[[str], Any], cases: Sequence[SuiteItem], caller: DeadlineRunner, seconds: float
) -> GatheredItems:
    """Ask each query once, in order. A failure costs only its own item."""
    gathered = GatheredItems()
    for case in cases:
        try:
            reply = caller.call(partial(agent, case.query or ""), seconds)
            item = _answered(case, reply, gathered)
        except Overdue:
            gathered.absent[case.id] = CheckResult("agent_error", f"the agent gave no answer within {seconds:g} s")
        except BaseException as failure:
            gathered.absent[case.id] = crashed("the agent", failure, "agent_error")
        else:
            if not (item.answer or "").strip():
                gathered.doubts[case.id] = CheckResult("agent_error", "the answer is empty")
            gathered.add(item)
            continue
        gathered.items.append(case)
    return gathered


def _answered(case: SuiteItem, reply: object, gathered: GatheredItems) -> SuiteItem:
    """A reply is the answer, or a tuple that adds the agent's events and then those at the model's interface."""
    parts = reply if isinstance(reply, tuple) and len(reply) in (2, 3) else (reply,)
    if not isinstance(parts[0], str | None):
        raise GatekeeperError(f"the agent's answer is of type {type(parts[0]).__name__}", hint=_REPLIES)
    answer = parts[0] or ""
    events, chat = (_own(case.id, each, gathered) for each in (*parts, None, None)[1:3])
    if events is not None:
        # Gates that ask where a value came from need the query, and a contract needs to see that there was a reply.
        roles = {event.role for event in events if isinstance(event, Message)}
        if "user" not in roles:
            events.insert(0, Message("user", case.query, session=case.id))
        if "assistant" not in roles and answer:
            events.append(Message("assistant", answer, session=case.id))
    return replace(case, answer=answer, events=events, chat_events=chat)


def _own(id: str, given: object, gathered: GatheredItems) -> list[SessionEvent] | None:
    """The events as one session. They are copied, since an agent may reuse its objects for the next query."""
    if given is None:
        return None
    # A generator would run the agent's code outside its deadline.
    if not isinstance(given, (list, tuple, Capture)):
        raise GatekeeperError(f"the agent's events are of type {type(given).__name__}", hint=_REPLIES)
    events: list[Event] = []
    for each in given:
        if not isinstance(each, Event | Mapping):
            raise GatekeeperError(f"one of the agent's events is of type {type(each).__name__}", hint=_REPLIES)
        try:
            events += native_events(dict(each), id) if isinstance(each, Mapping) else [each]
        except RecordError as failure:
            raise GatekeeperError(f"the agent returned a bad event: {failure}") from None
    renamed = (
        replace(event, session=id) if isinstance(event, SessionEvent) else event
        for event in map(_snapshot, events)
        if not isinstance(event, SessionEnd)
    )
    return gathered.sessions(renamed).get(id, [])


def _snapshot(event: Event) -> Event:
    return replace(event, arguments=deepcopy(event.arguments)) if isinstance(event, ToolCall) else event


def _exchange(events: Sequence[SessionEvent]) -> tuple[str | None, str | None, bool]:
    """The last thing that the assistant said, what a person had said before it, and whether the answer is masked."""
    messages = [event for event in events if isinstance(event, Message)]
    asked: str | None = None
    exchange = None
    for message in messages:
        if message.role == "assistant":
            exchange = asked, message.text, message.masked
        elif message.source == "human":
            asked = message.text
    return exchange or (asked, None, False)
