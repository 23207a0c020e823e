"""Telling a file's format from its first records."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from typing import Any

from gatekeeper._capture.reader import Reader
from gatekeeper._capture.records import NOT_UTF8, Damaged, Record, decode_line
from gatekeeper._model.errors import CaptureError, suggest
from gatekeeper._registry import Installed, installed

_BATCH = 20
# Some logs open with a long run of housekeeping records.
_MOST_RECORDS = 500
_MOST_KEYS_SHOWN = 8


@cache
def installed_formats() -> dict[str, Installed[Reader]]:
    """By name."""
    return installed("gatekeeper_formats", Reader, lambda reader: reader.format)


def find_format(name: str) -> type[Reader]:
    formats = installed_formats()
    if name not in formats:
        raise CaptureError(f"unknown capture format '{name}'", hint=suggest(name, formats))
    return formats[name].provides


def recognise(records: Iterator[Record], sample: list[Record]) -> type[Reader] | None:
    """The format of a file. The records that it took to tell are added to `sample`."""
    readers = [each.provides for each in installed_formats().values()]
    while len(sample) < _MOST_RECORDS:
        start = len(sample)
        sample.extend(islice(records, _BATCH))
        values = [_value(record) for record in sample[start:]]
        if not values:
            break
        whole = [value for value in values if not isinstance(value, Damaged)]
        votes = {reader: sum(_recognises(reader, value) for value in whole) for reader in readers}
        if any(votes.values()):
            return max(filter(votes.get, readers), key=lambda reader: (reader.priority, votes[reader]))
    return None


def unrecognised(name: str, sample: list[Record]) -> CaptureError:
    """An error that says what was seen."""
    values = [(record[0], _value(record)) for record in sample[:_BATCH]]
    line, first = next(((line, value) for line, value in values if not isinstance(value, Damaged)), values[0])
    if isinstance(first, Damaged) and (first.cause.startswith(NOT_UTF8) or "\0" in first.text):
        return CaptureError(f"not a capture: it is {NOT_UTF8}", name, line, "if it is UTF-16, save it as UTF-8")
    if isinstance(first, Damaged):
        seen = f"its first record is {first.cause}"
    elif isinstance(first, dict):
        keys = ", ".join(key[:30] for key in islice(first, _MOST_KEYS_SHOWN)) or "(none)"
        seen = f"its first record is an object with the keys {keys}"
    else:
        seen = f"its first record is {'a list' if isinstance(first, list) else 'a bare value'}"
    hint = f"the formats are {', '.join(installed_formats())}; name one with --input-format"
    return CaptureError(f"not a capture in any known format: {seen}", name, line, hint)


def _value(record: Record) -> Any:
    return decode_line(record[1]) if type(record[1]) is bytes else record[1]


def _recognises(reader: type[Reader], value: Any) -> bool:
    # A record of some other format may have any shape at all.
    with suppress(Exception):
        return bool(reader.recognises(value))
    return False
