"""Files that hold parts or copies of one history, such as a sub-agent's and its parent's, and must be read together."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from math import inf
from typing import NamedTuple

from gatekeeper._capture.damage import Damaged, Record
from gatekeeper._capture.inputs import Input, open_input
from gatekeeper._capture.reader import Lineage, Reader
from gatekeeper._capture.recognition import installed_formats, recognise, value_of, votes_for
from gatekeeper._capture.records import split_records
from gatekeeper._model.events import Event
from gatekeeper._model.values import to_seconds

_RECORDS_FOR_A_GLANCE = 20
_BYTES_FOR_A_GLANCE = 2**18


class Family(NamedTuple):
    """Inputs by their number. Most families are one file, with no lineage."""

    inputs: list[int]
    lineages: Sequence[Lineage] = ()
    format: str = ""
    """Known where there are lineages."""


def find_families(inputs: Sequence[Input], forced: type[Reader] | None) -> list[Family]:
    """In the order of their first files."""
    readers = [forced] if forced else [each.provides for each in installed_formats().values()]
    readers = [reader for reader in readers if any("lineage" in vars(kind) for kind in reader.__mro__[:-2])]
    looked_at = enumerate(inputs) if readers and len(inputs) > 1 else ()
    found = {number: known for number, source in looked_at if (known := _lineage(source, readers))}
    leaders = list(range(len(inputs)))

    def leader_of(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    first_with: dict[tuple[str, str], int] = {}
    for number, (kind, lineage) in found.items():
        for name in (lineage.session, *lineage.related):
            first, second = sorted(map(leader_of, (number, first_with.setdefault((kind, name), number))))
            leaders[second] = first
    members: dict[int, list[int]] = {}
    for number in range(len(inputs)):
        members.setdefault(leader_of(number), []).append(number)
    return [
        Family(each, [found[at][1] for at in each], found[each[0]][0]) if each[0] in found else Family(each)
        for each in members.values()
    ]


def _lineage(source: Input, readers: list[type[Reader]]) -> tuple[str, Lineage] | None:
    """With its format. Whatever fails here fails again when the file is read, and is reported then."""
    if source.size is None:
        return None
    with suppress(Exception), open_input(source) as (stream, _):
        records = split_records(stream)
        glance, sample = list(islice(records, _RECORDS_FOR_A_GLANCE)), list[Record]()
        if any(votes_for(reader, value) for value in map(value_of, glance) for reader in readers):
            records = chain(glance, records)
            kind = recognise(records, sample)
            values = (each for each in map(value_of, chain(sample, records)) if not isinstance(each, Damaged))
            if kind in readers and kind and (lineage := kind.lineage(source.name, values)):
                return kind.format, lineage
    return None


def is_recording(source: Input) -> bool:
    if source.size is None:
        return source.is_store
    with suppress(Exception), open_input(source) as (stream, _):
        opening = stream.read(_BYTES_FOR_A_GLANCE)
        return opening.startswith(b'{"type": "') and (b', "verdict": {"' in opening or b', "sequence": ' in opening)
    return False


def interleaved(streams: Sequence[Iterator[Event]], lineages: Sequence[Lineage]) -> Iterator[tuple[int, Event]]:
    """Each event with its stream's position, by time. A stream keeps its order, and is not begun before it is due."""
    heap: list[tuple[float, int, Event | None]] = [
        (to_seconds(lineage.started) or -inf, position, None) for position, lineage in enumerate(lineages)
    ]
    heapq.heapify(heap)
    while heap:
        time, position, event = heap[0]
        if event is not None:
            yield position, event
        if (event := next(streams[position], None)) is None:
            heapq.heappop(heap)
        else:
            heapq.heapreplace(heap, (max(time, to_seconds(getattr(event, "timestamp", None)) or time), position, event))
