"""A large map inside a gate's state that takes few rows to write to or to read from."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

from gatekeeper.plugin import State

_ROW_CHARACTERS = 4096
# Past this many keys, parsing a row is quicker than searching it for each.
_FEW = 24


def fingerprint(text: str) -> str:
    """An index key for a text, long enough that nobody can make another text with the same one."""
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=10).hexdigest()


class Index:
    """Maps hexadecimal keys of one length to short texts. A key is added once and never changed.

    A value has no spaces, and does not end in anything that could be a key.

    It is a trie of rows, each `key value key value ...`. New entries go to the root. A full row is emptied into the
    16 below it, by the key's next digit, so a write mostly touches one row and a look-up a handful.
    """

    def __init__(self, state: State, name: str) -> None:
        self._state = state
        self._name = f"{name}/"

    def __bool__(self) -> bool:
        return self._name in self._state

    def find(self, keys: Iterable[str]) -> dict[str, str]:
        """The entries that it has for these keys."""
        found: dict[str, str] = {}
        wanted = sorted(keys) if self else []
        if wanted:
            self._find("", wanted, found)
        return found

    def add(self, entries: dict[str, str]) -> None:
        """Add keys that it does not have."""
        if entries:
            self._add("", [f"{key} {value} " for key, value in entries.items()])

    def add_missing(self, entries: dict[str, str]) -> None:
        known = self.find(entries)
        self.add({key: value for key, value in entries.items() if key not in known})

    def _find(self, prefix: str, keys: Sequence[str], found: dict[str, str]) -> None:
        row = self._state.get(self._name + prefix)
        if row is None:
            return
        has_children, text = row
        if len(keys) > _FEW:
            entries = _parse(text)
            found.update((key, entries[key]) for key in entries.keys() & keys)
        else:
            for key in keys:
                if (at := text.find(f"{key} ")) >= 0:
                    start = at + len(key) + 1
                    found[key] = text[start : text.index(" ", start)]
        if has_children:
            for child, group in _by_next_digit(keys, len(prefix)):
                self._find(child, group, found)

    def _add(self, prefix: str, entries: Sequence[str]) -> None:
        has_children, text = self._state.get(self._name + prefix, (False, ""))
        grown = text + "".join(entries)
        if len(grown) <= _ROW_CHARACTERS:
            self._state[self._name + prefix] = [has_children, grown]
            return
        self._state[self._name + prefix] = [True, ""]
        moved = sorted([*entries, *(f"{key} {value} " for key, value in _parse(text).items())])
        for child, group in _by_next_digit(moved, len(prefix)):
            self._add(child, group)


def _parse(text: str) -> dict[str, str]:
    parts = text.split()
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _by_next_digit(ordered: Sequence[str], depth: int) -> Iterator[tuple[str, Sequence[str]]]:
    start = 0
    while start < len(ordered):
        prefix = ordered[start][: depth + 1]
        end = bisect_left(ordered, prefix + "~", start)
        yield prefix, ordered[start:end]
        start = end
