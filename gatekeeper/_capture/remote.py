"""Captures named by a URL, such as s3://bucket/logs, through fsspec."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader, RawIOBase
from typing import Any

from gatekeeper._model.errors import CaptureError

_BLOCK = 2**22


def list_files(url: str) -> list[tuple[str, int, bool]]:
    """Each file's URL and size, and whether it is the one that was named. The order is that of a local folder."""
    with _reported(url):
        store, path = _locate(url)
        if not store.isdir(path):
            return [(url, store.size(path), True)]
        found = {name.removeprefix(path).lstrip("/"): info for name, info in store.find(path, detail=True).items()}
        names = sorted((name for name in found if ".git" not in name.split("/")), key=lambda name: name.split("/"))
        return [(f"{url.rstrip('/')}/{name}", found[name]["size"], False) for name in names if name]


def open_file(url: str) -> BufferedReader:
    with _reported(url):
        store, path = _locate(url)
        return BufferedReader(_Raw(store.open(path, "rb")), _BLOCK)


def _locate(url: str) -> tuple[Any, str]:
    try:
        from fsspec.core import url_to_fs
    except ImportError:
        raise _lacking("fsspec", url) from None
    try:
        store, path = url_to_fs(url)
    except ImportError as failure:
        # fsspec raises its own error from the one that names the module.
        missing = getattr(failure.__cause__, "name", None) or failure.name
        if missing is None:
            raise
        raise _lacking(missing.partition(".")[0], url) from None
    # A store remembers its listings for the life of the process, which would hide what was written since.
    store.invalidate_cache()
    return store, path


def _lacking(module: str, url: str) -> CaptureError:
    if url.startswith(("s3://", "s3a://")):
        module, hint = "s3fs", "in the project's folder, run: pip install '.[s3]'"
    elif module == "fsspec":
        hint = "in the project's folder, run: pip install '.[dask]'"
    else:
        hint = f"install the package that provides the module {module}"
    return CaptureError(f"reading this URL needs {module}", url, hint=hint)


@contextmanager
def _reported(url: str) -> Iterator[None]:
    try:
        yield
    except CaptureError:
        raise
    except FileNotFoundError:
        raise CaptureError("no such file or directory", url) from None
    except Exception as failure:  # Each store has errors of its own.
        raise CaptureError(f"{type(failure).__name__}: {failure}", url) from None


class _Raw(RawIOBase):
    """fsspec's files lack `peek` and a limit on `readline`, which a BufferedReader around this adds."""

    def __init__(self, file: Any) -> None:
        self._file = file

    def readinto(self, buffer: Any) -> int:
        content = self._file.read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def seek(self, offset: int, whence: int = 0) -> int:
        self._file.seek(offset, whence)
        return int(self._file.tell())

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def close(self) -> None:
        self._file.close()
        super().close()
