"""Telling whether a file lists a session oldest or newest first, which settles the order of equal times."""

from collections import defaultdict
from dataclasses import dataclass


@dataclass(slots=True)
class _Trend:
    latest: float | None = None
    rises: int = 0
    falls: int = 0
    ties: int = 0

    def count(self, earlier: float | None, later: float) -> None:
        if earlier is not None:
            self.rises += later > earlier
            self.falls += later < earlier
            self.ties += later == earlier
        self.latest = later


class ListingDirections:
    """A listing is what one file has of one session."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, str], int] = {}
        self._listings: list[tuple[int, _Trend]] = []
        self._files: defaultdict[int, _Trend] = defaultdict(_Trend)
        self._within_sessions: defaultdict[int, _Trend] = defaultdict(_Trend)
        self._clocks: dict[int, str] = {}

    def note(
        self, file: int, session: str, seconds: float | None, clock: tuple[str, float] | None, *, is_new_record: bool
    ) -> tuple[int, float | None]:
        """The number of the event's listing, and its time, which by default is that of the event before."""
        number = self._numbers.setdefault((file, session), len(self._listings))
        if number == len(self._listings):
            self._listings.append((file, _Trend()))
        trend = self._listings[number][1]
        if clock is not None and self._clocks.setdefault(file, clock[0]) == clock[0]:
            seconds = clock[1]
        if seconds is not None and (is_new_record or seconds != trend.latest):
            self._within_sessions[file].count(trend.latest, seconds)
            self._files[file].count(self._files[file].latest, seconds)
            trend.count(trend.latest, seconds)
        return number, trend.latest

    def way(self, listing: int) -> int:
        """-1 for newest first. A session whose times do not tell goes the way of the file's others."""
        file, trend = self._listings[listing]
        others = self._within_sessions[file]
        return -1 if (trend.rises - trend.falls or others.rises - others.falls) < 0 else 1

    def ever_falls(self, listing: int) -> bool:
        return self._listings[listing][1].falls > 0 or self.way(listing) < 0

    def is_unclear(self, file: int) -> bool:
        """Its sessions come newest first, and nothing shows which way the records of each run."""
        whole, within = self._files[file], self._within_sessions[file]
        return bool(whole.falls and within.ties) and not (whole.rises or within.falls)

    def falling_clock(self, file: int) -> str | None:
        """The field that shows a file's calls to be out of order, where the map names no time."""
        return self._clocks.get(file) if self._within_sessions[file].falls else None
