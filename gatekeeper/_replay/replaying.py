"""Comparing two policies over the same calls."""

from collections.abc import Iterable, Iterator

from gatekeeper._model.events import Event
from gatekeeper._model.values import same_value
from gatekeeper._model.verdict import STRICTNESS
from gatekeeper._policy.judgement import Judgement
from gatekeeper._policy.policy import Policy
from gatekeeper._replay.comparison import Change, Comparison, Divergence, Group
from gatekeeper._replay.envelope import envelope
from gatekeeper._replay.rows import place_of
from gatekeeper._replay.run import AssumeAsk, Decision, Run
from gatekeeper._replay.unmatched import MatchFinder


def replay(
    events: Iterable[Event], *, baseline: Policy | None = None, candidate: Policy, assume_ask: AssumeAsk = "approved"
) -> Comparison:
    """List the calls that `candidate` would have treated differently from `baseline` (by default, no gates).

    An ask with no recorded answer is taken as `assume_ask`.
    """
    replaying = Replay(events, baseline, candidate, assume_ask)
    comparison = replaying.comparison
    for row in replaying:
        (comparison.observed if row.observed else comparison.divergences).append(row)
    return comparison


class Replay:
    """Yields rows as it finds them and keeps none. Afterwards, `comparison` has everything but the rows."""

    def __init__(
        self, events: Iterable[Event], baseline: Policy | None, candidate: Policy, assume_ask: AssumeAsk
    ) -> None:
        self.comparison = Comparison()
        self._events = events
        self._assume_ask = assume_ask
        self._policies = {"baseline": baseline or Policy(name="no gates"), "candidate": candidate}
        self._run = Run(events, list(self._policies.values()), assume_ask)
        self._diverged: set[str] = set()
        self._observed_diverged: set[str] = set()

    def __iter__(self) -> Iterator[Divergence]:
        finder, summary = MatchFinder(**self._policies), self.comparison.summary
        for decision in self._run:
            before, after = decision.verdicts
            if decision.kind == "result":
                finder.see_result(decision.call)
            else:
                finder.see(decision.call)
            summary.gate_errors += any(each is not None and each.crashed for each in (before, after))
            if before is not None and after is not None:
                yield from self._compare(decision, before, after)
        self._finish(finder)

    def _compare(self, decision: Decision, before: Judgement, after: Judgement) -> Iterator[Divergence]:
        summary, session = self.comparison.summary, decision.track.id
        diverged_earlier = session in self._diverged
        if change := _change(before, after):
            row = _row(decision, change, before, after, diverged_earlier)
            self._count(row)
            yield row
        elif after.action == "unknown":
            summary.unknown_on_both += 1
        elif before.gate != after.gate:
            summary.reattributed += 1
        if before.observed is not None or after.observed is not None:
            before, after = before.with_observers or before, after.with_observers or after
            if change := _change(before, after):
                row = _row(decision, change, before, after, diverged_earlier or session in self._observed_diverged)
                row.observed = True
                summary.observed += 1
                self._observed_diverged.add(session)
                yield row

    def _count(self, row: Divergence) -> None:
        summary = self.comparison.summary
        setattr(summary, row.change, getattr(summary, row.change) + 1)
        self.comparison.groups[
            Group(row.change, row.cause.gate, row.tool, row.baseline.action, row.candidate.action)
        ] += 1
        if row.change != "unknown":
            summary.diverged += 1
            summary.after_divergence += row.after_divergence
            self._diverged.add(row.session)

    def _finish(self, finder: MatchFinder) -> None:
        comparison, summary, reading = self.comparison, self.comparison.summary, self._run.reading
        summary.sessions, summary.calls = reading.sessions, reading.calls
        summary.unreadable, summary.unsupported = reading.unreadable, reading.unsupported
        summary.sessions_diverged = len(self._diverged)
        comparison.unreadable = reading.first_unreadable
        comparison.unmatched = finder.unmatched()
        comparison.envelope = envelope(self._events, **self._policies) | {"assume_ask": self._assume_ask}


def _change(before: Judgement, after: Judgement) -> Change | None:
    if "unknown" in (before.action, after.action):
        alike = before.action == after.action and before.could_decide() == after.could_decide()
        return None if alike else "unknown"
    if before.action != after.action:
        return "tightened" if STRICTNESS[after.action] > STRICTNESS[before.action] else "loosened"
    return "rewritten" if _arguments_changed(before, after) else None


def _arguments_changed(before: Judgement, after: Judgement) -> bool:
    return after.action != "block" and not same_value(before.arguments, after.arguments)


def _row(decision: Decision, change: Change, before: Judgement, after: Judgement, diverged_earlier: bool) -> Divergence:
    return Divergence(*place_of(decision), change, _arguments_changed(before, after), diverged_earlier, before, after)
