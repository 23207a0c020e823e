"""Ways to damage one session, each of which a good contract should notice."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

from gatekeeper._capture.pairing import CallPairer
from gatekeeper._capture.writing import convert, read_back
from gatekeeper._model.events import Approval, Event, ToolCall, ToolResult
from gatekeeper._model.values import parse_arguments

_UNHEARD_OF_TOOL = "tool_added_by_mutation"


@dataclass
class AnsweredCall:
    """A call with its approval and result, which move and vanish with it."""

    call: ToolCall
    ref: str
    answers: list[Approval | ToolResult] = field(default_factory=list)

    def with_call(self, **changes: Any) -> "AnsweredCall":
        return replace(self, call=replace(self.call, **changes))


class Site(NamedTuple):
    """One place where a mutation applies. `events` builds the damaged session."""

    where: str
    events: Callable[[], list[Event]]


class MutableSession:
    """A session to damage. Each call stands with its answers, so that moving one cannot change whose they are."""

    def __init__(self, session: str, events: list[Event]) -> None:
        self.session = session
        self.steps: list[AnsweredCall] = []
        self._before: list[Event] = []
        pairer = CallPairer[AnsweredCall]()
        for event in events:
            if isinstance(event, ToolCall):
                call = replace(event, arguments=parse_arguments(event.arguments))
                self.steps.append(AnsweredCall(call, f"{session}#{len(self.steps) + 1}"))
                pairer.add(event, self.steps[-1])
            elif isinstance(event, (ToolResult, Approval)) and (paired := pairer.follow(event)):
                paired.note.answers.append(event)
            elif not isinstance(event, Approval):
                self._before.append(event)

    def events(self, start: int = 0, end: int = 0, *put: AnsweredCall) -> list[Event]:
        """The session, with `put` in place of the steps from `start` up to `end`."""
        events = list(self._before)
        for step in (*self.steps[:start], *put, *self.steps[end:]):
            events += (step.call, *step.answers)
        return events

    def site(self, position: int, *put: AnsweredCall, what: str = "") -> Site:
        step = self.steps[position]
        return Site(f"{step.ref} {step.call.tool}{what}", partial(self.events, position, position + 1, *put))


def _delete_call(session: MutableSession) -> Iterator[Site]:
    return map(session.site, range(len(session.steps)))


def _swap_calls(session: MutableSession) -> Iterator[Site]:
    for position, (first, second) in enumerate(pairwise(session.steps)):
        if first.call.tool != second.call.tool:
            # The times stay where they were, or a rule on times would take the credit for noticing the order.
            swapped = second.with_call(timestamp=first.call.timestamp), first.with_call(timestamp=second.call.timestamp)
            where = f"{first.ref} {first.call.tool} with the next call"
            yield Site(where, partial(session.events, position, position + 2, *swapped))


def _duplicate_call(session: MutableSession) -> Iterator[Site]:
    return (session.site(position, step, step) for position, step in enumerate(session.steps))


def _change_argument(session: MutableSession) -> Iterator[Site]:
    steps = list(enumerate(session.steps))
    approved = [each for each in steps if any(getattr(answer, "approved", False) for answer in each[1].answers)]
    # Few formats record approvals. In the others, a call that ran is one that was let through.
    ran = [each for each in steps if any(getattr(answer, "status", None) == "executed" for answer in each[1].answers)]
    for position, step in approved or ran:
        edits = (each.arguments for each in step.answers if isinstance(each, Approval) and each.arguments is not None)
        arguments = parse_arguments(next(edits, step.call.arguments))
        if not isinstance(arguments, dict):
            continue
        answers = [replace(each, arguments=None) if isinstance(each, Approval) else each for each in step.answers]
        for number, (key, value) in enumerate(arguments.items(), 1):
            changed = replace(step, answers=answers).with_call(arguments=arguments | {key: _another(value)})
            yield session.site(position, changed, what=f", argument #{number}")


def _another(value: Any) -> Any:
    if isinstance(value, bool):
        return not value
    return value + 1 if isinstance(value, (int, float)) and value + 1 != value else f"{value}-changed"


def _add_tool(session: MutableSession) -> Iterator[Site]:
    end = len(session.steps)
    time = session.steps[-1].call.timestamp if end else None
    call = ToolCall(_UNHEARD_OF_TOOL, {}, _UNHEARD_OF_TOOL, session.session, time)
    added = AnsweredCall(call, "", [ToolResult("done", id=call.id, session=session.session)])
    yield Site(f"{session.session}#{end + 1}", partial(session.events, end, end, added))


def _truncate_last_line(session: MutableSession) -> Iterator[Site]:
    def events() -> list[Event]:
        *lines, last = convert(session.events())
        return read_back([*lines, last[: len(last) // 2]])

    yield Site(session.session, events)


def _corrupt_time(session: MutableSession) -> Iterator[Site]:
    for position, step in enumerate(session.steps):
        if step.call.timestamp is not None:
            yield session.site(position, step.with_call(timestamp="not a time"))


def _drop_parent(session: MutableSession) -> Iterator[Site]:
    for position, step in enumerate(session.steps):
        if step.call.parent:
            yield session.site(position, step.with_call(parent=None))


def _rename_field(session: MutableSession) -> Iterator[Site]:
    """In every call at once, as a new version of a recorder would."""

    def events(name: str) -> list[Event]:
        records = list(map(json.loads, convert(session.events())))
        for record in records:
            if record["type"] == "call" and name in record:
                record[f"renamed_{name}"] = record.pop(name)
        return read_back([json.dumps(record) + "\n" for record in records])

    for name in ("tool", "arguments"):
        if any(getattr(step.call, name) for step in session.steps):
            yield Site(f"{session.session}, the field '{name}'", partial(events, name))


class Mutation(NamedTuple):
    sites: Callable[[MutableSession], Iterator[Site]]
    needs: str
    """What a capture lacks if it cannot be applied."""
    noticed_by: str


MUTATIONS = {
    "delete_call": Mutation(_delete_call, "a call", "required_tools or required_order"),
    "swap_calls": Mutation(_swap_calls, "calls of two tools in a session", "required_order"),
    "duplicate_call": Mutation(_duplicate_call, "a call", "max_calls"),
    "change_argument": Mutation(_change_argument, "an approved or executed call with arguments", "expected_arguments"),
    "add_tool": Mutation(_add_tool, "a session", "allowed_tools"),
    "truncate_last_line": Mutation(_truncate_last_line, "a session", "any rule"),
    "corrupt_time": Mutation(_corrupt_time, "a call with a time", "ordered_times"),
    "drop_parent": Mutation(_drop_parent, "a call with a parent", "required_parent"),
    "rename_field": Mutation(_rename_field, "a call", "expected_arguments"),
}
