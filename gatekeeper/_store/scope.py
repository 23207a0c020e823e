"""The rows of one scope as far as they have been read, and the writes that wait for the commit."""

import json
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from hashlib import sha256
from json.encoder import encode_basestring_ascii as quoted
from typing import Any

from gatekeeper._store.database import FoundRows, Row

ABSENT: Any = object()
_LONGEST_KEY = 400
"""An index takes only so much. A longer key is kept beside its value."""
_END = "\x7f"
_ROWS_IN_A_SCAN = 5000
_encode = json.JSONEncoder(separators=(",", ":")).encode


class ScopeRows:
    """Keys and values are ASCII JSON, since a database refuses a NUL or a lone surrogate."""

    def __init__(self, name: str, rows_in_a_miss: int) -> None:
        self.name = name
        self.version = 0
        self._rows_in_a_miss = rows_in_a_miss
        self._texts: dict[str, str | None] = {}
        self._known_below = ""
        """A key that sorts before this one is absent unless it is in `_texts`."""
        self._values: dict[str, Any] = {}
        self._written: set[str] = set()
        self.fetch: Callable[[str, str, int], Sequence[Row]] | None = None

    def refresh(self, found: FoundRows, most: int) -> None:
        """Take what was read when the scope was locked, which was at most `most` rows."""
        is_whole, is_cut = not self.version or found.born > self.version or not found.version, len(found.rows) >= most
        if is_whole or is_cut:
            self._texts, self._known_below = {}, ""
        if is_whole:
            self._known_below = found.rows[-1][0] if is_cut else _END
        self._texts.update(found.rows)
        self.version = found.version

    def clear(self) -> None:
        self._texts, self._known_below, self._values, self._written, self.version = {}, _END, {}, set(), 0

    def get(self, key: str) -> Any:
        if key not in self._values:
            stored = _stored(key)
            if stored not in self._texts and stored >= self._known_below:
                self._read(stored, self._rows_in_a_miss)
            text = self._texts.get(stored)
            self._values[key] = ABSENT if text is None else json.loads(text) if stored is key else json.loads(text)[1]
        return self._values[key]

    def put(self, key: str, value: Any) -> None:
        self._values[key] = value
        self._written.add(key)

    def keys(self, start: str) -> list[str]:
        while self._known_below != _END:
            self._read(self._known_below, _ROWS_IN_A_SCAN)
        texts = ((key, text) for key, text in self._texts.items() if text is not None and key.startswith(start))
        keys = {json.loads(text)[0] if len(key) > _LONGEST_KEY else key for key, text in texts}
        keys |= {key for key in self._written if key.startswith(start)}
        return sorted(key for key in keys if self._values.get(key) is not ABSENT)

    def changes(self) -> list[Row]:
        rows: list[Row] = []
        for key in self._written:
            stored, value = _stored(key), self._values[key]
            text = None if value is ABSENT else _encode(value if stored is key else [key, value])
            if text != self._texts.get(stored, ABSENT if stored >= self._known_below else None):
                rows.append((stored, text))
        return rows

    def settle(self, committed: Sequence[Row], version: int) -> None:
        for key, text in committed:
            if text is None and key < self._known_below:
                self._texts.pop(key, None)
            else:
                self._texts[key] = text
        self.version = version

    def end_transaction(self) -> None:
        self._values, self._written, self.fetch = {}, set(), None

    def _read(self, start: str, most: int) -> None:
        assert self.fetch is not None, "state is read outside a transaction"
        rows = self.fetch(self.name, start, most)
        self._texts.update(rows)
        self._texts.setdefault(start, None)
        if start <= self._known_below:
            self._known_below = rows[-1][0] if len(rows) == most else _END


def _stored(key: str) -> str:
    return key if len(key) <= _LONGEST_KEY else key[:_LONGEST_KEY] + sha256(key.encode()).hexdigest()


class ScopeState(MutableMapping[str, Any]):
    """One owner's keys."""

    __slots__ = ("_scope", "_start")

    def __init__(self, scope: ScopeRows, owner: str) -> None:
        self._scope, self._start = scope, quoted(owner) if owner else ""

    def get(self, key: str, default: Any = None) -> Any:
        value = self._scope.get(self._start + quoted(key))
        return default if value is ABSENT else value

    def __getitem__(self, key: str) -> Any:
        if (value := self.get(key, ABSENT)) is ABSENT:
            raise KeyError(key)
        return value

    def __contains__(self, key: object) -> bool:
        return isinstance(key, str) and self.get(key, ABSENT) is not ABSENT

    def __setitem__(self, key: str, value: Any) -> None:
        self._scope.put(self._start + quoted(key), value)

    def __delitem__(self, key: str) -> None:
        self[key]
        self._scope.put(self._start + quoted(key), ABSENT)

    def __iter__(self) -> Iterator[str]:
        return (json.loads(key[len(self._start) :]) for key in self._scope.keys(self._start))

    def __len__(self) -> int:
        return len(self._scope.keys(self._start))
