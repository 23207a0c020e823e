"""Counting sessions by a label, as `--by` does."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeVar

from gatekeeper._replay.selection import label_text
from gatekeeper._replay.track import Track

BY_SESSION = "session"
"""Stands for a session's id, unless it has a label of this name."""


class LabelCounts(Protocol):
    """The sessions with one value of a label, or with None, those that lack it."""

    value: str | None
    sessions: int


Counts = TypeVar("Counts", bound=LabelCounts)


def label_of(track: Track, name: str) -> str | None:
    if track.labels and name in track.labels:
        return label_text(track.labels[name])
    return track.id if name == BY_SESSION else None


def in_order_of_value(groups: Iterable[Counts]) -> list[Counts]:
    return sorted(groups, key=lambda group: (group.value is None, group.value))


def session_entry(track: Track, name: str, calls: int) -> dict[str, Any]:
    """A session as `by.sessions` lists it in JSON, from which `trust` can tell each one's group."""
    return {"session": track.id, "value": label_of(track, name), "calls": calls}
