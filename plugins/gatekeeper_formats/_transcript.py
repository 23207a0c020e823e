"""Placing steps in a session, and the base of the readers that do so."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from gatekeeper.plugin import (
    Accounted,
    Event,
    Reader,
    RecordError,
    SessionEnd,
    ToolCall,
    ToolResult,
    Turn,
    Unsupported,
    value_key,
)
from gatekeeper_formats._steps import Broken, Step

Output: TypeAlias = list[Event | RecordError | Accounted]
"""What the record in hand has given so far."""


class AwaitsApproval(Accounted):
    """Goes before its value, a call that the log shows again when it is approved and runs."""


@dataclass
class _Held:
    call: ToolCall
    result: ToolResult | None = None


class Transcript:
    """One agent's side of a session. Its attributes are given to the steps that lack them.

    Logs answer a turn's calls first to last, while the engine gives a result to the nearest call with its id. So a
    call whose id is taken, and the calls after it, are held back until the earlier one has its result.
    """

    def __init__(self, output: Output, session: str) -> None:
        self.session = session
        self.timestamp: str | float | None = None
        self.agent: str | None = None
        self.parent: str | None = None
        self.cwd: str | None = None
        self._output = output
        self._turns = 0
        self._turn: int | str | None = None
        self._unanswered: dict[str | None, None] = {}
        self._paused: dict[str | None, ToolCall] = {}
        self._held: deque[_Held] = deque()
        self._held_unanswered: dict[str | None, deque[_Held]] = {}

    def extend(self, steps: Iterable[Step]) -> None:
        """Add steps among which each `Turn` comes before its calls."""
        for step in steps:
            if isinstance(step, Turn):
                self.start_turn()
            self.add(step)

    def start_turn(self, name: str | None = None) -> None:
        self.flush()
        self._unanswered.clear()
        self._turns += 1
        self._turn = name or self._turns

    def add(self, step: Step) -> None:
        if isinstance(step, (Unsupported, Accounted)):
            if isinstance(step, AwaitsApproval):
                self._paused[step.value.id] = step.value
            self._output.append(step)
            return
        if isinstance(step, Broken):
            self.flush()
            self._output.append(Reader.bad_item(step.cause, self.session))
            return
        step.session = self.session
        if step.timestamp is None:
            step.timestamp = self.timestamp
        if isinstance(step, ToolCall):
            self._call(step)
        elif isinstance(step, ToolResult):
            self._result(step)
        else:
            self.flush()
            self._output.append(step)

    def flush(self) -> None:
        """Give up waiting for the results that calls are held back for."""
        while self._held:
            self._release()

    def end(self) -> None:
        self.flush()
        self._output.append(SessionEnd(session=self.session))

    def _call(self, call: ToolCall) -> None:
        if self._paused.get(call.id, call) is not call:
            asked = self._paused.pop(call.id)
            if value_key([asked.tool, asked.arguments], "json") == value_key([call.tool, call.arguments], "json"):
                return
        call.turn, call.agent, call.cwd = self._turn, self.agent, self.cwd
        call.parent = call.parent or self.parent
        held = _Held(call)
        self._held.append(held)
        self._held_unanswered.setdefault(call.id, deque()).append(held)
        self._release_free()

    def _result(self, result: ToolResult) -> None:
        if result.id not in self._unanswered and result.id not in self._held_unanswered:
            # Only one side recorded an id, so order is all there is to go by.
            if result.id is None:
                result.id = next(iter(self._unanswered), None)
            elif None in self._unanswered:
                result.id = None
        if result.id not in self._unanswered and result.id in self._held_unanswered:
            self._next_held(result.id).result = result
            return
        self._unanswered.pop(result.id, None)
        self._output.append(result)
        self._release_free()

    def _release_free(self) -> None:
        while self._held and self._held[0].call.id not in self._unanswered:
            self._release()

    def _release(self) -> None:
        held = self._held.popleft()
        self._output.append(held.call)
        if held.result is None:
            self._next_held(held.call.id)
            self._unanswered[held.call.id] = None
        else:
            self._output.append(held.result)

    def _next_held(self, call_id: str | None) -> _Held:
        waiting = self._held_unanswered[call_id]
        if len(waiting) == 1:
            del self._held_unanswered[call_id]
        return waiting.popleft()


class TranscriptReader(Reader):
    """A reader whose events come from transcripts."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.output: Output = []

    def take(self, record: Any) -> None:
        """Add the record's steps to transcripts that write to `self.output`."""
        raise NotImplementedError

    def close(self) -> None:
        """Add what had to wait for the end of the file."""

    def read(self, record: Any) -> Iterator[Event | RecordError | Accounted]:
        return self._after(lambda: self.take(record))

    def finish(self) -> Iterator[Event | RecordError | Accounted]:
        return self._after(self.close)

    def _after(self, work: Callable[[], None]) -> Iterator[Event | RecordError | Accounted]:
        """What was read before a failure is given before it is raised."""
        try:
            work()
        finally:
            given = self.output.copy()
            self.output.clear()
            yield from given
