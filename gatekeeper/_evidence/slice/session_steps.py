"""The sessions of a replay that diverge, each as steps with the slice of its first divergence."""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from gatekeeper._evidence.slice.inference import InferredRun
from gatekeeper._evidence.slice.steps import Cut, RunStep
from gatekeeper._model.events import Event, SessionEvent
from gatekeeper._replay.comparison import Comparison, Divergence


class SteppedSession(NamedTuple):
    """A session's steps, cut at the row `first`."""

    steps: list[RunStep]
    step_of_call: dict[int, int]
    cut: Cut
    first: Divergence


SessionSteps: TypeAlias = dict[str, SteppedSession]


def session_steps(events: Iterable[Event], comparison: Comparison) -> SessionSteps:
    """Read the capture again, keeping the sessions that have rows. One that is no longer all there is left out."""
    rows: dict[str, list[Divergence]] = {}
    for row in (*comparison.divergences, *comparison.observed):
        rows.setdefault(row.session, []).append(row)
    kept: dict[str, list[SessionEvent]] = {session: [] for session in rows}
    for event in events if rows else ():
        if isinstance(event, SessionEvent) and event.session in kept:
            kept[event.session].append(event)
    sessions = {}
    for session, own in rows.items():
        run = InferredRun(kept.pop(session))
        if all(row.index in run.step_of_call for row in own):
            first = min(own, key=lambda row: (row.observed, row.change == "unknown"))
            found = run.cut_at(run.step_of_call[first.index], first.cause)
            sessions[session] = SteppedSession(run.steps, run.step_of_call, found, first)
    return sessions
