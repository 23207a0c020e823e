"""Running the parts of a replay on workers, and joining what they find.

Each part is replayed as if its sessions began there. Under policies that keep no history that is exact, once indexes
are shifted. A session that spans parts and does depend on its history is replayed again, whole, in a second round.
"""

import heapq
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Protocol

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.recognition import find_format
from gatekeeper._capture.row_files import fetch
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event
from gatekeeper._replay.comparison import Divergence
from gatekeeper._replay.diverging import ReplayQuestion
from gatekeeper._replay.parallel.findings import Findings, PlacedRow
from gatekeeper._replay.parallel.partitions import Partition, first_round, second_round
from gatekeeper._replay.track import Track
from gatekeeper._replay.walk import APPROVALS, CaptureWalk

# Below this, starting workers costs about what they save.
_LARGE_BYTES = 16 * 2**20
_MOST_JOBS = 256


class Workers(Protocol):
    """Processes on this machine, or a cluster."""

    @property
    def count(self) -> int: ...

    def examine(self, partitions: Sequence[Partition], row_files: Sequence[Path]) -> Iterator[Findings]:
        """Each part's findings, in order. Its rows are then in its file."""


def spread(
    question: ReplayQuestion, events: Iterable[Event], walk: CaptureWalk, jobs: int | None, scheduler: str | None
) -> Iterator[Divergence] | None:
    """The rows in order, or None if one process should do the job. `walk` gets what it would have counted itself."""
    if jobs is not None and not 1 <= jobs <= _MOST_JOBS:
        raise GatekeeperError(f"the number of jobs must be from 1 to {_MOST_JOBS}")
    if not isinstance(events, Capture) or any(source.size is None for source in events.inputs):
        if scheduler is not None:
            raise GatekeeperError("a cluster cannot read a pipe", hint="name files that its workers can open")
        return None
    if not events.inputs or walk.must_order(events):
        return None
    if scheduler is not None:
        from gatekeeper._replay.parallel.cluster import cluster

        events.survey()
        return _rows(events, walk, cluster(question, events, scheduler, jobs))
    if jobs is None:
        large = sum(source.size or 0 for source in events.inputs) >= _LARGE_BYTES
        jobs = min(_cores(), _MOST_JOBS) if large else 1
    if jobs == 1:
        return None
    from gatekeeper._replay.parallel.processes import processes

    events.survey()
    return _rows(events, walk, processes(question, events, jobs))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _rows(capture: Capture, walk: CaptureWalk, hired: AbstractContextManager[Workers]) -> Iterator[Divergence]:
    with TemporaryDirectory(prefix="gatekeeper-") as folder:
        join = _Join(capture, walk, Path(folder))
        with hired as workers:
            yield from join.first(workers, first_round(capture, workers.count, walk.keeps_history))
            join.second(workers)
        yield from join.remaining_rows()


class _PartFile(NamedTuple):
    file: Path
    calls_before: dict[str, int]
    """For the sessions that began in an earlier part."""
    start: tuple[int, int] = (0, 0)
    """Its first input, and the number of that input's events which come before it."""


class _Join:
    def __init__(self, capture: Capture, walk: CaptureWalk, folder: Path) -> None:
        self._capture = capture
        self._walk = walk
        self._folder = folder
        self._held: list[_PartFile] = []
        """Parts in order, from the first whose rows may be wrong."""
        self._overlapping: list[_PartFile] = []
        self._first_inputs: dict[str, Sequence[int]] = {}
        self._split: dict[str, set[int]] = {}
        """The inputs of each session that is in several parts."""
        self._tangled: set[str] = set()
        """Those of them that must be replayed again."""

    def first(self, workers: Workers, partitions: list[Partition]) -> Iterator[Divergence]:
        """Yields the rows that are sure to be right, while the workers go on."""
        files, events_before = self._files("first", partitions), 0
        for partition, file, findings in zip(partitions, files, workers.examine(partitions, files), strict=True):
            if partition.span is None or partition.span.start == 0:
                events_before = 0
            self._walk.losses.extend(findings.losses)
            self._walk.finder.seen.add(findings.seen)
            for number, source in findings.inputs.items():
                self._capture.adopt(number, source, partition.span, partition.shard[1] if partition.shard else 1)
            part = _PartFile(file, self._add_tracks(partition, findings), (partition.inputs[0], events_before))
            events_before += findings.events
            if partition.shard is not None:
                self._overlapping.append(part)
            elif self._tangled:
                self._held.append(part)
            else:
                yield from (each.row for each in _placed(part))
                file.unlink()

    def second(self, workers: Workers) -> None:
        partitions = second_round({session: self._split[session] for session in self._tangled}, workers.count)
        files = self._files("second", partitions)
        for file, findings in zip(files, workers.examine(partitions, files), strict=True):
            self._walk.tracks.update((track.id, track) for track in findings.tracks)
            self._overlapping.append(_PartFile(file, {}))

    def remaining_rows(self) -> Iterator[Divergence]:
        kept = (each for part in self._held for each in _placed(part) if each.row.session not in self._tangled)
        merged = heapq.merge(kept, *map(_placed, self._overlapping), key=lambda each: each[:2])
        yielded_up_to = self._held[0].start if self._held else (0, 0)
        return (each.row for each in merged if each[:2] > yielded_up_to)

    def _files(self, name: str, partitions: list[Partition]) -> list[Path]:
        return [self._folder / f"{name}-{number}" for number in range(len(partitions))]

    def _add_tracks(self, partition: Partition, findings: Findings) -> dict[str, int]:
        calls_before = {}
        for track in findings.tracks:
            earlier = self._walk.tracks.setdefault(track.id, track)
            inputs = findings.inputs_of.get(track.id, partition.inputs)
            first_inputs = self._first_inputs.setdefault(track.id, inputs)
            if earlier is not track:
                calls_before[track.id] = earlier.calls
                earlier.extend(track)
                self._split.setdefault(track.id, set(first_inputs)).update(inputs)
                if self._looks_back(earlier, inputs):
                    self._tangled.add(track.id)
        return calls_before

    def _looks_back(self, track: Track, inputs: Sequence[int]) -> bool:
        """Whether what this session does in these inputs may depend on its earlier parts."""
        capture = self._capture
        formats = filter(None, (capture.inputs[capture.families[number].inputs[0]].format for number in inputs))
        # Any other reader may leave out what an earlier file of the session has already said.
        read_alone = all(find_format(name).lines_stand_alone for name in formats)
        return self._walk.keeps_history or APPROVALS in (track.counts or ()) or not read_alone


def _placed(part: _PartFile) -> Iterator[PlacedRow]:
    with part.file.open("rb") as file:
        for number, position, row in fetch(file):
            row.index += part.calls_before.get(row.session, 0)
            yield PlacedRow(number, position + part.start[1], row)
