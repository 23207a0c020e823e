"""Splitting a byte stream into JSON records: lines, an array, documents or server-sent events."""

import codecs
import zlib
from collections.abc import Iterator
from functools import partial
from io import BufferedIOBase
from itertools import chain, pairwise

from gatekeeper._capture.damage import EXCERPT, MAX_RECORD_BYTES, TOO_LARGE, Damaged, Record, broken_stream, decode_line
from gatekeeper._capture.documents import CHUNK, Documents

_LINES_TO_TELL_LAYOUT = 8
_LONGEST_MARKED_BLANK = len(codecs.BOM_UTF8 + b"\r\n")
STREAM_ERRORS = (OSError, EOFError, zlib.error)
_OTHER_EVENT_FIELDS = (b"event:", b"id:", b"retry:", b":")


def split_records(stream: BufferedIOBase) -> Iterator[Record]:
    """Lines are left undecoded, for readers that can do that faster themselves.

    A stream that breaks, as a cut gzip file does, gives what it has and then one `Damaged`.
    """
    head, filled, failure = _head(stream)
    lines: Iterator[bytes] = iter(partial(stream.readline, MAX_RECORD_BYTES + 1), b"")
    chunks: Iterator[bytes] = iter(partial(stream.read1, CHUNK), b"")
    if failure is not None:
        lines = chunks = _failing(failure)
    if _is_event_stream(filled):
        return _event_data(line_records(chain(head, lines)))
    if _is_json_lines(filled):
        return line_records(chain(head, lines))
    return _documents(chain(head, chunks))


def holds_lines(stream: BufferedIOBase) -> bool:
    """Whether `split_records` would take each line for a record."""
    _, filled, _ = _head(stream)
    return not _is_event_stream(filled) and _is_json_lines(filled)


def _head(stream: BufferedIOBase) -> tuple[list[bytes], list[bytes], Exception | None]:
    """The first lines, those of them that are not blank, and what broke the stream if anything did."""
    head: list[bytes] = []
    filled: list[bytes] = []
    try:
        for line in iter(partial(stream.readline, MAX_RECORD_BYTES + 1), b""):
            head.append(line)
            if text := line.removeprefix(codecs.BOM_UTF8).rstrip():
                filled.append(text)
            if len(filled) == _LINES_TO_TELL_LAYOUT or len(line) > MAX_RECORD_BYTES:
                break
    except STREAM_ERRORS as failure:
        return head, filled, failure
    return head, filled, None


def _failing(failure: Exception) -> Iterator[bytes]:
    yield from ()
    raise failure


def _is_event_stream(lines: list[bytes]) -> bool:
    if lines and all(line.startswith(_OTHER_EVENT_FIELDS) for line in lines):
        return len(lines) == _LINES_TO_TELL_LAYOUT
    return any(line.startswith((b"data: {", b"data:{")) for line in lines)


def _is_json_lines(lines: list[bytes]) -> bool:
    if any(line in (b"{", b"[") and after[:1].isspace() for line, after in pairwise(lines)):
        return False
    if not lines or lines[0].lstrip()[:1] not in (b"{", b"["):
        return True
    if len(lines) == 1:
        return lines[0].lstrip().startswith(b"{")
    if isinstance(first := decode_line(lines[0]), dict) or type(first) is list:
        return True
    # The first line is damaged, or opens a document. A document would not go on with whole objects at the margin.
    whole = sum(line.startswith(b'{"') and isinstance(decode_line(line), dict) for line in lines[1:])
    return 2 * whole > len(lines) - 1


def line_records(lines: Iterator[bytes]) -> Iterator[Record]:
    """Numbered from 1, without the blank ones."""
    number = 0
    try:
        for number, line in enumerate(lines, 1):
            if _LONGEST_MARKED_BLANK < len(line) <= MAX_RECORD_BYTES:
                if not line.isspace():
                    yield number, line
            elif len(line) > MAX_RECORD_BYTES and not line.endswith(b"\n"):
                yield number, Damaged(TOO_LARGE, line[:EXCERPT].decode(errors="replace"))
                next((rest for rest in lines if rest.endswith(b"\n")), None)
            elif line.removeprefix(codecs.BOM_UTF8).strip():
                yield number, line
    except STREAM_ERRORS as failure:
        yield number + 1, broken_stream(failure)


def _documents(chunks: Iterator[bytes]) -> Iterator[Record]:
    breaks: list[Damaged] = []

    def until_broken() -> Iterator[bytes]:
        try:
            yield from chunks
        except STREAM_ERRORS as failure:
            breaks.append(broken_stream(failure))

    last: Record = (1, None)
    for record in Documents(until_broken()).records():
        last = record
        if not (breaks and isinstance(record[1], Damaged) and record[1].cause.endswith("cut off")):
            yield record
    if breaks:
        yield last[0], breaks[0]


def _event_data(lines: Iterator[Record]) -> Iterator[Record]:
    """The data of server-sent events. An event's data may span lines, and saved streams often lack the blank ones."""
    data, start, last = bytearray(), 0, 0
    for number, raw in lines:
        line = raw.removeprefix(codecs.BOM_UTF8).rstrip() if type(raw) is bytes else b""
        piece = line.removeprefix(b"data:").removeprefix(b" ") if line.startswith(b"data:") else None
        if data and piece is not None and number == last + 1 and not piece.startswith((b'{"', b"[DONE]")):
            last = number
            if len(data) <= MAX_RECORD_BYTES:
                data += b"\n" + piece
            continue
        if data:
            yield start, _event(data)
        data, start, last = bytearray(piece if piece and piece != b"[DONE]" else b""), number, number
        if piece is None and not line.startswith(_OTHER_EVENT_FIELDS):
            yield number, raw
    if data:
        yield start, _event(data)


def _event(data: bytearray) -> bytes | Damaged:
    return Damaged(TOO_LARGE) if len(data) > MAX_RECORD_BYTES else bytes(data)
