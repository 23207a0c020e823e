"""Reading files and folders as one stream of events."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BufferedIOBase, BufferedReader
from itertools import chain, islice
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, TypeAlias

from gatekeeper._capture.byte_ranges import ByteRange, RangeLines
from gatekeeper._capture.damage import Record
from gatekeeper._capture.families import Family, find_families, interleaved, is_recording
from gatekeeper._capture.file_events import FileEvents
from gatekeeper._capture.inputs import Input, find_inputs, measure, open_input
from gatekeeper._capture.reader import Lineage, Reader
from gatekeeper._capture.recognition import (
    BROKEN_LINK,
    damaged_capture,
    find_format,
    is_bookkeeping,
    is_prose,
    recognise,
    unrecognised,
)
from gatekeeper._capture.records import holds_lines, line_records, split_records
from gatekeeper._model.errors import CaptureError
from gatekeeper._model.events import Event, Unreadable

if TYPE_CHECKING:
    from gatekeeper._capture.maps.field_map import FieldMap

Memories: TypeAlias = dict[type[Reader], dict[str, Any]]


def read_capture(
    *paths: str | PathLike[str], format: str | None = None, map: str | PathLike[str] | None = None
) -> "Capture":
    """The events of files, folders, URLs or `-` (standard input), read as they are needed.

    Each file's format is recognised by its content, unless `format` names one, or `map` names a field map: a TOML
    file, or `@NAME` for a packaged one. Raises `CaptureError`.
    """
    field_map = None
    if map is not None:
        from gatekeeper._capture.maps.field_map import load_map

        if format is not None:
            raise CaptureError("a map and a format cannot both be given", hint="leave out --input-format or --map")
        field_map = load_map(fspath(map))
    found = find_inputs(fspath(path) for path in paths)
    inputs = [each for each in found if each.named or not is_bookkeeping(each.location)]
    return Capture(inputs, find_format(format) if format else None, field_map)


class Capture:
    """An iterable of events. It reads its files again each time."""

    def __init__(self, inputs: list[Input], reader: type[Reader] | None, field_map: "FieldMap | None" = None) -> None:
        self.inputs = inputs
        self.field_map = field_map
        self.current: Input | None = None
        """The one being read."""
        self.families: list[Family] = []
        self._reader = reader
        self._bytes_done = 0
        self._open: BufferedReader | None = None

    def __iter__(self) -> Iterator[Event]:
        self.survey()
        memories: Memories = {}
        return chain.from_iterable(self.read_family(family, None, memories) for family in self.families)

    def __reduce__(self) -> tuple[Any, ...]:
        return Capture, (self.inputs, self._reader, self.field_map), {"families": self.families}

    def survey(self) -> None:
        """Settle what a reading covers: where each file ends, though it may grow, and which belong together."""
        self._bytes_done = 0
        for source in self.inputs:
            source.size = measure(source)
        if self.field_map is None:
            self.families = find_families(self.inputs, self._reader)
        else:
            self.families = [Family(list(range(len(self.inputs))))] if self.inputs else []

    @property
    def bytes_read(self) -> int:
        """How far reading has come. Another thread may ask."""
        with suppress(OSError, ValueError):
            return self._bytes_done + (self._open.tell() if self._open else 0)
        return self._bytes_done

    @property
    def has_replicas(self) -> bool:
        """Whether several inputs are live recordings, each of which may have a part of a session."""
        recordings = filter(is_recording, self.inputs if len(self.inputs) > 1 else ())
        return len(list(islice(recordings, 2))) == 2

    def can_cut(self, family: Family) -> bool:
        """Whether it can be read in spans."""
        source = self.inputs[family.inputs[0]]
        if family.lineages or self.field_map or is_prose(source):
            return False
        with open_input(source) as (stream, raw):
            if stream is not raw or not holds_lines(stream):
                return False
            stream.seek(0)
            kind = self._format(source, split_records(stream), [])
        source.format = kind.format if kind else None
        return kind is not None and kind.lines_stand_alone

    def adopt(self, number: int, source: Input, span: ByteRange | None, readers: int) -> None:
        """Take over what one of `readers` workers learnt from reading an input, or a span of it."""
        self.inputs[number].format, self.inputs[number].skipped = source.format, source.skipped
        self._bytes_done += (span.end - span.start if span else source.size or 0) // readers

    def read_family(self, family: Family, span: ByteRange | None, memories: Memories) -> Iterator[Event]:
        """The events of one family, or of a span of a file that `can_cut`."""
        if self.field_map is not None:
            return self._mapped(self.field_map)
        if len(family.lineages) > 1 and family.lineages[0].is_fragment:
            return self._joined([self.inputs[number] for number in family.inputs], family.format)
        streams = [self.read_input(self.inputs[number], span, memories, family.lineages) for number in family.inputs]
        return streams[0] if len(streams) == 1 else self._together(family, streams)

    def _mapped(self, field_map: "FieldMap") -> Iterator[Event]:
        from gatekeeper._capture.maps.mapped_events import mapped_events

        for source, event in mapped_events(field_map, self.inputs, self._opened):
            self.current = source
            yield event

    @contextmanager
    def _opened(self, source: Input) -> Iterator[tuple[BufferedIOBase, BufferedReader]]:
        with open_input(source) as (stream, self._open):
            yield stream, self._open
        self._bytes_done += source.size or 0

    def _joined(self, sources: list[Input], format: str) -> Iterator[Event]:
        reader = find_format(format)(sources[0].name)

        def records() -> Iterator[Record]:
            for source in sources:
                with open_input(source) as (stream, self._open):
                    self.current, reader.name, source.format = source, source.name, format
                    yield from split_records(stream)
                self._bytes_done += source.size or 0

        return FileEvents(reader, None).of(records())

    def _together(self, family: Family, streams: list[Iterator[Event]]) -> Iterator[Event]:
        for position, event in interleaved(streams, family.lineages):
            self.current = self.inputs[family.inputs[position]]
            yield event

    def read_input(
        self, source: Input, span: ByteRange | None, memories: Memories, family: Sequence[Lineage] = ()
    ) -> Iterator[Event]:
        if source.broken_link:
            yield Unreadable(source.name, 1, BROKEN_LINK)
            return
        if is_prose(source):
            source.skipped = True
            return
        with open_input(source) as (stream, self._open):
            self.current, sample = source, list[Record]()
            lines = None if span is None else RangeLines(stream, span)
            records = split_records(stream) if lines is None else line_records(iter(lines))
            kind = self._format(source, records, sample) if lines is None else find_format(source.format or "")
            if kind is None:
                yield from _no_format(source, sample, records)
            else:
                source.format, reader = kind.format, kind(source.name)
                reader.memory, reader.family = memories.setdefault(kind, {}), family
                yield from FileEvents(reader, lines, lambda: _map_advice(source, sample)).of(chain(sample, records))
        self._bytes_done += source.size or 0

    def _format(self, source: Input, records: Iterator[Record], sample: list[Record]) -> type[Reader] | None:
        if self._reader is None or not source.named:
            recognised = recognise(records, sample)
            return recognised and (self._reader or recognised)
        sample.extend(islice(records, 1))
        return self._reader if sample else None


def _no_format(source: Input, sample: list[Record], rest: Iterator[Record]) -> Iterator[Unreadable]:
    if sample and source.named:
        refusal = unrecognised(source.name, sample)
        raise CaptureError(refusal.problem, refusal.file, refusal.line, _map_advice(source, sample) or refusal.hint)
    damage = damaged_capture(source.name, sample, rest)
    source.skipped = bool(sample) and damage is None
    if damage:
        yield _advised(damage, _map_advice(source, sample))


def _advised(loss: Unreadable, advice: str | None) -> Unreadable:
    return Unreadable(loss.file, loss.line, f"{loss.cause}; {advice}") if advice else loss


def _map_advice(source: Input, sample: list[Record]) -> str | None:
    from gatekeeper._capture.maps.fitting import map_advice

    return map_advice(source, sample)
