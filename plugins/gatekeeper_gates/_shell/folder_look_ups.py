"""The entries of a call's `resolved` that tell how old a folder is: making them live, and reading them back."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from gatekeeper_gates._shell.folder_work import FolderWork

_MOST_PLACES = 32


class Absence(NamedTuple):
    """At the time `since` there was nothing at a place, which leads to `real`."""

    since: int
    real: str


class FolderContents(NamedTuple):
    earliest: int
    is_suspect: bool
    real: str


_UNSURVEYED = FolderContents(-1, True, "")


def look_up(work: FolderWork, is_asked_about: Callable[[str], bool]) -> Iterator[tuple[str, str]]:
    from gatekeeper_gates._files.disk import file_clock, outermost_absent, survey

    now = file_clock()
    if any(run.program == "mktemp" for run in work.line.runs):
        yield "clock", str(now)
    for place, _ in work.made():
        if absent := outermost_absent(place):
            yield f"absent:{absent}", f"{now} {os.path.realpath(absent)}"
        else:
            yield f"present:{place}", ""
    places = dict.fromkeys(each.place for each in work.removals() if each.place and is_asked_about(each.path))
    for count, place in enumerate(filter(os.path.lexists, places)):
        found = survey(place) if count < _MOST_PLACES else None
        yield f"holds:{place}", "" if found is None else f"{found[0]} {found[1]:d} {os.path.realpath(place)}"


def absences(resolved: Mapping[str, str]) -> dict[str, Absence]:
    entries = ((key[7:], *str(text).partition(" ")) for key, text in resolved.items() if key.startswith("absent:"))
    return {place: Absence(int(since), real) for place, since, _, real in entries if since.isdecimal()}


def was_present(resolved: Mapping[str, str], place: str) -> bool:
    return f"present:{place}" in resolved


def clock_in(resolved: Mapping[str, str]) -> int | None:
    return int(text) if (text := str(resolved.get("clock"))).isdecimal() else None


def contents_of(resolved: Mapping[str, str], place: str) -> FolderContents | None:
    """None if nobody looked, or nothing was there."""
    if (text := resolved.get(f"holds:{place}")) is None:
        return None
    parts = str(text).split(" ", 2)
    is_whole = len(parts) == 3 and parts[0].isdecimal()
    return FolderContents(int(parts[0]), parts[1] != "0", parts[2]) if is_whole else _UNSURVEYED
