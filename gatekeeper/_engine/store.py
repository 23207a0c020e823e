"""Where a session's state lives."""

from collections.abc import Collection, Iterator, MutableMapping
from contextlib import AbstractContextManager
from threading import RLock
from typing import Any, Protocol

from gatekeeper._gate.history import State


class Store(Protocol):
    """The state of one session under one policy."""

    def state(self, owner: str) -> State:
        """The keys of one gate, or of the engine."""

    def atomic(self) -> AbstractContextManager[Any]:
        """Keeps every other user of this session out, so that deciding and charging are one step."""


class MemoryStore:
    """State that lasts as long as the object does."""

    __slots__ = ("_lock", "_states")

    def __init__(self) -> None:
        self._states: dict[str, State] = {}
        self._lock = RLock()

    def state(self, owner: str) -> State:
        state = self._states.get(owner)
        return self._states.setdefault(owner, {}) if state is None else state

    def atomic(self) -> AbstractContextManager[Any]:
        return self._lock


class TwinStore:
    """A second set of state in the same store, under a prefix. The `shared` owners have no twin."""

    def __init__(self, base: Store, prefix: str, shared: Collection[str] = ()) -> None:
        self._base, self._prefix, self._shared = base, prefix, shared
        self.atomic = base.atomic

    def state(self, owner: str) -> State:
        return self._base.state(owner if owner in self._shared else f"{self._prefix}/{owner}")


class ScratchStore:
    """Reads through to another store and keeps every write to itself."""

    def __init__(self, base: Store) -> None:
        self._base = base
        self._states: dict[str, ScratchState] = {}
        self.atomic = base.atomic

    def state(self, owner: str) -> State:
        return self._states.setdefault(owner, ScratchState(self._base.state(owner)))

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
