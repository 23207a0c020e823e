"""Finding where two policies differ, in a whole capture or in one part of it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.policy import Policy
from gatekeeper._model.events import Event
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import to_seconds
from gatekeeper._model.verdict import STRICTNESS
from gatekeeper._replay.comparison import Change, Divergence
from gatekeeper._replay.recorded_verdicts import RecordedVerdict
from gatekeeper._replay.rows import place_of
from gatekeeper._replay.selection import Selection
from gatekeeper._replay.walk import AssumeAsk, CaptureWalk, JudgedCall

LEFT_OUT = "left_out"
"""Counts a session's calls that the selection leaves out."""


class ReplayQuestion(NamedTuple):
    """What a replay is asked. A baseline of None stands for the verdicts in a live recording."""

    baseline: Policy | None
    candidate: Policy
    assume_ask: AssumeAsk
    selection: Selection
    caller: Mapping[str, Any] | None = None

    def start(self) -> CaptureWalk:
        sides = [self.baseline, self.candidate]
        return CaptureWalk((), sides, self.assume_ask, skip_agreed=not self.selection.narrows_calls, caller=self.caller)


def divergences(walk: CaptureWalk, events: Iterable[Event], selection: Selection) -> Iterator[Divergence]:
    """Every row, selected or not. What is only counted goes to the session's track."""
    narrows = selection.narrows_calls
    for judged in walk.read(events):
        before, after = judged.verdicts
        rows = [] if before is None or after is None else list(_rows(judged, before, after))
        if not narrows or _is_selected(judged, selection):
            _count(judged, changed=any(not row.observed for row in rows))
        if walk.sharing is not None:
            diverges = any(row.change != "unknown" and not row.observed for row in rows)
            if walk.sharing.follows_divergence(judged.track.id, diverges=diverges):
                for row in rows:
                    row.after_divergence = True
        yield from rows


def _is_selected(judged: JudgedCall, selection: Selection) -> bool:
    selected = selection.has_call(judged.call)
    if judged.kind == "call" and not selected:
        judged.track.count(LEFT_OUT)
    elif judged.kind == "call" and selection.narrows_time and to_seconds(judged.call.timestamp) is None:
        judged.track.count("untimed")
    return selected


def _count(judged: JudgedCall, *, changed: bool) -> None:
    before, after = judged.verdicts
    if (before is not None and before.crashed) or (after is not None and after.crashed):
        judged.track.count_errors(after, before)
    if before is not None and after is not None and not changed:
        if after.action == "unknown":
            judged.track.count("unknown_on_both")
        elif before.gate != after.gate:
            judged.track.count("reattributed")


def _rows(judged: JudgedCall, before: Judgement, after: Judgement) -> Iterator[Divergence]:
    if before is after:
        return
    if change := _change(before, after):
        yield _row(judged, change, before, after, observed=False)
    if before.observed is not None or after.observed is not None:
        before, after = before.with_observers or before, after.with_observers or after
        if change := _change(before, after):
            yield _row(judged, change, before, after, observed=True)


def _change(before: Judgement, after: Judgement) -> Change | None:
    if "unknown" in (before.action, after.action):
        return None if _equally_unknown(before, after) else "unknown"
    if before.action != after.action:
        return "tightened" if STRICTNESS[after.action] > STRICTNESS[before.action] else "loosened"
    if before.changed and before.arguments is None:
        return "unknown"  # A redacted recording leaves out what a rewrite made.
    return "rewritten" if _arguments_changed(before, after) else None


def _equally_unknown(before: Judgement, after: Judgement) -> bool:
    if isinstance(before, RecordedVerdict) and before.action == "block":
        # Live, the same lack of evidence was enforced as a block.
        return before.provenance.outcome == "unknown" and before.gate == after.gate
    return before.action == after.action and before.could_decide() == after.could_decide()


def _arguments_changed(before: Judgement, after: Judgement) -> bool:
    known = before.arguments is not None and after.action != "block"
    return known and not same_value(before.arguments, after.arguments)


def _row(judged: JudgedCall, change: Change, before: Judgement, after: Judgement, *, observed: bool) -> Divergence:
    return Divergence(*place_of(judged), change, _arguments_changed(before, after), False, before, after, observed)
