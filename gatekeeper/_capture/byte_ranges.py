"""Reading one stretch of a file of lines, so that several workers can share the file."""

from collections.abc import Iterator
from functools import cached_property, partial
from io import BufferedIOBase, BufferedReader, RawIOBase
from typing import Any, NamedTuple

from gatekeeper._capture.damage import MAX_RECORD_BYTES

_CHUNK = 2**20
_BUFFER = 2**17


class ByteRange(NamedTuple):
    """The lines that begin from byte `start` up to, but not at, `end`."""

    start: int
    end: int


class _Stretch(RawIOBase):
    def __init__(self, file: BufferedIOBase, start: int, end: int) -> None:
        self._file = file
        self._left = end - start
        file.seek(start)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count


class RangeLines:
    """A span's lines. One that is too long comes in pieces, as it does from `readline` with a limit."""

    def __init__(self, file: BufferedIOBase, span: ByteRange) -> None:
        self._file = file
        self._start, self._end = self._line_start(span.start), self._line_start(span.end)

    def __iter__(self) -> Iterator[bytes]:
        stretch = BufferedReader(_Stretch(self._file, self._start, self._end), _BUFFER)
        return iter(partial(stretch.readline, MAX_RECORD_BYTES + 1), b"")

    @cached_property
    def lines_before(self) -> int:
        """Counted only if a line's number is needed, since it means reading all that comes before."""
        position, lines = self._file.tell(), 0
        self._file.seek(0)
        for start in range(0, self._start, _CHUNK):
            lines += self._file.read(min(_CHUNK, self._start - start)).count(b"\n")
        self._file.seek(position)
        return lines

    def _line_start(self, position: int) -> int:
        if position == 0:
            return 0
        self._file.seek(position - 1)
        while (piece := self._file.readline(_CHUNK)) and not piece.endswith(b"\n"):
            pass
        return self._file.tell()
