"""JSON reports: valid whatever was captured, and written without holding all their rows."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from math import isfinite
from tempfile import SpooledTemporaryFile
from typing import Any

_CHUNK = 2**20


def to_json(data: Any, indent: int | None = None) -> str:
    """ASCII JSON. NaN and the infinities, which JSON lacks, become text."""
    try:
        return _encoder(indent).encode(data)
    except ValueError:
        return json.dumps(_finite(data), indent=indent, default=repr)


@cache
def _encoder(indent: int | None) -> json.JSONEncoder:
    return json.JSONEncoder(indent=indent, allow_nan=False, check_circular=False, default=repr)


def _row_json(row: dict[str, Any]) -> bytes:
    """msgspec is four times as fast, but keeps other scripts unescaped and would write a captured NaN as null."""
    if "arguments" not in row:
        with suppress(UnicodeEncodeError, TypeError):
            if (text := _fast_encoder()(row)).isascii():
                return text
    return to_json(row).encode()


@cache
def _fast_encoder() -> Callable[[Any], bytes]:
    from msgspec.json import encode

    return encode


def _finite(data: Any) -> Any:
    if isinstance(data, dict):
        return {key: _finite(item) for key, item in data.items()}
    if isinstance(data, (list, tuple)):
        return [_finite(item) for item in data]
    return json.dumps(data) if isinstance(data, float) and not isfinite(data) else data


class RowSpool:
    """The rows of a report, parked in a temporary file until the summary that goes before them is known."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(8 * _CHUNK)  # noqa: SIM115 - closed when its rows are read back
        self._separator = b"[\n    "

    def add(self, row: dict[str, Any]) -> None:
        self._file.write(self._separator + _row_json(row))
        self._separator = b",\n    "

    def chunks(self) -> Iterator[str]:
        with self._file:
            empty = self._file.tell() == 0
            self._file.seek(0)
            while chunk := self._file.read(_CHUNK):
                yield chunk.decode()
        yield "[]" if empty else "\n  ]"


def json_chunks(report: Mapping[str, Any]) -> Iterator[str]:
    """A report's text. A `RowSpool` among its values is written as a list, one row a line."""
    for position, (key, content) in enumerate(report.items()):
        yield f"{',' if position else '{'}\n  {json.dumps(key)}: "
        if isinstance(content, RowSpool):
            yield from content.chunks()
        else:
            yield to_json(content, indent=2).replace("\n", "\n  ")
    yield "\n}\n"
