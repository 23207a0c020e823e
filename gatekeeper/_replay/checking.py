"""One policy's verdict on every call of a capture."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from gatekeeper._engine.policy import Policy
from gatekeeper._model.events import Event, Unreadable
from gatekeeper._model.verdict import Verdict
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.labels import in_order_of_value, label_of, session_entry
from gatekeeper._replay.rows import Row, place_of
from gatekeeper._replay.track import Track, error_causes, gaps_by_session
from gatekeeper._replay.unmatched import Unmatched
from gatekeeper._replay.walk import UNJUDGED, AssumeAsk, CaptureWalk


@dataclass(slots=True)
class CheckedCall(Row):
    """A call, or a result that some result gate applies to, with its verdict."""

    verdict: Verdict

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        return Row.to_dict(self, show_values=show_values) | {"verdict": self.verdict.to_dict(show_values=show_values)}


@dataclass
class CheckSummary:
    """Counts. The five actions count calls, and add up to `calls`."""

    sessions: int = 0
    calls: int = 0
    allow: int = 0
    mutate: int = 0
    ask: int = 0
    block: int = 0
    unknown: int = 0
    results: dict[str, int] = field(default_factory=dict)
    """Verdicts on results, by action."""
    edits: dict[str, int] = field(default_factory=dict)
    """Verdicts on arguments that an approver edited, by action."""
    sessions_interrupted: int = 0
    """Sessions in which something is blocked, needs approval or is unknown."""
    observed: int = 0
    gate_errors: int = 0
    unreadable: int = 0
    unsupported: int = 0
    stray_results: int = 0
    """Results that answer no call, so that the result gates could not judge them."""
    out_of_order: int = 0
    """Calls dated before the one ahead of them in their session, where stateful gates depend on the order."""
    unjudged_edits: int = 0
    """Calls that an approver edited, though the policy would not have asked. They are judged as the model sent them."""
    unexplained_gaps: int = 0
    """Places where the capture itself says that records are missing. Not counted beside unreadable records."""


@dataclass
class CheckedLabel:
    """The sessions with one value of a label, or with None, those that lack it."""

    value: str | None
    sessions: int = 0
    calls: int = 0
    sessions_interrupted: int = 0


@dataclass
class CheckReport:
    """The outcome of a check."""

    summary: CheckSummary = field(default_factory=CheckSummary)
    verdicts: list[CheckedCall] = field(default_factory=list)
    unmatched: list[Unmatched] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    """The first thousand."""
    envelope: dict[str, Any] = field(default_factory=dict)
    by: str | None = None
    labels: list[CheckedLabel] = field(default_factory=list)
    """For each value of the label `by`."""
    _sessions: list[dict[str, Any]] = field(default_factory=list, repr=False)
    _gaps: list[dict[str, Any]] = field(default_factory=list, repr=False)
    _error_causes: list[str] = field(default_factory=list, repr=False)

    @property
    def passed(self) -> bool:
        """There were calls, none is missing, and nothing is blocked, needs approval or is unknown."""
        summary = self.summary
        unseen = summary.unreadable or summary.stray_results or summary.unexplained_gaps
        return summary.calls > 0 and not (summary.sessions_interrupted or unseen)

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper check --format json` prints."""
        values = [asdict(group) for group in self.labels]
        return {
            "schema": "gatekeeper.check/1",
            "envelope": self.envelope,
            "summary": asdict(self.summary),
            "by": self.by and {"label": self.by, "values": values, "sessions": self._sessions},
            "unmatched": [each.to_dict() for each in self.unmatched],
            "unreadable": [asdict(each) for each in self.unreadable],
            "gaps": self._gaps,
            "verdicts": [row.to_dict(show_values=show_values) for row in self.verdicts],
        }


def check(
    events: Iterable[Event],
    policy: Policy,
    *,
    assume_ask: AssumeAsk = "approved",
    caller: Mapping[str, Any] | None = None,
    by: str | None = None,
) -> CheckReport:
    """Judge every call of a capture. An ask with no recorded answer is taken as `assume_ask`.

    `caller` has the values for sessions that lack their own, and `by` counts sessions by a label's values.
    """
    checking = Check(events, policy, assume_ask, caller, by)
    checking.report.verdicts.extend(checking)
    return checking.report


class Check:
    """Yields rows as it finds them and keeps none. Afterwards, `report` has everything but the rows."""

    def __init__(
        self,
        events: Iterable[Event],
        policy: Policy,
        assume_ask: AssumeAsk,
        caller: Mapping[str, Any] | None = None,
        by: str | None = None,
    ) -> None:
        self.report = CheckReport(by=by)
        self.tracks: Collection[Track] = ()
        self._events = events
        self._policy = policy
        self._assume_ask, self._caller = assume_ask, caller

    def __iter__(self) -> Iterator[CheckedCall]:
        walk = CaptureWalk(self._events, [self._policy], self._assume_ask, caller=self._caller)
        report, summary = self.report, self.report.summary
        counts = {"call": vars(summary), "result": summary.results, "edit": summary.edits}
        for judged in walk:
            (verdict,) = judged.verdicts
            if verdict is None or (judged.kind == "result" and not verdict.consulted_a_gate):
                continue
            counts[judged.kind][verdict.action] = counts[judged.kind].get(verdict.action, 0) + 1
            if verdict.crashed:
                summary.gate_errors += 1
                judged.track.count_errors(verdict)
            summary.observed += verdict.observed is not None
            yield CheckedCall(*place_of(judged), verdict)
        reading, tracks = walk.reading, walk.tracks.values()
        summary.sessions, summary.calls = reading.sessions, reading.calls
        summary.unreadable, summary.unsupported = reading.unreadable, reading.unsupported
        summary.unexplained_gaps = walk.unexplained_gaps
        report._gaps = gaps_by_session(tracks) if summary.unexplained_gaps else []
        report._error_causes = error_causes(tracks) if summary.gate_errors else []
        for name in UNJUDGED:
            setattr(summary, name, sum(track.counts[name] for track in tracks if track.counts))
        summary.sessions_interrupted = sum(track.stopped for track in tracks)
        report.unreadable, report.unmatched = reading.first_unreadable, walk.finder.unmatched(["policy"], tracks)
        report.envelope = (
            policy_envelope(self._events, policy=self._policy) | {"assume_ask": self._assume_ask} | walk.notes
        )
        self.tracks = tracks
        if report.by is not None:
            self._count_labels(report.by)

    def _count_labels(self, by: str) -> None:
        groups: dict[str | None, CheckedLabel] = {}
        for track in (track for track in self.tracks if track.seen):
            group = groups.setdefault(value := label_of(track, by), CheckedLabel(value))
            group.sessions += 1
            group.calls += track.calls
            group.sessions_interrupted += track.stopped
            self.report._sessions.append(session_entry(track, by, track.calls))
        self.report.labels = in_order_of_value(groups.values())
