"""Telling a file's format from its first records."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain, islice
from typing import Any

from gatekeeper._capture.call_shapes import calls_in
from gatekeeper._capture.damage import EXCERPT, NOT_UTF8, REST_IS_LOST, Damaged, Record, Several, decode_line
from gatekeeper._capture.inputs import Input
from gatekeeper._capture.reader import Reader
from gatekeeper._model.errors import CaptureError, suggest
from gatekeeper._model.events import Unreadable
from gatekeeper._model.values import parse_container
from gatekeeper._registry import Installed, installed

MAPPED = "map"
"""The format of a file that is read through a field map."""
BROKEN_LINK = "it is a link to a file that does not exist"

# Spreadsheets export tables as .txt too.
_TABLE_NAMES = (".csv", ".tsv", ".txt")
# Such a file may quote records as examples.
_PROSE = (".md", ".mdx", ".markdown", ".rst")
_BATCH = 20
# Some logs open with a long run of housekeeping records.
MOST_RECORDS = 500
_MOST_KEYS_SHOWN = 8
# UTF-16 text shows here with a NUL beside each letter, after a mark that could not be decoded.
_OPENS_LIKE_JSON = re.compile(r'[\s\0\ufeff\ufffd\[]*\{[\s\0]*(?:"|$)')
_COMMENT = re.compile(r"^[ \t]*/[/*]", re.MULTILINE)

_LFS_POINTER = b"version https://git-lfs.github.com/spec/"
_ARCHIVE = (
    rb"(?P<xz>\xfd7zXZ\0)|(?P<zstd>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)|(?P<bzip2>BZh[1-9]1AY&SY)"
    rb"|(?P<zip>PK\x03\x04)|(?P<lz4>\x04\x22\x4d\x18)|(?P<sevenzip>7z\xbc\xaf\x27\x1c)|(?P<rar>Rar!\x1a\x07)"
    rb"|(?P<tar>(?s:.{257})ustar[\0 ])"
)
# In a binary export, the name of an attribute is followed by the tag of its value.
_PROTOBUF_ATTRIBUTE = rb"(?:service\.name|telemetry\.sdk\.\w+|gen_ai\.[\w.]+|openinference\.span\.kind)\x12"
_LOG_NAME = re.compile(r"\.(?:log|out|jsonl|ndjson|csv|tsv)(?:[.-][\w-]+){0,3}\Z", re.IGNORECASE)
_ZIPPED_DOCUMENTS = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp")


@cache
def installed_formats() -> dict[str, Installed[Reader]]:
    """By name."""
    return installed("gatekeeper_formats", Reader, lambda reader: reader.format)


def find_format(name: str) -> type[Reader]:
    formats = installed_formats()
    if name not in formats:
        raise CaptureError(f"unknown capture format '{name}'", hint=suggest(name, formats))
    return formats[name].provides


def is_bookkeeping(location: str) -> bool:
    patterns = filter(None, (each.provides.bookkeeping for each in installed_formats().values()))
    return any(re.search(rf"(?:{pattern})\Z", location.replace("\\", "/")) for pattern in patterns)


def is_prose(source: Input) -> bool:
    return not source.named and source.name.lower().endswith(_PROSE)


def recognise(records: Iterator[Record], sample: list[Record]) -> type[Reader] | None:
    """The format of a file. The records that it took to tell are added to `sample`."""
    readers = [each.provides for each in installed_formats().values()]
    while len(sample) < MOST_RECORDS:
        start = len(sample)
        sample.extend(islice(records, _BATCH))
        values = [value_of(record) for record in sample[start:]]
        if not values:
            break
        votes = {reader: sum(votes_for(reader, value) for value in values) for reader in readers}
        if any(votes.values()):
            return max(filter(votes.get, readers), key=lambda reader: (reader.priority, votes[reader]))
    return None


def items_of(values: list[Any], reader: type[Reader]) -> Iterator[Any]:
    """The records in a list. An array that the format has no use for as a whole stands for its items."""
    for value in values if type(values) is Several else (values,):
        if type(value) is list and any(isinstance(item, dict) for item in value) and not _recognises(reader, value):
            yield from value
        elif value != []:
            yield value


def damaged_capture(name: str, sample: list[Record], rest: Iterable[Record]) -> Unreadable | None:
    """Why a file in a folder that was not recognised may still hold calls. Text, code and settings files do not."""
    if not name.lower().endswith(_ZIPPED_DOCUMENTS) and (wrapped := wrapping(sample)):
        return Unreadable(name, 1, "; ".join(wrapped))
    is_log = _LOG_NAME.search(name) is not None
    for position, record in enumerate(chain(sample, rest)):
        value = value_of(record)
        if isinstance(value, Damaged) and (not value.text or _OPENS_LIKE_JSON.match(value.text[:EXCERPT])):
            if position < len(sample) and not _COMMENT.search(value.text):
                cause = NOT_UTF8 if "\0" in value.text else value.cause
                return Unreadable(name, record[0], f"{cause}; the file may be a capture, and none of it was read")
            continue
        if isinstance(value, Damaged):
            is_heading = position == 0 and name.lower().endswith(_TABLE_NAMES)
            value = _columns_of(value.text) if is_heading else _json_in(value.text) if is_log else None
        if any(calls_in(value)) or _quotes_call(value):
            return Unreadable(name, record[0], "it looks like a tool call, but the file is in no known format")
        if position == 0 and not (is_log or isinstance(value, (dict, list))):
            break
    return None


def _columns_of(heading: str) -> dict[str, str]:
    return {column.strip(' "\r\n\ufeff'): "a value" for column in re.split("[,;\t|]", heading)}


def _json_in(line: str) -> Any:
    """After a log line's prefix."""
    return parse_container(line[line.find("{") : line.rfind("}") + 1])


def _quotes_call(value: Any) -> bool:
    """As a container's log does, which keeps each line that a program printed as text."""
    if isinstance(value, (dict, list)):
        return any(map(_quotes_call, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and any(calls_in(parse_container(value)))


def unrecognised(name: str, sample: list[Record]) -> CaptureError:
    """An error that says what was seen."""
    if wrapped := wrapping(sample):
        return CaptureError(wrapped[0], name, hint=wrapped[1])
    values = [(record[0], value_of(record)) for record in sample[:_BATCH]]
    line, first = next(((line, value) for line, value in values if isinstance(value, dict)), values[0])
    first = first[0] if type(first) is Several else first
    if isinstance(first, Damaged) and first.cause.startswith(REST_IS_LOST):
        return CaptureError(first.cause, name, line)
    if isinstance(first, Damaged) and (first.cause.startswith(NOT_UTF8) or "\0" in first.text):
        return CaptureError(f"not a capture: it is {NOT_UTF8}", name, line, "if it is UTF-16, save it as UTF-8")
    if isinstance(first, Damaged) and _OPENS_LIKE_JSON.match(first.text[:EXCERPT]):
        return CaptureError(f"cannot be read as a capture: its first record is {first.cause}", name, line)
    if isinstance(first, Damaged):
        seen = f"its first record is {first.cause}"
    elif isinstance(first, dict):
        keys = ", ".join(key[:30] for key in islice(first, _MOST_KEYS_SHOWN)) or "(none)"
        seen = f"its first record is an object with the keys {keys}"
    else:
        seen = f"its first record is {'a list' if isinstance(first, list) else 'a bare value'}"
    hint = f"the formats are {', '.join(installed_formats())}; name one with --input-format, or give --map"
    return CaptureError(f"not a capture in any known format: {seen}", name, line, hint)


def wrapping(sample: list[Record]) -> tuple[str, str] | None:
    """For a file that may hold or stand for a capture, what it is and what to do."""
    opening = sample[0][1] if sample and type(sample[0][1]) is bytes else b""
    if opening.startswith(_LFS_POINTER):
        return "it is a Git LFS pointer, not the file itself", "run git lfs pull, or give actions/checkout lfs: true"
    if archive := re.match(_ARCHIVE, opening):
        return f"it is packed with {archive.lastgroup}".replace("seven", "7-"), "unpack it, or pack each file with gzip"
    if opening.startswith(b"PAR1"):
        return "it is a Parquet table", "read it with --map"
    raw = (each.text.encode(errors="replace") if isinstance(each, Damaged) else each for _, each in sample[:_BATCH])
    if any(type(each) is bytes and re.search(_PROTOBUF_ATTRIBUTE, each[:EXCERPT]) for each in raw):
        return (
            "it is binary OTLP",
            "export it as OTLP JSON, such as with the Collector's file exporter and format: json",
        )
    return None


def value_of(record: Record) -> Any:
    return decode_line(record[1]) if type(record[1]) is bytes else record[1]


def votes_for(reader: type[Reader], value: Any) -> int:
    values = islice(items_of(value, reader), MOST_RECORDS) if isinstance(value, list) else (value,)
    return sum(_recognises(reader, each) for each in values if not isinstance(each, Damaged))


def _recognises(reader: type[Reader], value: Any) -> bool:
    # A record of some other format may have any shape at all.
    with suppress(Exception):
        return bool(reader.recognises(value))
    return False
