"""Rows parked in a file, so that memory does not follow their number."""

import pickle
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice
from typing import IO, Any

_BATCH = 200


def park(rows: Iterable[object], file: IO[bytes]) -> None:
    remaining = iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        pickle.dump(batch, file, pickle.HIGHEST_PROTOCOL)


def fetch(file: IO[bytes]) -> Iterator[Any]:
    """Only for files that `park` wrote in this run."""
    file.seek(0)
    with suppress(EOFError):
        while True:
            yield from pickle.load(file)
