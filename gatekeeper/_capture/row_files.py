"""Rows parked in a file, so that memory does not follow their number."""

import copyreg
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields
from itertools import islice
from operator import attrgetter
from typing import IO, Any

from gatekeeper._model.events import ToolCall
from gatekeeper._model.verdict import Provenance

_BATCH = 200


def by_fields(kind: type) -> Callable[[Any], tuple[type, Any]]:
    values = attrgetter(*(field.name for field in fields(kind)))
    return lambda instance: (kind, values(instance))


# Twice as fast as pickle's own way with slots.
_REDUCERS: dict[type, Any] = {kind: by_fields(kind) for kind in (ToolCall, Provenance)}


def park(rows: Iterable[object], file: IO[bytes]) -> None:
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        pickler = pickle.Pickler(file, pickle.HIGHEST_PROTOCOL)
        pickler.dispatch_table = copyreg.dispatch_table | _REDUCERS
        pickler.dump(batch)


def fetch(file: IO[bytes]) -> Iterator[Any]:
    """Only for files that `park` wrote in this run."""
    file.seek(0)
    with suppress(EOFError):
        while True:
            yield from pickle.load(file)
