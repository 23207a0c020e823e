"""What every command that reads captures does around the reading."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Event, Thread
from typing import NoReturn

import typer

from gatekeeper._capture.capture import Capture, read_capture
from gatekeeper._capture.inputs import measure
from gatekeeper._cli.exits import NOTHING_TO_EVALUATE
from gatekeeper._cli.output import complain, warn
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Unreadable
from gatekeeper._report.escaping import shell_words
from gatekeeper._store.address import without_password

_MOST_WARNINGS = 10
_QUIET_SECONDS = 1.0
_REFRESH_SECONDS = 0.2


@contextmanager
def reading_of(names: Sequence[str], input_format: str | None, map_file: str | None) -> Iterator[Capture]:
    capture = read_capture(*names, format=input_format, map=map_file)
    with progress(capture):
        yield capture


@contextmanager
def progress(capture: Capture) -> Iterator[None]:
    """Shows a bar on a terminal once a run has taken a second. It polls, so that reading pays nothing for it."""
    done = Event()
    watcher = Thread(target=_watch, args=(capture, done), daemon=True)
    if sys.stderr.isatty():
        watcher.start()
    try:
        yield
    finally:
        done.set()
        if watcher.is_alive():
            watcher.join()


def _watch(capture: Capture, done: Event) -> None:
    if done.wait(_QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.progress import Progress

    sizes = [source.size for source in capture.inputs]
    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None if None in sizes else sum(filter(None, sizes)))
        while not done.wait(_REFRESH_SECONDS):
            bar.update(task, completed=capture.bytes_read, refresh=True)


def warn_of_losses(capture: Capture, unreadable: Sequence[Unreadable], total: int) -> None:
    """Name the first records that could not be read and the files that grew, and count what else was left out."""
    for each in unreadable[:_MOST_WARNINGS]:
        warn(f"{each.file}:{each.line}: unreadable record: {each.cause}")
    if total > _MOST_WARNINGS:
        warn(f"{total - _MOST_WARNINGS:,} more records are unreadable")
    for source in capture.inputs:
        if source.format and (measure(source) or 0) > (source.size or 0):
            warn(f"{source.name} is still growing: its first {source.size:,} bytes were read")
    if skipped := [source.name for source in capture.inputs if source.skipped]:
        if len(skipped) == 1:
            warn(f"skipped 1 file that is not a capture: {skipped[0]}")
        else:
            warn(f"skipped {len(skipped):,} files that are not captures, such as {skipped[0]}")


def exit_for_no_calls(names: Sequence[str], code: int = NOTHING_TO_EVALUATE) -> NoReturn:
    where = without_password(names[0]) if len(names) == 1 and names[0] != "-" else "the input"
    complain(GatekeeperError(f"nothing to evaluate: there are no tool calls in {where}"))
    raise typer.Exit(code)


def explain_command(
    captures: Sequence[str],
    policy: str,
    ref: str,
    input_format: str | None,
    map_file: str | None,
    assume_ask: str,
    callers: Sequence[str] = (),
) -> str:
    """The command that explains one row."""
    words = ["gatekeeper", "explain", *map(without_password, captures), "--policy", policy, "--call", ref]
    words += ["--input-format", input_format] if input_format else []
    words += ["--map", map_file] if map_file else []
    words += [word for each in callers for word in ("--caller", each)]
    return shell_words(words + ["--assume-ask", assume_ask] * (assume_ask != "approved"))
