"""Results go to standard output; warnings and errors go to standard error."""

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TextIO

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._report.escaping import escape
from gatekeeper._report.json_text import json_chunks
from gatekeeper._store.address import without_password

if TYPE_CHECKING:
    from rich.console import RenderableType

_WIDTH_OF_FILES = 120


def show(blocks: Iterable["RenderableType"]) -> None:
    show_in(sys.stdout, blocks)


def show_in(file: TextIO, blocks: Iterable["RenderableType"]) -> None:
    from rich.console import Console

    class PipedConsole(Console):
        def on_broken_pipe(self) -> None:
            """The library would exit with 1, which means that a check failed."""
            raise BrokenPipeError

    for_a_file: dict[str, Any] = (
        {} if file is sys.stdout else {"file": file, "width": _WIDTH_OF_FILES, "color_system": None}
    )
    console = PipedConsole(highlight=False, markup=False, emoji=False, **for_a_file)
    for block in blocks:
        console.print(block, crop=False)


def show_json(report: Mapping[str, Any]) -> None:
    sys.stdout.writelines(json_chunks(report))
    sys.stdout.flush()


def warn(message: str) -> None:
    sys.stderr.write(f"warning: {escape(message)}\n")


def is_debugging() -> bool:
    return os.environ.get("GATEKEEPER_DEBUG", "") not in ("", "0")


def warn_of_crash(failure: BaseException) -> None:
    """A traceback may quote the call, so it goes only to standard error, and only on request."""
    if not is_debugging():
        warn("a gate crashed; GATEKEEPER_DEBUG=1 shows where")
        return
    from traceback import format_exception

    sys.stderr.writelines(f"{escape(each)}\n" for each in "".join(format_exception(failure)).rstrip().split("\n"))


def complain(failure: GatekeeperError) -> None:
    message = str(GatekeeperError(failure.problem, failure.file, failure.line))
    sys.stderr.write(
        f"error: {escape(without_password(message))}\n" + (f"hint: {escape(failure.hint)}\n" if failure.hint else "")
    )
