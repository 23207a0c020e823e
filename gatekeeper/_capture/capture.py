"""Reading files and folders as one stream of events."""

import json
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from io import BufferedIOBase, BufferedReader
from itertools import chain, islice
from os import PathLike, fspath
from typing import Any

from gatekeeper._capture.inputs import Input, find_inputs, open_input
from gatekeeper._capture.losses import Losses
from gatekeeper._capture.reader import Reader
from gatekeeper._capture.recognition import find_format, recognise, unrecognised
from gatekeeper._capture.records import Damaged, Record, decode_line, split_records
from gatekeeper._model.errors import CaptureError, RecordError
from gatekeeper._model.events import Event, SessionEnd, Unreadable, Unsupported
from gatekeeper._model.files import describe_os_error

_BROKEN_STREAM = "the rest of the file cannot be read"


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
                yield from self._events(source, _guarded(stream), losses)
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
            source.skipped = bool(sample)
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


def _guarded(stream: BufferedIOBase) -> Iterator[Record]:
    """A gzip file that is cut off or corrupt gives what it has."""
    line = 0
    try:
        for record in split_records(stream):
            line = record[0]
            yield record
    except (OSError, EOFError, zlib.error) as failure:
        yield line + 1, Damaged(f"{_BROKEN_STREAM}: {describe_os_error(failure)}")


def _read(reader: Reader, records: Iterable[Record], losses: Losses) -> Iterator[Event]:
    def lose(line: int, damage: Damaged) -> Unreadable:
        owner = None
        with suppress(Exception):
            owner = reader.owner_of(damage.text)
        losses.lose(owner, rest_of_file=damage.cause.startswith(_BROKEN_STREAM))
        return Unreadable(reader.name, line, damage.cause)

    line, read_line = 0, reader.read_line
    for line, record in records:
        try:
            if type(record) is bytes and (event := read_line(record)) is not None:
                yield event
                continue
            value = decode_line(record) if type(record) is bytes else record
            if isinstance(value, Damaged):
                yield lose(line, value)
            else:
                yield from reader.read(value)
        except CaptureError as failure:
            raise CaptureError(failure.problem, reader.name, line, failure.hint) from None
        except Exception as failure:
            yield lose(line, Damaged(_cause(reader, failure), _text(record)))
    try:
        yield from reader.finish()
    except Exception as failure:
        yield lose(line, Damaged(f"{_BROKEN_STREAM}: {_cause(reader, failure)}"))


def _cause(reader: Reader, failure: Exception) -> str:
    if isinstance(failure, RecordError):
        return str(failure)
    return f"not shaped like a record of the {reader.format} format ({type(failure).__name__})"


def _text(record: Any) -> str:
    return record.decode(errors="replace") if type(record) is bytes else json.dumps(record)
