"""Telling whether a mapped file is JSON, CSV or Parquet, and splitting it into records."""

import re
from collections.abc import Iterator
from io import BufferedReader, RawIOBase
from typing import Any, Literal

from gatekeeper._capture.damage import EXCERPT, Record, Several, broken_stream
from gatekeeper._capture.inputs import Input
from gatekeeper._capture.maps.csv_rows import csv_rows, opens_as_table
from gatekeeper._capture.maps.field_map import FieldMap
from gatekeeper._capture.maps.parquet_rows import parquet_rows
from gatekeeper._capture.recognition import value_of, wrapping
from gatekeeper._capture.records import STREAM_ERRORS, split_records
from gatekeeper._model.errors import CaptureError

Layout = Literal["json", "table", "other"]

_TABLE_NAME = re.compile(r"\.[ct]sv(?:\.gz)?\Z", re.IGNORECASE)
_JSON_NAME = re.compile(r"\.(?:jsonl?|ndjson)(?:\.gz)?\Z", re.IGNORECASE)
_OPENS_AS_JSON = re.compile(rb"(?:\xef\xbb\xbf|\s)*(?:\{|\[\s*(?:[\[\]{]|\Z)|(?:data|event):)")


class _Rejoined(RawIOBase):
    """A stream with the bytes that were taken from its start, since a pipe cannot go back."""

    def __init__(self, opening: bytes, rest: Any) -> None:
        self._opening, self._rest = opening, rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        piece = self._opening[: len(buffer)] or self._rest.read1(len(buffer))
        self._opening, buffer[: len(piece)] = self._opening[len(piece) :], piece
        return len(piece)


def mapped_records(source: Input, stream: Any, raw: Any, *maps: FieldMap) -> tuple[Layout, Iterator[Record]]:
    """Decoded records. A file in a folder is a CSV file if its name or its heading says so. Raises `CaptureError`."""
    opening = b""
    try:
        while len(opening) < EXCERPT and (piece := stream.read1(EXCERPT)):
            opening += piece
    except STREAM_ERRORS as failure:
        return "json", iter([(1, broken_stream(failure))])
    whole = BufferedReader(_Rejoined(opening, stream))
    if opening.startswith(b"PAR1"):
        can_seek = stream is raw and source.size is not None
        return "table", parquet_rows(stream if can_seek else whole, source.name, can_seek=can_seek)
    if source.named and (wrapped := wrapping([(1, opening)])):
        raise CaptureError(wrapped[0], source.name, hint=wrapped[1])
    if b"\0" not in opening and (_OPENS_AS_JSON.match(opening) or _JSON_NAME.search(source.name)):
        return "json", _decoded(split_records(whole))
    columns = {column for each in maps for column in _columns(each)}
    if source.named or _TABLE_NAME.search(source.name) or opens_as_table(opening, columns):
        arguments = {column for each in maps for column in _argument_columns(each)}
        return "table", csv_rows(whole, source.name, columns, arguments)
    return "other", iter(())


def _decoded(records: Iterator[Record]) -> Iterator[Record]:
    for record in records:
        value = value_of(record)
        yield from ((record[0], each) for each in (value if type(value) is Several else (value,)))


def _columns(field_map: FieldMap) -> Iterator[str]:
    for rule in field_map.rules:
        tested = (test.path for tests in rule.tests.values() for test in tests)
        for path in (*rule.records, *tested, *(path for paths in rule.paths.values() for path in paths)):
            for count, step in enumerate(path.steps, 1):
                if not isinstance(step, str):
                    break
                yield ".".join(map(str, path.steps[:count]))


def _argument_columns(field_map: FieldMap) -> Iterator[str]:
    for key, paths in field_map.calls.paths.items():
        if key.startswith("arguments."):
            yield from (".".join(map(str, path.steps)) for path in paths)
