"""Holding every reader to one rule: whatever is shaped like a call is given as one, accounted for, or unreadable."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gatekeeper._capture.call_shapes import CallShape, calls_in
from gatekeeper._capture.reader import Accounted
from gatekeeper._model.errors import RecordError
from gatekeeper._model.events import Message, SessionEnd, ToolCall, ToolResult, Turn
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import parse_arguments

# Bounds the search for what a log repeats, where a model gives all its calls one id.
_MOST_CALLS_OF_AN_ID = 256
_PLAIN_EVENTS = frozenset((Message, Turn))


class UnreadCall(NamedTuple):
    place: tuple[str, int]
    """The file and the line."""
    shape: CallShape


class CallAudit:
    """Compares one file's records with what its reader made of them, which may come records later.

    A shape is a repeat if a call of a session that goes on has its id, tool and arguments. Any other needs a call of
    its own: one with its id, or else with its tool, or else one from the same record.
    """

    def __init__(self) -> None:
        self._unread: dict[int, UnreadCall] = {}
        # These two may list shapes that have been settled since.
        self._by_id: defaultdict[str | None, deque[CallShape]] = defaultdict(deque)
        self._by_tool: defaultdict[str | None, deque[CallShape]] = defaultdict(deque)
        self._given: dict[str, deque[ToolCall]] = {}
        self._ids_in_session: defaultdict[str, set[str]] = defaultdict(set)

    def compare(self, place: tuple[str, int], record: Any, items: Sequence[object]) -> None:
        """`items` are all that the reader gave when it was handed `record`."""
        calls: list[ToolCall] = []
        data: list[Any] = []
        ended, reported = [], False
        for item in items:
            if type(item) in _PLAIN_EVENTS:
                continue
            if isinstance(item, ToolCall):
                calls.append(item)
                data.append(item.arguments)
            elif isinstance(item, ToolResult):
                data.append(item.result)
            elif isinstance(item, Accounted):
                data.append(item.value)
            elif isinstance(item, SessionEnd):
                ended.append(item.session)
            elif isinstance(item, RecordError):
                reported = True
        for held in _objects_in(data) if self._unread else ():
            self._unread.pop(id(held), None)
        # A record that is already reported needs no second report.
        shapes = [] if reported else list(calls_in(record, set(map(id, data))))
        if self._unread or [(shape.tool, shape.id) for shape in shapes] != [(call.tool, call.id) for call in calls]:
            self._match(place, shapes, calls)
        else:  # Nearly always, each shape is the call in its place.
            for call in calls:
                if call.session not in ended:
                    self._remember(call)
        for session in ended:
            self._forget(session)

    def unread(self) -> list[UnreadCall]:
        return list(self._unread.values())

    def _match(self, place: tuple[str, int], shapes: list[CallShape], calls: list[ToolCall]) -> None:
        unmatched = {id(call): call for call in calls if not self._settle_repeats(call)}
        own = deque(shape for shape in shapes if not self._is_repeat(shape, unmatched))
        for shape in own:
            self._unread[id(shape.source)] = UnreadCall(place, shape)
            self._by_id[shape.id].append(shape)
            self._by_tool[shape.tool].append(shape)
        left = [call for call in unmatched.values() if call.id is None or not self._take(self._by_id.get(call.id))]
        for _ in [call for call in left if not self._take(self._by_tool.get(call.tool))]:
            self._take(own)
        if not self._unread:
            self._by_id.clear()
            self._by_tool.clear()

    def _remember(self, call: ToolCall) -> None:
        if call.id is not None:
            self._given.setdefault(call.id, deque(maxlen=_MOST_CALLS_OF_AN_ID)).append(call)
            self._ids_in_session[call.session].add(call.id)

    def _settle_repeats(self, call: ToolCall) -> bool:
        """Remember a call. True if earlier records showed it."""
        if call.id is None:
            return False
        self._remember(call)
        waiting = [shape for shape in self._by_id.pop(call.id, ()) if id(shape.source) in self._unread]
        shown = [self._unread.pop(id(shape.source)) for shape in waiting if _shows(shape, call)]
        self._by_id[call.id].extend(shape for shape in waiting if id(shape.source) in self._unread)
        return bool(shown)

    def _is_repeat(self, shape: CallShape, unmatched: dict[int, ToolCall]) -> bool:
        shown = [call for call in self._given.get(shape.id or "", ()) if _shows(shape, call)]
        for call in shown:
            if unmatched.pop(id(call), None):
                break
        return bool(shown)

    def _take(self, shapes: deque[CallShape] | None) -> bool:
        while shapes:
            if self._unread.pop(id(shapes.popleft().source), None):
                return True
        return False

    def _forget(self, session: str) -> None:
        for call_id in self._ids_in_session.pop(session, ()):
            others = [call for call in self._given.pop(call_id, ()) if call.session != session]
            if others:
                self._given[call_id] = deque(others, maxlen=_MOST_CALLS_OF_AN_ID)


def _objects_in(values: list[Any]) -> Iterator[dict[str, Any]]:
    waiting = list(values)
    while waiting:
        if isinstance(value := waiting.pop(), dict):
            yield value
            waiting += value.values()
        elif isinstance(value, list):
            waiting += value


def _shows(shape: CallShape, call: ToolCall) -> bool:
    """A stream announces a call before its arguments."""
    if shape.tool not in (None, call.tool):
        return False
    return not shape.arguments or same_value(parse_arguments(shape.arguments), parse_arguments(call.arguments))
