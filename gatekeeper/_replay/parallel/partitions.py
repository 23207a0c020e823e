"""Dividing a capture into parts that can be replayed apart."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from gatekeeper._capture.byte_ranges import ByteRange
from gatekeeper._capture.capture import Capture

# More parts than workers, so that none is left with the last long one. A part's sessions are held whole in its result.
_PARTS_PER_WORKER = 16
_LARGEST_PART_BYTES = 64 * 2**20


class Partition(NamedTuple):
    """Whole families of files, by their number, or a span of one file. A shard or named sessions may narrow it."""

    inputs: Sequence[int]
    span: ByteRange | None = None
    shard: tuple[int, int] | None = None
    """Which of how many."""
    sessions: frozenset[str] | None = None

    def keeps(self, session: str) -> bool:
        if self.sessions is not None:
            return session in self.sessions
        return self.shard is None or _shard_of(session, self.shard[1]) == self.shard[0]

    @property
    def counts_losses(self) -> bool:
        """Of the parts that read the same bytes, only one reports what is unreadable."""
        return self.sessions is None and (self.shard is None or self.shard[0] == 0)


def first_round(capture: Capture, workers: int, keeps_history: bool) -> list[Partition]:
    """Parts in the capture's order. Policies that keep history need whole sessions, so for them no file is cut."""
    sizes = [sum(capture.inputs[number].size or 0 for number in family.inputs) for family in capture.families]
    if keeps_history and max(sizes) * workers > sum(sizes):
        return [Partition(range(len(sizes)), shard=(shard, workers)) for shard in range(workers)]
    target = min(_LARGEST_PART_BYTES, sum(sizes) // (workers * _PARTS_PER_WORKER) + 1)
    return list(_in_order(capture, sizes, target, may_cut=not keeps_history))


def second_round(inputs_of: dict[str, set[int]], workers: int) -> list[Partition]:
    """Parts that replay these sessions whole, each reading only the inputs that hold its own."""
    shards: dict[int, list[str]] = {}
    for session in inputs_of:
        shards.setdefault(_shard_of(session, workers), []).append(session)
    return [
        Partition(
            sorted({number for session in sessions for number in inputs_of[session]}), sessions=frozenset(sessions)
        )
        for sessions in shards.values()
    ]


def _in_order(capture: Capture, sizes: list[int], target: int, *, may_cut: bool) -> Iterator[Partition]:
    batch: list[int] = []
    batch_size = 0
    for number, size in enumerate(sizes):
        cut = may_cut and size > 2 * target and capture.can_cut(capture.families[number])
        if batch and (cut or batch_size + size > target):
            yield Partition(batch)
            batch, batch_size = [], 0
        if cut:
            yield from (Partition([number], ByteRange(start, start + target)) for start in range(0, size, target))
        else:
            batch.append(number)
            batch_size += size
    if batch:
        yield Partition(batch)


def _shard_of(session: str, shards: int) -> int:
    return crc32(session.encode(errors="surrogatepass")) % shards
