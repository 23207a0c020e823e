"""Comparing two policies over the same calls."""

from collections.abc import Iterable, Iterator, Mapping
from tempfile import TemporaryFile
from typing import Any, Literal

from gatekeeper._capture.row_files import fetch, park
from gatekeeper._engine.policy import Policy
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event
from gatekeeper._replay.comparison import Comparison, Divergence, LabelGroup
from gatekeeper._replay.diverging import LEFT_OUT, ReplayQuestion, divergences
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.labels import in_order_of_value, label_of, session_entry
from gatekeeper._replay.recorded_verdicts import RECORDED
from gatekeeper._replay.selection import Selection
from gatekeeper._replay.track import Track, error_causes, gaps_by_session
from gatekeeper._replay.walk import UNJUDGED, AssumeAsk

_COUNTED_BY_SESSION = ("reattributed", "unknown_on_both", "gate_errors", "untimed", *UNJUDGED)


def replay(
    events: Iterable[Event],
    *,
    baseline: Policy | Literal["recorded"] | None = None,
    candidate: Policy,
    assume_ask: AssumeAsk = "approved",
    only: Selection | None = None,
    by: str | None = None,
    jobs: int | None = 1,
    scheduler: str | None = None,
    caller: Mapping[str, Any] | None = None,
) -> Comparison:
    """List the calls that `candidate` would have treated differently from `baseline`.

    The baseline is by default a policy with no gates; "recorded" takes the verdicts in a live recording. An ask with no
    recorded answer is taken as `assume_ask`. `only` narrows the report, and `by` counts sessions by a label's values.
    A capture from `read_capture` can be spread over `jobs` processes (None: every core, if it is large), or over the
    workers of the Dask `scheduler` at that address. `caller` has the values for sessions that lack their own.
    """
    options: dict[str, Any] = {"only": only, "by": by, "jobs": jobs, "scheduler": scheduler, "caller": caller}
    return Replay(events, baseline, candidate, assume_ask, **options).collect()


class Replay:
    """Yields rows in the capture's order and keeps none. Afterwards, `comparison` has everything but the rows."""

    def __init__(
        self,
        events: Iterable[Event],
        baseline: Policy | Literal["recorded"] | None,
        candidate: Policy,
        assume_ask: AssumeAsk = "approved",
        *,
        only: Selection | None = None,
        by: str | None = None,
        jobs: int | None = 1,
        scheduler: str | None = None,
        caller: Mapping[str, Any] | None = None,
    ) -> None:
        if not (isinstance(candidate, Policy) and (isinstance(baseline, Policy) or baseline in (None, RECORDED))):
            raise GatekeeperError("the baseline and the candidate must be policies", hint="use Policy.load(path)")
        today = baseline if isinstance(baseline, Policy) else None if baseline else Policy(name="no gates")
        self.comparison = Comparison(by=by)
        self._question = ReplayQuestion(today, candidate, assume_ask, only or Selection(), caller)
        self._events, self._jobs, self._scheduler = events, jobs, scheduler
        self._walk = self._question.start()
        self._reported: set[str] = set()
        self._labels: dict[str | None, LabelGroup] = {}

    @property
    def question(self) -> ReplayQuestion:
        return self._question

    def collect(self) -> Comparison:
        """Run it, and keep the rows."""
        for row in self:
            (self.comparison.observed if row.observed else self.comparison.divergences).append(row)
        return self.comparison

    def __iter__(self) -> Iterator[Divergence]:
        selection, tracks = self._question.selection, self._walk.tracks
        rows = _marked(self._rows())
        for row in _after_all(rows) if selection.labels else rows:
            selected = selection.has_call(row.call) and selection.has_session(tracks[row.session])
            if selected and selection.has_gate(row.baseline.gate, row.candidate.gate):
                self._count(row)
                yield row
        self._finish()

    def _rows(self) -> Iterator[Divergence]:
        if self._jobs != 1 or self._scheduler is not None:
            from gatekeeper._replay.parallel.spreading import spread

            if (rows := spread(self._question, self._events, self._walk, self._jobs, self._scheduler)) is not None:
                return rows
        return divergences(self._walk, self._events, self._question.selection)

    def _count(self, row: Divergence) -> None:
        summary = self.comparison.summary
        if row.observed:
            summary.observed += 1
            return
        setattr(summary, row.change, getattr(summary, row.change) + 1)
        self.comparison.groups[row.group] += 1
        if row.change != "unknown":
            summary.diverged += 1
            summary.results_diverged += row.stage == "result"
            summary.edits_diverged += row.edited
            summary.after_divergence += row.after_divergence
            summary.arguments_changed += row.arguments_changed
            self._reported.add(row.session)

    def _finish(self) -> None:
        comparison, summary, question, walk = self.comparison, self.comparison.summary, self._question, self._walk
        for track in walk.tracks.values():
            if track.seen and question.selection.has_session(track):
                self._count_session(track)
        reading = walk.reading
        summary.unreadable, summary.unsupported = reading.unreadable, reading.unsupported
        summary.unexplained_gaps = walk.unexplained_gaps
        comparison._gaps = gaps_by_session(walk.tracks.values()) if summary.unexplained_gaps else []
        if summary.gate_errors:
            comparison._error_causes = error_causes(filter(question.selection.has_session, walk.tracks.values()))
        summary.sessions_diverged = len(self._reported)
        comparison.labels = in_order_of_value(self._labels.values())
        comparison.unreadable = reading.first_unreadable
        comparison.unmatched = walk.finder.unmatched(("baseline", "candidate"), walk.tracks.values())
        comparison.envelope = policy_envelope(self._events, baseline=question.baseline, candidate=question.candidate)
        comparison.envelope |= {
            "assume_ask": question.assume_ask,
            "selection": question.selection.to_dict(),
        } | walk.notes

    def _count_session(self, track: Track) -> None:
        summary, calls = self.comparison.summary, track.calls
        if track.counts is not None:
            calls -= track.counts[LEFT_OUT]
            for name in _COUNTED_BY_SESSION:
                setattr(summary, name, getattr(summary, name) + track.counts[name])
        if not calls and self._question.selection.narrows_calls:
            return
        summary.sessions += 1
        summary.calls += calls
        if (by := self.comparison.by) is not None:
            unjudged = {name: track.counts[name] if track.counts else 0 for name in ("unknown_on_both", "gate_errors")}
            self.comparison._sessions.append(session_entry(track, by, calls) | unjudged)
            value = label_of(track, by)
            group = self._labels.setdefault(value, LabelGroup(value))
            group.sessions += 1
            group.calls += calls
            group.sessions_diverged += track.id in self._reported
            group.interrupted_by_baseline += bool(track.stopped & 1)
            group.interrupted_by_candidate += bool(track.stopped & 2)


def _marked(rows: Iterable[Divergence]) -> Iterator[Divergence]:
    """Sets `after_divergence`. A change that is only observed or unknown leaves the agent's course as it was."""
    diverged: dict[str, tuple[int, str, bool]] = {}
    observed: set[str] = set()
    for row in rows:
        place = (row.index, row.stage, row.edited)
        row.after_divergence |= diverged.get(row.session, place) != place or (row.observed and row.session in observed)
        if row.change != "unknown":
            if row.observed:
                observed.add(row.session)
            else:
                diverged.setdefault(row.session, place)
        yield row


def _after_all(rows: Iterable[Divergence]) -> Iterator[Divergence]:
    """A session's labels may come after its calls."""
    with TemporaryFile() as file:
        park(rows, file)
        yield from fetch(file)
