"""One session's state in a database. A step locks and reads in one go, works in memory, and writes in one go."""

import json
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from hashlib import sha256
from math import ceil, inf
from threading import RLock
from time import monotonic
from typing import Any

from gatekeeper._gate.context import LASTING, SharedKey, State
from gatekeeper._store.address import StoreError
from gatekeeper._store.database import NEVER, Changes, Database, Opened, Pending, ScopeChange, Transaction, Wanted
from gatekeeper._store.scope import ScopeRows, ScopeState

_FIRST_SHARED_ROWS = 4
_SHARED_ROWS_IN_A_MISS = 512
_PER_SECOND = 10**6
_DAY = 86400


def digest_of(*parts: object) -> str:
    """A name of fixed length, which holds no customer's data."""
    return sha256(ascii(parts).encode()).hexdigest()[:32]


class SessionStore:
    """A `Store`. Its state can be used only inside `atomic`, the outermost of which is a transaction.

    `tidy` is called before a step if something in the database is due, with no lock held there.
    """

    def __init__(self, database: Database, session: str, tidy: Callable[[], None] | None = None) -> None:
        self.database, self.session = database, session
        self._tidy = tidy
        self._own = ScopeRows(f"session {digest_of(session)}", 1)
        self._lock = RLock()
        self._step: _Step | None = None

    def state(self, owner: str) -> State:
        return ScopeState(self._own, owner)

    def shared(self, key: SharedKey, *, lock: bool = True) -> State:
        return ScopeState(self._current.shared(key, lock=lock), "")

    def reserve(self, keys: Collection[SharedKey]) -> None:
        self._current.reserved.update(keys)

    @contextmanager
    def atomic(self) -> Iterator[None]:
        """Raises `StoreError`, and then nothing of the step is kept, unless the database's reply was lost."""
        address, start = self.database.address, monotonic()
        if not self._lock.acquire(timeout=address.deadline):
            raise address.failure(f"the session was busy for {address.deadline:g} s")
        try:
            if self._step is not None:
                yield
                return
            self._step = step = self._begin(start)
            try:
                yield
                step.commit(self.session)
            finally:
                self._step = None
                step.close()
        finally:
            self._lock.release()

    @property
    def is_new(self) -> bool:
        """Whether the database has nothing of this session."""
        return not self._own.version

    @property
    def expiry_has_come(self) -> bool:
        return self._current.has_expired()

    def now(self) -> float:
        """By the database's clock, when the latest lock was taken."""
        return self._current.now

    def sequence(self) -> int:
        """Higher than that of any earlier step on a scope that this one has locked."""
        return self._current.sequence()

    def record(self, lines: list[str]) -> None:
        self._current.records += ((self.sequence(), line) for line in lines)

    def note_pending(self, id: str, host_id: str | None, due: float = NEVER, entry: Any = None) -> None:
        listed = None if entry is None else json.dumps(entry)
        self._current.pending[id] = Pending(id, json.dumps(self.session), digest_of(host_id), min(due, NEVER), listed)

    def drop_pending(self, id: str) -> None:
        self._current.pending[id] = None

    def after_commit(self, action: Callable[[], object]) -> None:
        self._current.after_commit.append(action)

    def clear(self) -> None:
        """Delete the session. Its recording stays."""
        self._current.clear()

    @property
    def _current(self) -> "_Step":
        assert self._step is not None, "the store is used outside a transaction"
        return self._step

    def _begin(self, start: float) -> "_Step":
        step = _Step(self.database, self._own, start)
        if step.has_due and self._tidy is not None:
            step.close()
            self._tidy()
            step = _Step(self.database, self._own, start)
        return step


def drop_if_spent(database: Database, scope: str) -> None:
    """For a shared key that was found to have expired. It may have been charged since."""
    transaction = database.begin(database.address.deadline)
    try:
        transaction.open([Wanted(scope, True, 0, 1)])
        if transaction.has_expired(scope):
            transaction.commit(scope, Changes(0, "", [scope], [], [], [], []))
    finally:
        transaction.close()


class _Step:
    """After one failure nothing more is done: a gate may swallow the error, and half a step must not be kept."""

    def __init__(self, database: Database, own: ScopeRows, start: float) -> None:
        self._address, self._own = database.address, own
        self._transaction: Transaction = database.begin(self._address.deadline - (monotonic() - start))
        self._failure: StoreError | None = None
        self._locked: dict[SharedKey, ScopeRows] = {}
        self._glanced: dict[SharedKey, ScopeRows] = {}
        self._is_cleared = False
        self._sequence, self.now = 0, 0.0
        self.reserved: set[SharedKey] = set()
        self.records: list[tuple[int, str]] = []
        self.pending: dict[str, Pending | None] = {}
        self.after_commit: list[Callable[[], object]] = []
        try:
            self.has_due = self._open([(own, Wanted(own.name, True, own.version, database.rows_at_once))]).has_due
        except BaseException:
            self.close()
            raise

    def shared(self, key: SharedKey, *, lock: bool) -> ScopeRows:
        if key not in self._locked and (lock or key not in self._glanced):
            locking = {*self.reserved, *([key] if lock else ())} - self._locked.keys()
            # What concerns every key of a gate comes along, so that it costs no trip of its own.
            glancing = {each._replace(key=None) for each in (*locking, key)} - locking - {*self._locked, *self._glanced}
            scopes = {each: ScopeRows(_name(each), _SHARED_ROWS_IN_A_MISS) for each in (*locking, *glancing)}
            ordered = sorted(scopes, key=lambda each: scopes[each].name)
            self._open([(scopes[at], Wanted(scopes[at].name, at in locking, 0, _FIRST_SHARED_ROWS)) for at in ordered])
            for each, scope in scopes.items():
                (self._locked if each in locking else self._glanced)[each] = scope
        return self._locked[key] if key in self._locked else self._glanced[key]

    def sequence(self) -> int:
        if self._failure is not None:
            raise self._failure
        return self._sequence

    def has_expired(self) -> bool:
        return bool(self._guarded(self._transaction.has_expired, self._own.name))

    def clear(self) -> None:
        self._is_cleared, self.pending = True, {}
        self._own.clear()

    def commit(self, session: str) -> None:
        sequence, own, idle = self.sequence(), self._own, self._address.session_days * _DAY
        scopes = [
            ScopeChange(scope.name, None, _expiry(self.now, inf if _lasts(scope) else key.seconds), scope.changes())
            for key, scope in self._locked.items()
            if scope.version or scope.changes()
        ]
        rows = own.changes()
        if rows or self.records or self.pending or self._is_cleared or any(each.rows for each in scopes):
            if rows or not self._is_cleared:
                scopes.insert(0, ScopeChange(own.name, json.dumps(session), _expiry(self.now, idle), rows))
            settled = [id for id, each in self.pending.items() if each is None]
            pending, cleared = list(filter(None, self.pending.values())), [own.name] * self._is_cleared
            changes = Changes(sequence, os.urandom(8).hex(), cleared, scopes, pending, settled, self.records)
            self._transaction.commit(own.name, changes)
            own.settle(rows, sequence if rows or not self._is_cleared else 0)
        for action in self.after_commit:
            action()

    def close(self) -> None:
        self._own.end_transaction()
        self._transaction.close()

    def _open(self, reads: list[tuple[ScopeRows, Wanted]]) -> Opened:
        opened: Opened = self._guarded(self._transaction.open, [wanted for _, wanted in reads])
        for (scope, wanted), found in zip(reads, opened.scopes, strict=True):
            scope.refresh(found, wanted.most)
            scope.fetch = self._rows
        self.now = opened.now
        self._sequence = max(
            self._sequence, int(opened.now * _PER_SECOND), *(each.version + 1 for each in opened.scopes)
        )
        return opened

    def _rows(self, scope: str, start: str, most: int) -> Any:
        return self._guarded(self._transaction.rows, scope, start, most)

    def _guarded(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        self.sequence()
        try:
            return operation(*arguments)
        except StoreError as failure:
            self._failure = failure
            raise


def _name(key: SharedKey) -> str:
    return f"shared {digest_of(key.owner, key.key)}"


def _lasts(scope: ScopeRows) -> bool:
    return LASTING in ScopeState(scope, "")


def _expiry(now: float, seconds: float) -> float:
    """Rounded up, so that it seldom changes, and a database need not update its index."""
    step = max(seconds / 16, 1)
    return NEVER if seconds == inf else ceil((now + seconds) / step) * step
