"""Reading all the files of a capture through one map. A session may be spread over them, in any order."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing
from itertools import islice
from typing import Any

from gatekeeper._capture.call_shapes import calls_in
from gatekeeper._capture.damage import Damaged, Record
from gatekeeper._capture.inputs import Input, open_input
from gatekeeper._capture.maps.coverage import FIELD_NAME, PathCoverage
from gatekeeper._capture.maps.field_map import FieldMap
from gatekeeper._capture.maps.layouts import mapped_records
from gatekeeper._capture.maps.left_out import LeftOutCall
from gatekeeper._capture.maps.selecting import RecordSelector
from gatekeeper._capture.maps.spool import EventSpool
from gatekeeper._capture.reader import BadItem
from gatekeeper._capture.recognition import BROKEN_LINK, MAPPED, MOST_RECORDS, damaged_capture, is_prose
from gatekeeper._capture.records import split_records
from gatekeeper._model.errors import CaptureError, RecordError
from gatekeeper._model.events import Event, Unreadable
from gatekeeper._model.values import TOO_DEEP

_Opener = Callable[[Input], AbstractContextManager[tuple[Any, Any]]]


def mapped_events(field_map: FieldMap, sources: Sequence[Input], opener: _Opener) -> Iterator[tuple[Input, Event]]:
    """Each event with its file. Raises `CaptureError` before the first."""
    with closing(EventSpool(field_map.order)) as spool:
        coverage = PathCoverage(field_map)
        for number, source in enumerate(sources):
            source.skipped = is_prose(source)
            if source.broken_link:
                spool.lose(number, 1, BROKEN_LINK)
            elif not source.skipped:
                coverage.add(_MappedFile(field_map, spool, number, source).read(opener))
            spool.keep()
        read = [source.name for source in sources if source.format]
        coverage.check(read[0] if len(read) == 1 else "any file")
        spool.settle()
        for number, line, cause in spool.losses():
            yield sources[number], Unreadable(sources[number].name, line, cause)
        yield from ((sources[number], event) for number, event in spool.events())


class _MappedFile:
    def __init__(self, field_map: FieldMap, spool: EventSpool, number: int, source: Input) -> None:
        self._map, self._spool, self._number, self._source = field_map, spool, number, source
        self._calls_per_record = None if any(path.steps for path in field_map.calls.records) else 1
        self._doubt: int | None = None
        """The first line that may hold a call, should the map not fit the file."""

    def read(self, opener: _Opener) -> PathCoverage:
        source = self._source
        try:
            with opener(source) as (stream, raw):
                layout, records = mapped_records(source, stream, raw, self._map)
                selector = RecordSelector(self._map, source.name, is_table=layout == "table")
                count = sum(self._add(selector, record, layout == "table") for record in records)
        except CaptureError as failure:
            if source.named:
                raise
            return self._pass_over(failure.line or 1, "; ".join(filter(None, (failure.problem, failure.hint))))
        coverage = selector.coverage
        if not (coverage.fits or source.named):
            if self._doubt is not None:
                return self._pass_over(self._doubt, "it may hold tool calls, but the map does not fit the file")
            damage = self._damage() if layout != "table" else None
            return self._pass_over(damage.line, damage.cause) if damage else self._pass_over(1, None)
        source.format = MAPPED if count else None
        if layout == "table" or not coverage.fits:
            coverage.check(source.name, columns_only=coverage.fits)
        self._check_order()
        return coverage

    def _check_order(self) -> None:
        source = self._source
        if self._map.order in ("time", None) and self._spool.directions.is_unclear(self._number):
            problem = "it lists sessions newest first, and its times do not show the order within them"
            raise CaptureError(problem, source.name, hint=f'add order = "file" or "reversed" to {self._map.name}')
        if (clock := self._spool.directions.falling_clock(self._number)) is not None:
            clock = clock if FIELD_NAME.fullmatch(clock) else "PATH"
            hint = f'add time = "{clock}" to {self._map.name}, or order = "file" if the order is right as it is'
            raise CaptureError(f"by the field {clock}, its calls are not listed oldest first", source.name, hint=hint)

    def _add(self, selector: RecordSelector, record: Record, is_table: bool) -> bool:
        (line, value), spool, each = record, self._spool, self._calls_per_record
        if isinstance(value, Damaged):
            spool.lose(self._number, line, value.cause, None, each and value.records)
            self._doubt = self._doubt or (line if is_table else None)
            return True
        if is_table and not (self._doubt or selector.coverage.fits) and any(calls_in(value)):
            self._doubt = line
        try:
            for item in selector.read(value):
                if isinstance(item, BadItem):
                    spool.lose(self._number, line, str(item), item.session, 1)
                    continue
                spool.add(self._number, line, item)
                self._doubt = self._doubt or (line if isinstance(item, LeftOutCall) else None)
        except (RecordError, RecursionError) as failure:
            spool.lose(self._number, line, str(failure) if isinstance(failure, RecordError) else TOO_DEEP)
        return True

    def _pass_over(self, line: int, cause: str | None) -> PathCoverage:
        """For a file in a folder, which need not be a capture."""
        self._spool.drop_unkept()
        self._source.skipped = cause is None and bool(self._source.size)
        if cause is not None:
            self._spool.lose(self._number, line, cause)
        return PathCoverage(self._map)

    def _damage(self) -> Unreadable | None:
        with open_input(self._source) as (stream, _):
            records = split_records(stream)
            return damaged_capture(self._source.name, list(islice(records, MOST_RECORDS)), records)
