"""Giving one file's records to its reader, so that whatever goes wrong costs only the record concerned."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache

from gatekeeper._capture.audit import CallAudit
from gatekeeper._capture.byte_ranges import RangeLines
from gatekeeper._capture.damage import REST_IS_LOST, Damaged, Record, decode_line
from gatekeeper._capture.losses import Losses
from gatekeeper._capture.reader import Accounted, BadItem, Reader
from gatekeeper._capture.recognition import items_of
from gatekeeper._model.errors import CaptureError, RecordError
from gatekeeper._model.events import Event, Message, SessionEnd, ToolCall, ToolResult, Turn, Unreadable, Unsupported

_LONGEST_KEY = 60
_COMMON = frozenset((ToolResult, Message, Turn))


class FileEvents:
    """The reader's events, with an `Unreadable` for each loss and a `Gap` in each session that it may belong to."""

    def __init__(
        self, reader: Reader, span: RangeLines | None, advise: Callable[[], str | None] = lambda: None
    ) -> None:
        """`advise` may say how else to read a file whose calls the reader leaves out."""
        self._advise = cache(advise)
        self._reader = reader
        self._span = span
        self._losses = Losses(reader.calls_per_record)
        self._audit = CallAudit()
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
                if (type(event) is ToolCall or type(event) in _COMMON) and event.session == self._settled:  # type: ignore[union-attr]
                    yield event  # type: ignore[misc]
                    continue
                if event is not None:
                    yield from self._with_gap(event)
                    continue
                record = decode_line(record)
            self._line = line
            for value in items_of(record, type(self._reader)) if isinstance(record, list) else (record,):
                yield from self._read(value)
            if self._reader.lines_stand_alone:
                yield from self._unread_calls()
        try:
            yield from self._checked(self._reader.finish(), None)
        except Exception as failure:
            yield self._lose(Damaged(f"{REST_IS_LOST}: {self._cause(failure)}", unbounded=True))
        yield from self._unread_calls()
        yield from self._losses.end_file()

    def _read(self, value: object) -> Iterator[Event]:
        if type(value) is Damaged:
            yield self._lose(value)
            return
        try:
            yield from self._checked(self._reader.read(value), value)
        except CaptureError as failure:
            raise CaptureError(failure.problem, self._reader.name, self._line_in_file(), failure.hint) from None
        except Exception as failure:
            yield self._lose(Damaged(self._cause(failure), json.dumps(value, default=str)))

    def _checked(self, items: Iterable[Event | RecordError | Accounted], record: object) -> Iterator[Event]:
        given = []
        for item in items:
            given.append(item)
            if isinstance(item, RecordError):
                yield self._lose(Damaged(str(item)), item.session if isinstance(item, BadItem) else None)
            elif not isinstance(item, Accounted):
                yield from self._with_gap(item)
        self._audit.compare((self._reader.name, self._line), record, given)

    def _unread_calls(self) -> Iterator[Unreadable]:
        audit, self._audit = self._audit, CallAudit()
        for (self._reader.name, self._line), shape in audit.unread():
            where = f" under '{shape.key}'" if shape.key.isidentifier() and len(shape.key) <= _LONGEST_KEY else ""
            cause = f"a tool call{where} is in no place that the {self._reader.format} format reads"
            yield self._lose(Damaged("; ".join(filter(None, (cause, self._advise())))))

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
