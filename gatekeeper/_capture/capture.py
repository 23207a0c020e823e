"""Reading files and folders as one stream of events."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BufferedReader
from itertools import chain, islice
from os import PathLike, fspath

from gatekeeper._capture.damage import REST_IS_LOST, Damaged, Record, decode_line
from gatekeeper._capture.inputs import Input, find_inputs, open_input
from gatekeeper._capture.losses import Losses
from gatekeeper._capture.reader import BadItem, Reader
from gatekeeper._capture.recognition import damaged_capture, find_format, items_of, recognise, unrecognised
from gatekeeper._capture.records import split_records
from gatekeeper._model.errors import CaptureError, RecordError
from gatekeeper._model.events import Event, SessionEnd, Unreadable, Unsupported


def read_capture(*paths: str | PathLike[str], format: str | None = None) -> "Capture":
    """The events of files, folders or `-` (standard input), read as they are needed.

    Each file's format is recognised by its content, unless `format` names one. Raises `CaptureError`.
    """
    return Capture(find_inputs(fspath(path) for path in paths), find_format(format) if format else None)


class Capture:
    """An iterable of events. It reads its files again each time."""

    def __init__(self, inputs: list[Input], reader: type[Reader] | None) -> None:
        self.inputs = inputs
        self._reader = reader
        self._bytes_done = 0
        self._open: BufferedReader | None = None

    def __iter__(self) -> Iterator[Event]:
        losses = Losses()
        self._bytes_done = 0
        for source in self.inputs:
            with open_input(source) as (stream, self._open):
                yield from self._events(source, split_records(stream), losses)
            self._bytes_done += source.size or 0

    @property
    def bytes_read(self) -> int:
        """How far reading has come. Another thread may ask."""
        with suppress(OSError, ValueError):
            return self._bytes_done + (self._open.tell() if self._open else 0)
        return self._bytes_done

    def _events(self, source: Input, records: Iterator[Record], losses: Losses) -> Iterator[Event]:
        sample: list[Record] = []
        kind = self._reader
        if kind is None or not source.named:
            recognised = recognise(records, sample)
            kind = recognised and (kind or recognised)
        else:
            sample.extend(islice(records, 1))
        if kind is None or not sample:
            if sample and source.named:
                raise unrecognised(source.name, sample)
            damage = damaged_capture(source.name, sample)
            source.skipped = bool(sample) and damage is None
            if damage:
                yield damage
            return
        source.format = kind.format
        losses.start_file(kind.calls_per_record)
        latest: str | None = None
        for event in _read(kind(source.name), chain(sample, records), losses):
            if isinstance(event, (Unreadable, Unsupported)):
                latest = None
            elif event.session != latest:
                latest = event.session
                if gap := losses.gap_before(latest):
                    yield gap
            if type(event) is SessionEnd:
                losses.forget(event.session)
                latest = None
            yield event
        yield from losses.end_file()


def _read(reader: Reader, records: Iterable[Record], losses: Losses) -> Iterator[Event]:
    def lose(damage: Damaged, owner: str | None = None) -> Unreadable:
        if owner is None and damage.text and not damage.unbounded:
            with suppress(Exception):
                owner = reader.owner_of(damage.text)
        losses.lose(owner, damage.records)
        return Unreadable(reader.name, line, damage.cause)

    def lose_item(error: RecordError) -> Unreadable:
        return lose(Damaged(str(error)), error.session if isinstance(error, BadItem) else None)

    line, read_line = 0, reader.read_line
    for line, record in records:
        if type(record) is bytes:
            try:
                event = read_line(record)
            except Exception:
                event = None  # The long way round names the cause.
            if event is not None:
                yield event
                continue
            record = decode_line(record)
        for value in items_of(record, type(reader)) if isinstance(record, list) else (record,):
            if type(value) is Damaged:
                yield lose(value)
                continue
            try:
                for item in reader.read(value):
                    yield lose_item(item) if isinstance(item, RecordError) else item
            except CaptureError as failure:
                raise CaptureError(failure.problem, reader.name, line, failure.hint) from None
            except Exception as failure:
                yield lose(Damaged(_cause(reader, failure), json.dumps(value, default=str)))
    try:
        for item in reader.finish():
            yield lose_item(item) if isinstance(item, RecordError) else item
    except Exception as failure:
        yield lose(Damaged(f"{REST_IS_LOST}: {_cause(reader, failure)}", unbounded=True))


def _cause(reader: Reader, failure: Exception) -> str:
    if isinstance(failure, RecordError):
        return str(failure)
    return f"not shaped like a record of the {reader.format} format ({type(failure).__name__})"
