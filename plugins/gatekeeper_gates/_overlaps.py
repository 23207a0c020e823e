"""Finding a run of characters that a text shares with any earlier one, without reading the earlier ones again."""

from collections.abc import Iterator
from typing import Any
from zlib import crc32

from gatekeeper.plugin import State
from gatekeeper_gates._index import Index, fingerprint

_PAGE = 4096
_BATCH = 65536


class Overlaps:
    """Exact for runs of `length` characters.

    Earlier texts are sampled at a stride so that every such run holds a whole sample, and a sample points at the
    first place where it stood. Where it comes again in other surroundings, the runs around it are indexed themselves,
    so a common sample never has a list of places to go through.
    """

    def __init__(self, state: State, name: str, length: int) -> None:
        self._state = state
        self._name = f"{name} {length}"
        self._length = length
        self._slack = length // 3
        self._width = length - self._slack
        self._samples = Index(state, f"{self._name} samples")
        self._runs = Index(state, f"{self._name} runs")
        self._pages: dict[str, list[Any]] = {}

    def __bool__(self) -> bool:
        return bool(self._samples)

    def add(self, text: str, call: int) -> None:
        for batch in self._pieces(text, _BATCH):
            self._add(batch, call)

    def find(self, text: str) -> int | None:
        """The call whose text shares a run with this one, if any does."""
        for batch in self._pieces(text, _BATCH) if self else ():
            keys = self._keys(batch, 1)
            known = self._samples.find(set(keys))
            runs: set[str] = set()
            for at, key in enumerate(keys) if known else ():
                if key in known:
                    call, earlier = self._first_seen(known[key])
                    nearby = list(self._runs_in(self._around(batch, at)))
                    if any(run in earlier for run in nearby):
                        return call
                    runs.update(nearby)
            if found := self._runs.find(map(fingerprint, runs)):
                return min(map(int, found.values()))
        return None

    def _add(self, text: str, call: int) -> None:
        stride = self._slack + 1
        pages = [(page, self._keys(page, stride)) for page in self._pieces(text, _PAGE)]
        known = self._samples.find({key for _, keys in pages for key in keys})
        samples: dict[str, str] = {}
        runs: set[str] = set()
        for page, keys in pages:
            number = self._state.get(f"{self._name} pages", 0) + 1
            self._pages[str(number)] = [call, page]
            before = len(samples)
            for position, key in enumerate(keys):
                if key not in known:
                    known[key] = samples[key] = f"{number}.{position * stride}"
                    continue
                earlier, here = self._first_seen(known[key])[1], self._around(page, position * stride)
                if here != earlier:
                    runs.update(run for run in self._runs_in(here) if run not in earlier)
            if len(samples) > before:
                self._state[f"{self._name} pages"] = number
                self._state[f"{self._name} page {number}"] = [call, page]
        self._samples.add(samples)
        self._runs.add_missing(dict.fromkeys(map(fingerprint, sorted(runs)), str(call)))

    def _first_seen(self, pointer: str) -> tuple[int, str]:
        number, _, at = pointer.partition(".")
        if number not in self._pages:
            self._pages[number] = self._state[f"{self._name} page {number}"]
        call, page = self._pages[number]
        return call, self._around(page, int(at))

    def _around(self, text: str, at: int) -> str:
        return text[max(at - self._slack, 0) : at + self._length]

    def _runs_in(self, text: str) -> Iterator[str]:
        return (text[at : at + self._length] for at in range(len(text) - self._length + 1))

    def _pieces(self, text: str, size: int) -> Iterator[str]:
        """Pieces that overlap, so that every run is whole in one."""
        return (text[at : at + size + self._length - 1] for at in range(0, len(text) - self._length + 1, size))

    def _keys(self, text: str, stride: int) -> list[str]:
        # A weak hash will do, since what a sample points at is compared.
        data, width = text.encode("utf-32-le", "surrogatepass"), 4 * self._width
        return [f"{crc32(data[at : at + width]):08x}" for at in range(0, len(data) - width + 1, 4 * stride)]
