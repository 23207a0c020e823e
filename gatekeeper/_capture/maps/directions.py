"""Telling whether a file lists a session oldest or newest first, which settles the order of equal times."""

from collections import defaultdict
from dataclasses import dataclass


@dataclass(slots=True)
class _Trend:
    latest: float | None = None
    rises: int = 0
    falls: int = 0

    def follow(self, seconds: float) -> int:
        """1 for a rise, and -1 for a fall."""
        step = 0 if self.latest is None else (seconds > self.latest) - (seconds < self.latest)
        self.latest, self.rises, self.falls = seconds, self.rises + (step > 0), self.falls + (step < 0)
        return step


class ListingDirections:
    """A listing is what one file has of one session."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, str], int] = {}
        self._listings: list[tuple[int, _Trend]] = []
        self._files: defaultdict[int, _Trend] = defaultdict(_Trend)
        self._within_sessions: defaultdict[int, int] = defaultdict(int)
        self._clocks: dict[int, str] = {}

    def note(
        self, file: int, session: str, seconds: float | None, clock: tuple[str, float] | None
    ) -> tuple[int, float | None]:
        """The number of the record's listing, and its time, which by default is that of the record before."""
        number = self._numbers.setdefault((file, session), len(self._listings))
        if number == len(self._listings):
            self._listings.append((file, _Trend()))
        trend = self._listings[number][1]
        if clock is not None and self._clocks.setdefault(file, clock[0]) == clock[0]:
            seconds = clock[1]
        if seconds is not None:
            self._within_sessions[file] += trend.follow(seconds)
            self._files[file].follow(seconds)
        return number, trend.latest

    def way(self, listing: int) -> int:
        """-1 for newest first. A session whose times do not tell goes the way of the others, or else of the file."""
        file, trend = self._listings[listing]
        whole = self._files[file]
        return -1 if (trend.rises - trend.falls or self._within_sessions[file] or whole.rises - whole.falls) < 0 else 1

    def ever_falls(self, listing: int) -> bool:
        return self._listings[listing][1].falls > 0 or self.way(listing) < 0

    def falling_clock(self, file: int) -> str | None:
        """The field that shows a file's calls to be out of order, where the map names no time."""
        falls = file in self._clocks and any(each == file and trend.falls for each, trend in self._listings)
        return self._clocks[file] if falls else None
