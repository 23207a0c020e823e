"""From the names that a user gives to the files behind them."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from io import BufferedIOBase, BufferedReader, FileIO, RawIOBase
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import Any, cast

from gatekeeper._model.errors import CaptureError
from gatekeeper._model.files import describe_os_error
from gatekeeper._store.address import is_store_url, parse_address

STDIN = "-"
_URL = re.compile(r"[a-z][a-z0-9+]+://")
_BUFFER = 2**16
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass
class Input:
    """One file of a capture."""

    name: str
    """As it was given."""
    location: str
    """An absolute path or a URL, which means the same to a worker elsewhere."""
    size: int | None
    """In bytes, and no more than these are read; None for a pipe or a store."""
    named: bool = True
    """False if it was only found in a folder, where it need not be a capture."""
    format: str | None = None
    """Set once it has been read, unless it was empty or skipped."""
    skipped: bool = False
    broken_link: bool = False

    @property
    def is_store(self) -> bool:
        return is_store_url(self.location)

    @property
    def is_pipe(self) -> bool:
        """It can be read only once."""
        return self.size is None and not self.is_store

    def __repr__(self) -> str:
        """Its location may have a password."""
        return f"Input({self.name!r})"


def find_inputs(paths: Iterable[str]) -> list[Input]:
    """The files in order, each once however often it is named. Raises `CaptureError` if one is missing."""
    found: dict[object, Input] = {}
    for path in paths:
        if path == STDIN:
            found.setdefault(STDIN, Input("stdin", STDIN, None))
            continue
        if is_store_url(path):
            found.setdefault(path, Input(parse_address(path).shown, path, None))
            continue
        if _URL.match(path):
            from gatekeeper._capture.remote import list_files

            for url, size, named in list_files(path):
                found.setdefault(url, Input(url, url, size, named)).named |= named
            continue
        try:
            for file, named in _files(path, set()):
                if not named and not Path(file).exists():
                    found[file] = Input(file, str(Path(file).absolute()), 0, named, broken_link=True)
                    continue
                status = Path(file).stat()
                source = Input(
                    file, str(Path(file).absolute()), status.st_size if S_ISREG(status.st_mode) else None, named
                )
                found.setdefault((status.st_dev, status.st_ino or file), source).named |= named
        except (OSError, ValueError) as failure:
            raise CaptureError(describe_os_error(failure), getattr(failure, "filename", None) or path) from None
    return list(found.values())


def _files(path: str, visited: set[str]) -> Iterator[tuple[str, bool]]:
    if not S_ISDIR(os.stat(path).st_mode):  # noqa: PTH116 - Path("") would be the current folder
        yield path, True
        return
    visited.add(os.path.realpath(path))
    for entry in sorted(os.scandir(path), key=lambda entry: entry.name):
        if entry.is_symlink() and not Path(entry).exists():
            yield entry.path, False
        elif entry.is_dir():
            if entry.name != ".git" and os.path.realpath(entry.path) not in visited:
                yield from _files(entry.path, visited)
        elif entry.is_file():
            yield entry.path, False


def measure(source: Input) -> int | None:
    """A local file's size by now. Any other keeps the size that it was listed with."""
    if source.size is not None and not _URL.match(source.location):
        with suppress(OSError):
            return Path(source.location).stat().st_size
    return source.size


class _FileStart(RawIOBase):
    """A file as it was at a known size, so that all who read it stop at the same byte."""

    def __init__(self, file: FileIO, size: int) -> None:
        self._file, self._size = file, size

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return self._file.seek(offset, whence)

    def readinto(self, buffer: Any) -> int:
        left = max(self._size - self._file.tell(), 0)
        count = self._file.readinto(memoryview(buffer)[:left])
        if left and not count:
            raise OSError("it was shortened while it was read")
        return count


@contextmanager
def open_input(source: Input) -> Iterator[tuple[BufferedIOBase, BufferedReader]]:
    """Its content, unpacked if it is gzip, and the file itself, whose position shows the progress made."""
    with ExitStack() as stack:
        try:
            if source.location == STDIN:
                raw = cast("BufferedReader", sys.stdin.buffer)
                raw = raw if hasattr(raw, "peek") else BufferedReader(raw)
            elif source.is_store:
                from gatekeeper._store.recording import RecordingStream

                raw = stack.enter_context(BufferedReader(RecordingStream(source.location), _BUFFER))
            elif _URL.match(source.location):
                from gatekeeper._capture.remote import open_file

                raw = stack.enter_context(open_file(source.location))
            else:
                file = stack.enter_context(FileIO(source.location))
                raw = BufferedReader(file if source.size is None else _FileStart(file, source.size), _BUFFER)
            packed = raw.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
        except OSError as failure:
            raise CaptureError(describe_os_error(failure), source.name) from None
        if packed:
            from gzip import GzipFile

            yield stack.enter_context(GzipFile(fileobj=raw)), raw
        else:
            yield raw, raw
