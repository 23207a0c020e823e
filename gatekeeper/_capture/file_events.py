"""Giving one file's records to its reader, so that whatever goes wrong costs only the record concerned."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from gatekeeper._capture.byte_ranges import RangeLines
from gatekeeper._capture.damage import REST_IS_LOST, Damaged, Record, decode_line
from gatekeeper._capture.losses import Losses
from gatekeeper._capture.reader import BadItem, Reader
from gatekeeper._capture.recognition import items_of
from gatekeeper._model.errors import CaptureError, RecordError
from gatekeeper._model.events import Event, SessionEnd, ToolCall, Unreadable, Unsupported


class FileEvents:
    """The reader's events, with an `Unreadable` for each loss and a `Gap` in each session that it may belong to."""

    def __init__(self, reader: Reader, span: RangeLines | None) -> None:
        self._reader = reader
        self._span = span
        self._losses = Losses(reader.calls_per_record)
        self._line = 0
        self._settled: str | None = None
        """A session whose next event needs no gap before it."""

    def of(self, records: Iterable[Record]) -> Iterator[Event]:
        read_line = self._reader.read_line
        for line, record in records:
            if type(record) is bytes:
                try:
                    event = read_line(record)
                except Exception:
                    event = None  # The long way round names the cause.
                if type(event) is ToolCall and event.session == self._settled:
                    yield event
                    continue
                if event is not None:
                    yield from self._with_gap(event)
                    continue
                record = decode_line(record)
            self._line = line
            for value in items_of(record, type(self._reader)) if isinstance(record, list) else (record,):
                yield from self._read(value)
        try:
            yield from self._checked(self._reader.finish())
        except Exception as failure:
            yield self._lose(Damaged(f"{REST_IS_LOST}: {self._cause(failure)}", unbounded=True))
        yield from self._losses.end_file()

    def _read(self, value: object) -> Iterator[Event]:
        if type(value) is Damaged:
            yield self._lose(value)
            return
        try:
            yield from self._checked(self._reader.read(value))
        except CaptureError as failure:
            raise CaptureError(failure.problem, self._reader.name, self._line_in_file(), failure.hint) from None
        except Exception as failure:
            yield self._lose(Damaged(self._cause(failure), json.dumps(value, default=str)))

    def _checked(self, items: Iterable[Event | RecordError]) -> Iterator[Event]:
        for item in items:
            if isinstance(item, RecordError):
                yield self._lose(Damaged(str(item)), item.session if isinstance(item, BadItem) else None)
            else:
                yield from self._with_gap(item)

    def _with_gap(self, event: Event) -> tuple[Event, ...]:
        if isinstance(event, (Unreadable, Unsupported)):
            return (event,)
        gap = None if event.session == self._settled else self._losses.gap_before(event.session)
        self._settled = event.session
        if type(event) is SessionEnd:
            self._losses.forget(event.session)
            self._settled = None
        return (event,) if gap is None else (gap, event)

    def _lose(self, damage: Damaged, owner: str | None = None) -> Unreadable:
        if owner is None and damage.text and not damage.unbounded:
            with suppress(Exception):
                owner = self._reader.owner_of(damage.text)
        self._losses.lose(owner, damage.records)
        self._settled = None
        return Unreadable(self._reader.name, self._line_in_file(), damage.cause)

    def _line_in_file(self) -> int:
        return self._line + (0 if self._span is None else self._span.lines_before)

    def _cause(self, failure: Exception) -> str:
        if isinstance(failure, RecordError):
            return str(failure)
        return f"not shaped like a record of the {self._reader.format} format ({type(failure).__name__})"
