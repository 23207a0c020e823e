"""Putting a capture's events in the order decided, where that order can run across sessions or files."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import islice
from math import inf
from tempfile import TemporaryFile
from typing import IO, Any, TypeAlias

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.row_files import fetch, park
from gatekeeper._model.events import Event, Gap, Unreadable, Unsupported
from gatekeeper._model.values import to_seconds

_Placed: TypeAlias = tuple[float, int, Event]

_EVENTS_IN_MEMORY = 20_000
_MOST_RUNS = 64
_PER_SECOND = 10**6
"""A sequence number is a time in microseconds, moved on where need be."""


def in_decided_order(events: Iterable[Event]) -> Iterator[Event]:
    """By sequence number, or else by time. Without numbers, what one file has of a session stays in its order."""
    with ExitStack() as files:

        def parked(run: Iterable[_Placed]) -> Iterator[_Placed]:
            file = files.enter_context(TemporaryFile())
            park(run, file)
            return _read_once(file)

        placed, levels = _placed(events), list[list[Iterator[_Placed]]]()
        while len(batch := sorted(islice(placed, _EVENTS_IN_MEMORY))) == _EVENTS_IN_MEMORY:
            run = parked(batch)
            # Merged level by level, so that few files are open, and no event is written more than a few times.
            for level in levels:
                level.append(run)
                if len(level) < _MOST_RUNS:
                    break
                run = parked(heapq.merge(*level))
                level.clear()
            else:
                levels.append([run])
        yield from (event for _, _, event in heapq.merge(batch, *(run for level in levels for run in level)))


def as_one_recording(events: Iterable[Event]) -> Iterable[Event]:
    """For writing to one file, where nothing would show that several processes had recorded."""
    return in_decided_order(events) if isinstance(events, Capture) and events.has_replicas else events


def _read_once(file: IO[bytes]) -> Iterator[_Placed]:
    with file:
        yield from fetch(file)


def _placed(events: Iterable[Event]) -> Iterator[_Placed]:
    latest: dict[str, tuple[Any, float]] = {}
    for position, event in enumerate(events):
        if isinstance(event, (Unreadable, Unsupported)):
            yield -inf, position, event
            continue
        source = events.current if isinstance(events, Capture) else None
        earlier_source, earlier = latest.get(event.session, (None, -inf))
        place: float | None = getattr(event, "sequence", None)
        if place is None:
            seconds = to_seconds(event.timestamp)
            place = earlier if seconds is None else seconds * _PER_SECOND
            place = max(place, earlier) if source is earlier_source else place
        latest[event.session] = source, place
        if isinstance(event, Gap) and event.timestamp is None and place > -inf:
            event = replace(event, timestamp=place / _PER_SECOND)
        yield place, position, event
