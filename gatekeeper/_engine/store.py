"""Where a session's state lives."""

from collections.abc import Collection, Iterator, MutableMapping
from contextlib import AbstractContextManager
from math import inf
from threading import RLock
from time import time
from typing import Any, Protocol

from gatekeeper._gate.context import LASTING, SharedKey, State

DOUBTS = "engine/doubts"
"""Owns, for each reader whose state cannot be relied on, the reason."""
_FEW_KEYS = 1024


class Store(Protocol):
    """The state of one session under one policy, and its way to what all sessions share."""

    def state(self, owner: str) -> State:
        """The keys of one gate, or of the engine."""

    def shared(self, key: SharedKey, *, lock: bool = True) -> State:
        """What all sessions have under a key. Without `lock` it may only be read, and may be changing meanwhile."""

    def reserve(self, keys: Collection[SharedKey]) -> None:
        """Say which keys this step may lock, so that all are locked with the first, and in one order."""

    def atomic(self) -> AbstractContextManager[Any]:
        """Keeps every other user of this session out, so that deciding and charging are one step."""


class SharedMemory:
    """What the sessions of one process share. They all take its lock."""

    def __init__(self) -> None:
        self.lock = RLock()
        self.now: float | None = None
        """The time by which keys expire, where that is not the clock's."""
        self.used: set[tuple[str, str | None]] | None = None
        """If set, it collects the keys that are locked."""
        self._states: dict[tuple[str, str | None], tuple[State, float]] = {}
        """By owner and key alone, so that a tally outlives an edit of its window."""
        self._sweep_at = _FEW_KEYS

    def state(self, key: SharedKey, *, lock: bool) -> State:
        state, expiry = self._states.get(key[:2]) or ({}, -inf)
        if lock:
            now = time() if self.now is None else self.now
            if len(self._states) >= self._sweep_at:
                self._states = {each: kept for each, kept in self._states.items() if not _is_spent(*kept, now)}
                self._sweep_at = max(_FEW_KEYS, 2 * len(self._states))
            self._states[key[:2]] = state, max(expiry, now + key.seconds if key.seconds < inf else inf)
            if self.used is not None:
                self.used.add(key[:2])
        return state


def _is_spent(state: State, expiry: float, now: float) -> bool:
    return not state or (expiry < now and LASTING not in state)


class MemoryStore:
    """State that lasts as long as the object does. Without `shared`, it shares with no other session."""

    __slots__ = ("_lock", "_shared", "_states")

    def __init__(self, shared: SharedMemory | None = None) -> None:
        self._states: dict[str, State] = {}
        self._shared = shared
        self._lock = RLock() if shared is None else shared.lock

    def state(self, owner: str) -> State:
        state = self._states.get(owner)
        return self._states.setdefault(owner, {}) if state is None else state

    def copy(self) -> "MemoryStore":
        """Of what is the session's own. No value is ever changed in place, so both can hold the same ones."""
        other = MemoryStore()
        other._states = {owner: dict(state) for owner, state in self._states.items()}
        return other

    def shared(self, key: SharedKey, *, lock: bool = True) -> State:
        self._shared = self._shared or SharedMemory()
        return self._shared.state(key, lock=lock)

    def reserve(self, keys: Collection[SharedKey]) -> None:
        pass

    def atomic(self) -> AbstractContextManager[Any]:
        return self._lock


class TwinStore:
    """A second set of state in the same store, under a prefix. The `untwinned` owners keep their usual state."""

    def __init__(self, base: Store, prefix: str, untwinned: Collection[str] = ()) -> None:
        self._base, self._prefix, self._untwinned = base, prefix, untwinned
        self.atomic = base.atomic

    def state(self, owner: str) -> State:
        return self._base.state(self._twin(owner))

    def shared(self, key: SharedKey, *, lock: bool = True) -> State:
        return self._base.shared(key._replace(owner=self._twin(key.owner)), lock=lock)

    def reserve(self, keys: Collection[SharedKey]) -> None:
        self._base.reserve([key._replace(owner=self._twin(key.owner)) for key in keys])

    def _twin(self, owner: str) -> str:
        return owner if owner in self._untwinned else f"{self._prefix}/{owner}"


class OtherSessionStore(TwinStore):
    """A second session in the same store, which shares with the first what all sessions do."""

    def shared(self, key: SharedKey, *, lock: bool = True) -> State:
        return self._base.shared(key, lock=lock)


class ScratchStore:
    """Reads through to another store and keeps every write to itself."""

    def __init__(self, base: Store) -> None:
        self._base = base
        self._states: dict[str | SharedKey, ScratchState] = {}
        self.atomic, self.reserve = base.atomic, base.reserve

    def state(self, owner: str) -> State:
        return self._states.setdefault(owner, ScratchState(self._base.state(owner)))

    def shared(self, key: SharedKey, *, lock: bool = True) -> State:
        if key in self._states or lock:
            return self._states.setdefault(key, ScratchState(self._base.shared(key)))
        return self._base.shared(key, lock=False)

    def commit(self) -> None:
        """Make the writes in the other store after all."""
        for state in self._states.values():
            state.commit()


_DELETED = object()


class ScratchState(MutableMapping[str, Any]):
    """One owner's keys in a `ScratchStore`."""

    def __init__(self, base: State) -> None:
        self._base = base
        self.changes: dict[str, Any] = {}

    def commit(self) -> None:
        for key, value in self.changes.items():
            if value is _DELETED:
                self._base.pop(key, None)
            else:
                self._base[key] = value

    def __getitem__(self, key: str) -> Any:
        value = self.changes[key] if key in self.changes else self._base[key]
        if value is _DELETED:
            raise KeyError(key)
        return value

    def __setitem__(self, key: str, value: Any) -> None:
        self.changes[key] = value

    def __delitem__(self, key: str) -> None:
        self[key]
        self.changes[key] = _DELETED

    def __iter__(self) -> Iterator[str]:
        return (key for key in dict.fromkeys([*self._base, *self.changes]) if self.changes.get(key) is not _DELETED)

    def __len__(self) -> int:
        return sum(1 for _ in self)
