"""Writing a file that the user named: whole or not at all, and never over an input."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, TextIO

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import describe_os_error


def refuse_unwritable(name: str) -> None:
    """Call it before long work, so that the work is not lost."""
    with _as_user_error(name):
        target = Path(name)
        if target.is_dir() or name.endswith("/"):
            raise GatekeeperError("cannot write: it is a folder", name or "''", hint="name a file")
        if target.exists() and not os.access(target, os.W_OK):
            raise GatekeeperError("cannot write: the file is read-only", name)
        if not is_stream(target):
            TemporaryFile(dir=Path(os.path.realpath(name)).parent).close()


def refuse_overwriting(name: str, inputs: Iterable[str]) -> None:
    """Links count as the file that they lead to, and `-` as whatever standard input reads."""
    if not Path(name).is_file():
        return
    target = Path(name).stat()
    for each in inputs:
        with suppress(OSError, ValueError):
            if os.path.samestat(target, os.fstat(0) if each == "-" else Path(each).stat()):
                raise GatekeeperError("cannot write: it is an input of this command", name, hint="choose another name")


@contextmanager
def replacing(name: str) -> Iterator[TextIO]:
    """What is written takes the file's place in one step, and only if the block ends well."""
    with _as_user_error(name):
        if is_stream(Path(name)):
            with _open(Path(name), "a") as file:
                yield file
            return
        target = Path(os.path.realpath(name))
        draft = target.with_name(f".gatekeeper-{os.urandom(6).hex()}.tmp")
        try:
            with _open(draft, "x") as file:
                if target.exists():
                    draft.chmod(target.stat().st_mode & 0o777)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def is_stream(target: Path) -> bool:
    """Such as a pipe or /dev/stdout, which must not be replaced even if it now leads to a file."""
    return target.exists() and (not target.is_file() or str(target.parent) in ("/dev", "/dev/fd", "/proc/self/fd"))


def _open(path: Path, mode: Literal["a", "x"]) -> TextIO:
    return path.open(mode, encoding="utf-8", errors="backslashreplace")


@contextmanager
def _as_user_error(name: str) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as failure:
        raise GatekeeperError(f"cannot write: {describe_os_error(failure)}", name) from None
