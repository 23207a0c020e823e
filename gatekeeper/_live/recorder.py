"""Appending events to a native capture that several processes may share."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH100, PTH103, PTH111, PTH120

import json
import os
import stat
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeAlias

from gatekeeper._model.errors import CaptureError, GatekeeperError, RecordError
from gatekeeper._model.events import Event
from gatekeeper._model.native import HEADER, native_events, native_record

if TYPE_CHECKING:
    from gatekeeper._store.address import StoreAddress
    from gatekeeper._store.session_store import SessionStore

Redact: TypeAlias = Callable[[Any], Event]

_MOST_RECORD_BYTES = 64 * 2**20
_LOCK_SECONDS = 10
_RECORD_START = b'{"type": "'
_STEP_BYTES = 2**16


class RecordingError(GatekeeperError):
    """An event could not be recorded."""


class Recorder:
    """Writes whole lines, to a file that only its owner can read. `redact` hides values in each event first."""

    def __init__(self, path: str | os.PathLike[str], redact: Redact | None = None) -> None:
        self.path = os.path.abspath(os.path.expanduser(path))
        self.redact = redact

    def prepare(self) -> None:
        """Make sure that the file can be written. Raises `RecordingError`."""
        self._append(b"")

    def write(self, *events: Event) -> None:
        """Add all of the events or none. Raises `RecordingError`."""
        self._append(b"".join(_lines(events, self.redact, self.path)))

    def _append(self, lines: bytes) -> None:
        # Opened anew each time, so that the file can be rotated, and the lock holds between threads and after a fork.
        try:
            file = self._open()
            try:
                mode = self._own_mode(file)
                _lock(file)
                self._require_capture(file)
                if mode & 0o077:
                    os.fchmod(file, 0o600)
                size = _mend(file)
                _write(file, _line(HEADER) + lines if lines and not size else lines, size)
            finally:
                os.close(file)
        except OSError as failure:
            raise RecordingError((failure.strerror or "it cannot be written").lower(), self.path) from None

    def _open(self) -> int:
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT
        try:
            return os.open(self.path, flags, 0o600)
        except FileNotFoundError:
            os.makedirs(os.path.dirname(self.path), 0o700, exist_ok=True)
            return os.open(self.path, flags, 0o600)

    def _own_mode(self, file: int) -> int:
        status = os.fstat(file)
        if not stat.S_ISREG(status.st_mode):
            raise RecordingError("it is not a regular file", self.path)
        if status.st_uid != os.geteuid():
            raise RecordingError("it belongs to another user", self.path)
        return status.st_mode

    def _require_capture(self, file: int) -> None:
        header = _line(HEADER)
        # That includes an empty file, and a header that a killed writer left unfinished.
        if header.startswith(os.pread(file, len(header), 0)):
            return
        with os.fdopen(file, "rb", closefd=False) as lines:
            first = next(filter(bytes.strip, iter(lambda: lines.readline(_MOST_RECORD_BYTES), b"")), header)
        try:
            native_events(json.loads(first), "")
        except (ValueError, RecursionError, RecordError):
            hint = "name a new file, or an earlier recording"
            raise RecordingError("it holds something other than a native capture", self.path, hint=hint) from None
        except CaptureError as failure:
            raise RecordingError(failure.problem, self.path, hint=failure.hint) from None


def checked_record(
    record: str | os.PathLike[str] | bool | None, store: "StoreAddress | None"
) -> str | os.PathLike[str] | bool:
    """A file, True for the store, or False."""
    if isinstance(record, str) and "://" in record:
        hint = "give the URL as the store, and set record=True or --record-in-store"
        raise GatekeeperError("a recording's name is a file's, and not a URL", hint=hint)
    if record is True and store is None:
        raise GatekeeperError("there is no store to keep the recording in", hint="name a store, or a file to record to")
    return False if record is None else record


class StoreRecorder:
    """Writes to a store, in the transaction of the step that is being recorded."""

    def __init__(self, store: "SessionStore", redact: Redact | None) -> None:
        self._store, self.redact = store, redact

    def write(self, *events: Event) -> None:
        self._store.record([line.decode().rstrip() for line in _lines(events, self.redact, "the store")])


def _lines(events: Iterable[Event], redact: Redact | None, place: str) -> list[bytes]:
    try:
        lines = [_line(native_record(redact(event) if redact else event)) for event in events]
    except Exception as failure:
        raise RecordingError(f"the event cannot be encoded ({type(failure).__name__})", place) from None
    if max(map(len, lines)) > _MOST_RECORD_BYTES:
        raise RecordingError("the record is larger than the limit of 64 MiB", place)
    return lines


def _line(record: object) -> bytes:
    return json.dumps(record).encode() + b"\n"


def _lock(file: int) -> None:
    import fcntl

    deadline = time.monotonic() + _LOCK_SECONDS
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.002)
    raise OSError(0, "another process keeps it locked")


def _write(file: int, content: bytes, size_before: int) -> None:
    rest = memoryview(content)
    try:
        while rest:
            rest = rest[os.write(file, rest) :]
    except BaseException:
        os.ftruncate(file, size_before)
        raise


def _mend(file: int) -> int:
    """Remove the part of a record that a killed writer left, or end any other last line. Returns the size."""
    start = size = os.fstat(file).st_size
    if not size or os.pread(file, 1, size - 1) == b"\n":
        return size
    while start and size - start <= _MOST_RECORD_BYTES:
        step = min(start, _STEP_BYTES)
        start -= step
        if (line_end := os.pread(file, step, start).rfind(b"\n")) >= 0:
            start += line_end + 1
            break
    if _is_torn(os.pread(file, size - start, start)):
        os.ftruncate(file, start)
        return start
    return size + os.write(file, b"\n")


def _is_torn(tail: bytes) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(tail)
        return False
    return _RECORD_START.startswith(tail[: len(_RECORD_START)])
