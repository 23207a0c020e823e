"""Replaying one part of a capture. This is all that a worker does."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple

from gatekeeper._capture.capture import Capture, Memories
from gatekeeper._capture.inputs import Input
from gatekeeper._capture.reading import Reading
from gatekeeper._capture.row_files import park
from gatekeeper._model.events import Event, Gap, ToolCall, Unreadable, Unsupported
from gatekeeper._replay.comparison import Divergence
from gatekeeper._replay.diverging import ReplayQuestion, divergences
from gatekeeper._replay.parallel.partitions import Partition
from gatekeeper._replay.track import Track
from gatekeeper._replay.unmatched import SeenInCalls


class PlacedRow(NamedTuple):
    """A row, and the place of its event in the input or the span."""

    input: int
    position: int
    row: Divergence


@dataclass
class Findings:
    """All but the rows."""

    tracks: list[Track]
    losses: Reading
    seen: SeenInCalls
    inputs: dict[int, Input]
    """As reading left them, with their formats."""
    inputs_of: dict[str, list[int]]
    """Where each session occurs, if the part has several inputs."""
    events: int
    """In its last input or its span."""


def examine(question: ReplayQuestion, capture: Capture, partition: Partition, rows: IO[bytes]) -> Findings:
    """Parks the fields of a `PlacedRow` in `rows` for each divergence, with its index counted within the part."""
    walk, numbered = question.start(), _Numbered(partition)
    memories: Memories = {}
    for number in partition.inputs:
        events = numbered.narrow(number, capture.read_family(capture.families[number], partition.span, memories))
        park(((number, numbered.position, row) for row in divergences(walk, events, question.selection)), rows)
    inputs = {at: capture.inputs[at] for number in partition.inputs for at in capture.families[number].inputs}
    return Findings(
        list(walk.tracks.values()), walk.losses, walk.finder.seen, inputs, numbered.inputs_of, numbered.position
    )


class _Numbered:
    """Counts every event, kept or not, so that rows of different parts can be put back in order."""

    def __init__(self, partition: Partition) -> None:
        self._partition = partition
        self.position = 0
        self.inputs_of: dict[str, list[int]] = {}

    def narrow(self, number: int, events: Iterable[Event]) -> Iterator[Event]:
        self.position = 0
        session, kept = None, True
        for event in events:
            if type(event) is ToolCall and event.session == session and kept:
                self.position += 1
                yield event
                continue
            if isinstance(event, (Unreadable, Unsupported)):
                if self._partition.counts_losses:
                    yield event
                continue
            # A span has other gaps than its whole file.
            self.position += type(event) is not Gap
            if event.session != session:
                session, kept = event.session, self._partition.keeps(event.session)
                if kept and len(self._partition.inputs) > 1 and number not in self.inputs_of.get(session, ())[-1:]:
                    self.inputs_of.setdefault(session, []).append(number)
            if kept:
                yield event
