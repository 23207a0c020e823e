"""Reading and writing lines on threads of their own, so that a full pipe in one direction never stalls the other."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from threading import Condition, Thread
from typing import IO

from gatekeeper._hosts.mcp.wire import EDGE_BYTES, MOST_LINE_BYTES, WireLine

_STEP_BYTES = 2**16
_MOST_WAITING_BYTES = 2 * MOST_LINE_BYTES


def in_background(work: Callable[[], object]) -> None:
    Thread(target=work, name="gatekeeper-mcp", daemon=True).start()


def lines_of(stream: IO[bytes]) -> Iterator[WireLine]:
    """Each line with its line end, until the stream ends or breaks."""
    with suppress(OSError):
        while data := stream.readline(MOST_LINE_BYTES + 1):
            if data.endswith(b"\n") or len(data) <= MOST_LINE_BYTES:
                yield WireLine(data if data.endswith(b"\n") else data + b"\n")
                continue
            head, data = data[:EDGE_BYTES], data[-EDGE_BYTES:]
            while not data.endswith(b"\n") and (more := stream.readline(_STEP_BYTES)):
                data = (data + more)[-EDGE_BYTES:]
            yield WireLine(head + data, whole=False)


class Writer:
    """Writes to a descriptor in order. `ended` is called when the reader has gone, or all is written after `close`."""

    def __init__(self, descriptor: int, ended: Callable[[], object]) -> None:
        self._descriptor = descriptor
        self._ended = ended
        self._lines: deque[bytes] = deque()
        self._waiting_bytes = 0
        self._closed = False
        self._changed = Condition()
        in_background(self._run)

    def send(self, line: bytes) -> None:
        """Never waits."""
        with self._changed:
            if not self._closed:
                self._lines.append(line)
                self._waiting_bytes += len(line)
                self._changed.notify_all()

    @property
    def has_room(self) -> bool:
        return self._waiting_bytes < _MOST_WAITING_BYTES

    def wait_for_room(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.has_room)

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def flush(self, patience: float) -> None:
        """Wait until all is written, or until the reader has taken nothing for `patience` seconds."""
        with self._changed:
            while self._waiting_bytes and self._changed.wait(patience):
                pass

    def _run(self) -> None:
        with suppress(OSError):
            while (line := self._next()) is not None:
                rest = memoryview(line)
                while rest:
                    written = os.write(self._descriptor, rest[:_STEP_BYTES])
                    rest = rest[written:]
                    with self._changed:
                        self._waiting_bytes -= written
                        self._changed.notify_all()
        with self._changed:
            self._closed, self._waiting_bytes = True, 0
            self._lines.clear()
            self._changed.notify_all()
        self._ended()

    def _next(self) -> bytes | None:
        with self._changed:
            self._changed.wait_for(lambda: self._lines or self._closed)
            return self._lines.popleft() if self._lines else None
