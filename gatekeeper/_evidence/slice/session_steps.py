"""The sessions of a replay that diverge, each as steps with the slice of its first divergence."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from gatekeeper._evidence.slice.inference import InferredRun, deciding_links
from gatekeeper._evidence.slice.steps import Cut, RunStep
from gatekeeper._model.events import Event, Message, SessionEvent
from gatekeeper._replay.comparison import Comparison, Divergence
from gatekeeper._replay.rows import parse_ref


class SteppedSession(NamedTuple):
    """A session's steps, cut at the row `first`."""

    steps: list[RunStep]
    step_of_call: dict[int, int]
    cut: Cut
    first: Divergence
    user_steps: list[int]
    """The messages that a person wrote."""


class SessionHistory(NamedTuple):
    events: list[SessionEvent]
    run: InferredRun


@dataclass
class SessionSteps:
    """What a second reading of the capture adds to the rows."""

    stepped: dict[str, SteppedSession] = field(default_factory=dict)
    histories: dict[str, SessionHistory] = field(default_factory=dict)
    """Also of the sessions whose calls a row's verdict cites."""
    shorter_names: set[str] = field(default_factory=set)
    """Sessions with no row, whose name is the start of one that has."""
    rows: list[Divergence] = field(default_factory=list)
    """In the order decided, and then the observed ones."""


def session_steps(events: Iterable[Event], comparison: Comparison) -> SessionSteps:
    """Read the capture again, keeping the sessions that have rows. One that is no longer all there is left out."""
    rows: dict[str, list[Divergence]] = {}
    kept: dict[str, list[SessionEvent]] = {}
    found = SessionSteps(rows=[*comparison.divergences, *comparison.observed])
    for row in found.rows:
        rows.setdefault(row.session, []).append(row)
        kept |= {session: [] for session, _ in ((row.session, row.index), *cited_calls(row))}
    names = sorted(rows)
    for event in events if rows else ():
        if not isinstance(event, SessionEvent):
            continue
        if event.session in kept:
            kept[event.session].append(event)
        if event.session not in rows and names[bisect_left(names, event.session) % len(names)].startswith(
            event.session
        ):
            found.shorter_names.add(event.session)
    found.histories = {session: SessionHistory(own, InferredRun(own)) for session, own in kept.items()}
    for session, own in rows.items():
        history = found.histories[session]
        if all(row.index in history.run.step_of_call for row in own):
            found.stepped[session] = _stepped(history, own)
    return found


def cited_calls(row: Divergence) -> Iterator[tuple[str, int]]:
    """The session and index of each call that either verdict relies on."""
    for verdict in (row.baseline, row.candidate):
        for link in deciding_links(verdict):
            if link.ref is not None:
                yield parse_ref(link.ref)
            elif link.call is not None:
                yield row.session, link.call


def _stepped(history: SessionHistory, rows: list[Divergence]) -> SteppedSession:
    run, first = history.run, min(rows, key=lambda row: (row.observed, row.change == "unknown"))
    placed = zip(history.events, run.step_of_event, strict=True)
    user_steps = [step for event, step in placed if step and _is_from_user(event)]
    found = run.cut_at(run.step_of_call[first.index], first.cause)
    return SteppedSession(run.steps, run.step_of_call, found, first, user_steps)


def _is_from_user(event: SessionEvent) -> bool:
    return isinstance(event, Message) and (event.role, event.source) == ("user", "human")
