"""Some steps of a captured session, as the records of a policy's example."""

import json
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import Any, TypeAlias

from gatekeeper._evidence.slice.session_steps import SessionHistory
from gatekeeper._model.caller import Caller, merged_caller
from gatekeeper._model.events import Approval, Gap, SessionEnd, SessionEvent, SessionInfo, ToolCall, ToolResult
from gatekeeper._model.native import native_record
from gatekeeper._model.toml import fits_toml
from gatekeeper._model.values import parse_arguments
from gatekeeper._replay.comparison import Divergence

ExampleRecord: TypeAlias = dict[str, Any]

_KEYS = (
    *("type", "role", "source", "text", "tool", "arguments", "approved", "result", "status", "masked", "turn"),
    *("timestamp", "agent", "coding_agent", "cwd", "resolved"),
)
_KEYS_WITHOUT_VALUES = ("type", "role", "source", "tool", "approved", "status", "id", "session", "expect")
_DEFAULTS = (("type", "call"), ("source", "human"))


class ExampleSource:
    """One session. `caller` has the values that it starts with, or is None if no gate reads them."""

    def __init__(self, history: SessionHistory, caller: Caller | None) -> None:
        self._events, self.run = history
        self._places: dict[int, list[int]] = {}
        self._callers: dict[int, Caller] = {}
        self._gaps: list[int] = []
        current = caller
        for place, (event, step) in enumerate(zip(self._events, self.run.step_of_event, strict=True)):
            if step is not None:
                self._places.setdefault(step, []).append(place)
            elif isinstance(event, Gap) and event.calls != 0:
                self._gaps.append(place)
            elif isinstance(event, SessionEnd):
                current = caller
            if current is not None and isinstance(event, SessionInfo):
                current = merged_caller(current, event.caller)
            elif current is not None and isinstance(event, ToolCall):
                self._callers[place] = merged_caller(current, event.caller)

    def place_of(self, row: Divergence) -> int:
        """Where among the events the call, edit or result is that the row is about."""
        places = self._places[self.run.step_of_call[row.index]]
        kind = ToolResult if row.stage == "result" else Approval if row.edited else ToolCall
        return next((place for place in places if isinstance(self._events[place], kind)), places[0])

    def records(self, steps: Iterable[int], *, last: int | None = None, results: Container[int]) -> list[ExampleRecord]:
        """The steps' events, up to the place `last`. Unless its step is in `results`, a result is only its status."""
        end = len(self._events) if last is None else last
        places = [place for step in steps for place in self._places[step] if place <= end]
        lost = self._gaps[: bisect_left(self._gaps, end)][-1:] if last is not None else []
        return _without_lone_turns(list(self._joined(sorted(places + lost), last, results)))

    def _joined(self, places: list[int], last: int | None, results: Container[int]) -> Iterator[ExampleRecord]:
        """A result goes into its call's record where it can. Otherwise the step's number pairs them."""
        calls: dict[int | None, ExampleRecord] = {}
        latest = None
        for place in places:
            event, step = self._events[place], self.run.step_of_event[place]
            record = _record(event)
            if step not in results and place != last:
                record.pop("result", None)
            if isinstance(event, ToolCall):
                calls[step] = record
                if (caller := self._callers.get(place)) and fits_toml(caller):
                    record["caller"] = caller
            elif isinstance(event, ToolResult) and latest is calls[step] and place != last and not event.masked:
                calls[step] |= {key: record[key] for key in ("result", "status") if key in record}
                continue
            elif step in calls:
                record["id"] = calls[step]["id"] = step
            yield (latest := record)


def without_values(record: ExampleRecord) -> ExampleRecord:
    """A rewrite that is expected becomes one that no gate makes, so that the example cannot pass unfinished."""
    bare = {key: value for key, value in record.items() if key in _KEYS_WITHOUT_VALUES}
    return bare | {"expect_arguments": {"FILL_IN": True}} if "expect_arguments" in record else bare


def _record(event: SessionEvent) -> ExampleRecord:
    native = native_record(event)
    if "arguments" in native:
        native["arguments"] = parse_arguments(native["arguments"])
    kept = (key for key in _KEYS if key in native and (key, native[key]) not in _DEFAULTS)
    return {key: _fitted(key, native[key]) for key in kept if native[key] is not None or key == "result"}


def _fitted(key: str, value: Any) -> Any:
    """Arguments and results may be given as JSON text, which can hold what TOML cannot."""
    if fits_toml(value):
        return value
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return {} if key == "resolved" else [] if key == "masked" else json.dumps(value, default=repr)


def _without_lone_turns(records: list[ExampleRecord]) -> list[ExampleRecord]:
    turns = Counter(record.get("turn") for record in records)
    for record in records:
        if turns[record.get("turn")] == 1:
            record.pop("turn", None)
    return records
