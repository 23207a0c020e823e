"""What a database must do for a store. It knows scopes of rows, and nothing of policies.

A scope is one session, or one shared key. Its version is the sequence number of its last change.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol, TypeAlias

from gatekeeper._store.address import StoreAddress, StoreError

FORMAT_VERSION = 1
"""Raise it with any change to the tables, or to what the engine and the gates keep in them."""
NEVER = 1e18
"""As a time at which something is due."""

Row: TypeAlias = tuple[str, str | None]
"""A key and its value, which is None where it was deleted."""


class Wanted(NamedTuple):
    """Up to `most` rows of a scope, in the order of their keys. With `since`, only the changes after that version."""

    scope: str
    lock: bool
    since: int
    most: int


class FoundRows(NamedTuple):
    version: int
    born: int
    """Its first version. If that is later than `since`, the rows are all of it, and not changes."""
    rows: Sequence[Row]


class Opened(NamedTuple):
    now: float
    """By the database's clock, after the locks were taken."""
    has_due: bool
    """Whether `due` would give anything."""
    scopes: Sequence[FoundRows]


class ScopeChange(NamedTuple):
    scope: str
    session: str | None
    """Its id as JSON, if the scope is a session. Only a session's rows have versions, for caches to go by."""
    expires: float
    rows: Sequence[Row]


class Pending(NamedTuple):
    """A call that is paused. The session's state has the last word, and this is only a way to find it."""

    id: str
    session: str
    host_id: str
    due: float
    entry: str | None
    """For an ask that nobody has answered, or whose answer no process has taken up: what to list, as JSON."""


class Changes(NamedTuple):
    sequence: int
    request: str
    """Tells, after a lost reply, whether they were committed."""
    cleared: Sequence[str]
    """Scopes to delete first, with their rows and pending calls."""
    scopes: Sequence[ScopeChange]
    """The transaction's own comes first, unless it is cleared."""
    pending: Sequence[Pending]
    settled: Sequence[str]
    records: Sequence[tuple[int, str]]
    """Lines of the recording, each with its sequence number."""


class Transaction(Protocol):
    """Each method raises `StoreError`, and all together wait no longer than the address's deadline."""

    def open(self, wanted: Sequence[Wanted]) -> Opened:
        """Lock in the order given, and then read."""

    def rows(self, scope: str, start: str, most: int) -> Sequence[Row]:
        """Those from this key on."""

    def has_expired(self, scope: str) -> bool: ...

    def commit(self, scope: str, changes: Changes) -> None: ...

    def close(self) -> None:
        """Undo whatever was not committed. It never raises."""


class Database(Protocol):
    address: StoreAddress
    rows_at_once: int
    """The most rows of a session to read before any is asked for."""

    def begin(self, seconds: float) -> Transaction: ...

    def due(self, most: int) -> list[tuple[str, str | None]]:
        """Each scope that has expired or has a pending call that is due, with its session."""

    def pending(self, *, id: str | None = None, host_id: str | None = None) -> list[Pending]:
        """The one with this id, those with this host's id, or else all that have an entry. The soonest due first."""

    def records(self) -> Iterator[str]:
        """The recording as it stood at one moment, in the order decided."""


def refuse_newer_format(version: int, address: StoreAddress) -> None:
    if version > FORMAT_VERSION:
        problem = f"the store has format version {version}, and this release reads up to {FORMAT_VERSION}"
        raise FormatError(problem, address.shown, hint="upgrade Gatekeeper")


class FormatError(StoreError):
    """Waiting will not mend it."""
