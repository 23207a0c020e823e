"""What a walk keeps for each session."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.session import CapturedSession
from gatekeeper._model.verdict import STOPPING, Verdict

GAPS = "gaps"
_CAUSE = "error: "


class Track:
    """One session of the capture. Its policies' state is freed when it ends; its counts are not.

    There may be millions, so whatever most sessions lack stays None.
    """

    __slots__ = ("answered", "caller", "calls", "counts", "id", "labels", "seen", "sides", "stopped", "time")

    def __init__(self, id: str) -> None:
        self.id = id
        self.calls = 0
        self.seen = False
        """Whether it has an event of its own, and not only a gap."""
        self.labels: dict[str, Any] | None = None
        self.caller: dict[str, Any] | None = None
        self.sides: list[CapturedSession | None] | None = None
        self.stopped = 0
        """A bit for each policy that blocked, asked about or could not judge something in it."""
        self.counts: Counter[str] | None = None
        self.answered: set[str] | None = None
        """The tools whose results were judged."""
        self.time: float | None = None
        """Of its latest call, under policies that keep history."""

    @property
    def gaps(self) -> int:
        """How often the walk was told that records of it are missing."""
        return self.counts[GAPS] if self.counts else 0

    def count(self, name: str) -> None:
        if self.counts is None:
            self.counts = Counter()
        self.counts[name] += 1

    def count_errors(self, *verdicts: Judgement | None) -> None:
        """Counts a call or result once, under the first of its verdicts in which a gate could not be evaluated."""
        for verdict in verdicts:
            if verdict is not None and verdict.crashed:
                erring = verdict if verdict.error else verdict.with_observers or verdict
                self.count("gate_errors")
                self.count(f"{_CAUSE}{erring.gate}: {erring.reason}" if erring.gate else f"{_CAUSE}{erring.reason}")
                return

    def note_stops(self, verdicts: Sequence[Verdict | None]) -> None:
        for side, verdict in enumerate(verdicts):
            if verdict is not None and verdict.action in STOPPING:
                self.stopped |= 1 << side

    def extend(self, later: "Track") -> None:
        """Add what another walk saw of the same session."""
        self.calls += later.calls
        self.seen |= later.seen
        self.stopped |= later.stopped
        if later.labels:
            self.labels = (self.labels or {}) | later.labels
        if later.counts:
            self.counts = later.counts + (self.counts or Counter())
        if later.answered:
            self.answered = later.answered | (self.answered or set())

    def __getstate__(self) -> tuple[Any, ...]:
        return self.id, self.calls, self.seen, self.labels, self.stopped, self.counts, self.answered

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.id, self.calls, self.seen, self.labels, self.stopped, self.counts, self.answered = state
        self.sides = self.time = self.caller = None


def error_causes(tracks: Iterable[Track]) -> list[str]:
    """The gate and reason behind `gate_errors`, commonest first."""
    causes: Counter[str] = Counter()
    for track in tracks:
        if track.counts:
            causes.update({name: number for name, number in track.counts.items() if name.startswith(_CAUSE)})
    return [name.removeprefix(_CAUSE) for name in sorted(causes, key=lambda name: (-causes[name], name))]


def gaps_by_session(tracks: Iterable[Track]) -> list[dict[str, Any]]:
    """As `gaps` lists them in JSON, from which `trust` can tell whose evidence is missing."""
    return [
        {"session": name, "gaps": gaps} for name, gaps in sorted((each.id, each.gaps) for each in tracks if each.gaps)
    ]
