"""Placing steps in a session, and the base of the readers that do so."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.plugin import Event, Gap, Reader, RecordError, SessionEnd, ToolCall, ToolResult, Turn, Unsupported
from gatekeeper_formats._steps import Broken, Step


@dataclass
class Output:
    """What the record in hand has given so far."""

    events: list[Event] = field(default_factory=list)
    faults: list[tuple[str, str]] = field(default_factory=list)
    """The session and the cause of each broken part."""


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
        if isinstance(step, Unsupported):
            self._output.events.append(step)
            return
        if isinstance(step, Broken):
            self._output.faults.append((self.session, step.cause))
            step = Gap()
        step.session = self.session
        if step.timestamp is None:
            step.timestamp = self.timestamp
        if isinstance(step, ToolCall):
            self._call(step)
        elif isinstance(step, ToolResult):
            self._result(step)
        else:
            self.flush()
            self._output.events.append(step)

    def flush(self) -> None:
        """Give up waiting for the results that calls are held back for."""
        while self._held:
            self._release()

    def end(self) -> None:
        self.flush()
        self._output.events.append(SessionEnd(session=self.session))

    def _call(self, call: ToolCall) -> None:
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
        self._output.events.append(result)
        self._release_free()

    def _release_free(self) -> None:
        while self._held and self._held[0].call.id not in self._unanswered:
            self._release()

    def _release(self) -> None:
        held = self._held.popleft()
        self._output.events.append(held.call)
        if held.result is None:
            self._next_held(held.call.id)
            self._unanswered[held.call.id] = None
        else:
            self._output.events.append(held.result)

    def _next_held(self, call_id: str | None) -> _Held:
        waiting = self._held_unanswered[call_id]
        if len(waiting) == 1:
            del self._held_unanswered[call_id]
        return waiting.popleft()


class TranscriptReader(Reader):
    """A record with broken parts gives the rest of its events, and is then reported as unreadable."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.output = Output()
        self._blamed: str | None = None

    def take(self, record: Any) -> None:
        """Add the record's steps to transcripts that write to `self.output`."""
        raise NotImplementedError

    def close(self) -> None:
        """Add what had to wait for the end of the file."""

    def owner_of_record(self, damaged: str) -> str | None:
        """`owner_of`, for a record that was lost whole."""
        return None

    def read(self, record: Any) -> Iterator[Event]:
        try:
            self.take(record)
        except Exception:
            self.output.faults.clear()
            yield from self._drain()
            raise
        yield from self._drain()

    def finish(self) -> Iterator[Event]:
        self.close()
        yield from self._drain()

    def owner_of(self, damaged: str) -> str | None:
        blamed, self._blamed = self._blamed, None
        return blamed or self.owner_of_record(damaged)

    def _drain(self) -> Iterator[Event]:
        events, faults = self.output.events, self.output.faults
        self.output.events, self.output.faults = [], []
        yield from events
        if faults:
            # Every session concerned already has its gap, so no other need be suspected.
            self._blamed, cause = faults[0]
            raise RecordError(cause + (f", and {len(faults) - 1:,} more parts are broken" if faults[1:] else ""))
