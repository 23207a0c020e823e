"""From the names that a user gives to the files behind them."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import BufferedIOBase, BufferedReader
from pathlib import Path
from stat import S_ISDIR, S_ISREG
from typing import cast

from gatekeeper._model.errors import CaptureError
from gatekeeper._model.files import describe_os_error

STDIN = "-"
_URL = re.compile(r"[a-z][a-z0-9+]+://")
_GZIP_MAGIC = b"\x1f\x8b"


@dataclass
class Input:
    """One file of a capture."""

    name: str
    """As it was given."""
    location: str
    """An absolute path or a URL, which means the same to a worker elsewhere."""
    size: int | None
    """In bytes; None for a pipe."""
    named: bool = True
    """False if it was only found in a folder, where it need not be a capture."""
    format: str | None = None
    """Set once it has been read, unless it was empty or skipped."""
    skipped: bool = False


def find_inputs(paths: Iterable[str]) -> list[Input]:
    """The files in order, each once however often it is named. Raises `CaptureError` if one is missing."""
    found: dict[object, Input] = {}
    for path in paths:
        if path == STDIN:
            found.setdefault(STDIN, Input("stdin", STDIN, None))
            continue
        if _URL.match(path):
            from gatekeeper._capture.remote import list_files

            for url, size, named in list_files(path):
                found.setdefault(url, Input(url, url, size, named)).named |= named
            continue
        try:
            for file, named in _files(path, set()):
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
        if entry.is_dir():
            if entry.name != ".git" and os.path.realpath(entry.path) not in visited:
                yield from _files(entry.path, visited)
        elif entry.is_file():
            yield entry.path, False


@contextmanager
def open_input(source: Input) -> Iterator[tuple[BufferedIOBase, BufferedReader]]:
    """Its content, unpacked if it is gzip, and the file itself, whose position shows the progress made."""
    with ExitStack() as stack:
        try:
            if source.location == STDIN:
                raw = cast("BufferedReader", sys.stdin.buffer)
                raw = raw if hasattr(raw, "peek") else BufferedReader(raw)
            elif _URL.match(source.location):
                from gatekeeper._capture.remote import open_file

                raw = stack.enter_context(open_file(source.location))
            else:
                raw = cast("BufferedReader", stack.enter_context(Path(source.location).open("rb", buffering=2**16)))
            packed = raw.peek(len(_GZIP_MAGIC)).startswith(_GZIP_MAGIC)
        except OSError as failure:
            raise CaptureError(describe_os_error(failure), source.name) from None
        if packed:
            from gzip import GzipFile

            yield stack.enter_context(GzipFile(fileobj=raw)), raw
        else:
            yield raw, raw
