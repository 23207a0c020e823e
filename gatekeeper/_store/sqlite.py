"""A store in one SQLite file, for the processes of one machine."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH103, PTH110, PTH120

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from threading import Lock
from time import monotonic, time
from typing import Any

from gatekeeper._store.address import StoreAddress
from gatekeeper._store.database import (
    FORMAT_VERSION,
    Changes,
    FormatError,
    FoundRows,
    Opened,
    Pending,
    Row,
    Wanted,
    refuse_newer_format,
)
from gatekeeper._store.file_lock import locked_file, unlock

_APPLICATION_ID = 0x474B5354
_TABLES = (
    "CREATE TABLE scopes (scope TEXT PRIMARY KEY, session TEXT, version INT, born INT, expires REAL) WITHOUT ROWID",
    "CREATE INDEX scopes_by_expiry ON scopes (expires)",
    "CREATE TABLE state (scope TEXT, key TEXT, value TEXT, version INT, PRIMARY KEY (scope, key))",
    "CREATE INDEX state_by_version ON state (scope, version) WHERE version > 0",
    "CREATE TABLE pending (id TEXT PRIMARY KEY, session TEXT, host_id TEXT, due REAL, entry TEXT, scope TEXT)",
    *(f"CREATE INDEX pending_by_{column} ON pending ({column})" for column in ("due", "host_id", "scope")),
    "CREATE TABLE records (sequence INT, scope TEXT, position INT, line TEXT, PRIMARY KEY (sequence, scope, position))",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_DUE = (
    "SELECT * FROM (SELECT scope, session FROM pending WHERE due <= :now ORDER BY due LIMIT :most) UNION "
    "SELECT * FROM (SELECT scope, session FROM scopes WHERE expires <= :now ORDER BY expires LIMIT :few)"
)
_CHANGED = "SELECT key, value FROM state WHERE scope = ? AND version > ? AND version > 0 LIMIT ?"
_FROM_KEY = "SELECT key, value FROM state WHERE scope = ? AND key >= ? AND value IS NOT NULL ORDER BY key LIMIT ?"
_PUT_SCOPE = (
    "INSERT INTO scopes VALUES (?, ?, ?, ?, ?) "
    "ON CONFLICT DO UPDATE SET version = excluded.version, expires = max(expires, excluded.expires)"
)
_PUT_ROW = (
    "INSERT INTO state VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value, version = excluded.version"
)


class SqliteDatabase:
    """Transactions take turns on a lock file, since SQLite's own waiting lets a busy writer starve the others."""

    rows_at_once = 200

    def __init__(self, address: StoreAddress, *, create: bool) -> None:
        self.address, self._create = address, create
        self._process, self._turn = os.getpid(), Lock()
        self._connection: sqlite3.Connection | None = None
        self._inherited: list[object] = []

    def begin(self, seconds: float) -> "_SqliteTransaction":
        if self._process != os.getpid():
            # Closing a parent's connection here would drop its locks.
            self._inherited.append(self._connection)
            self._process, self._turn, self._connection = os.getpid(), Lock(), None
        end, turn = monotonic() + seconds, self._turn
        if not turn.acquire(timeout=max(seconds, 0)):
            raise self.address.failure(f"it was busy for {self.address.deadline:g} s")
        file = None
        try:
            with self._translated():
                self._make_file()
                file = locked_file(f"{self.address.location}-lock", end - monotonic())
                connection = self._connection = self._connection or self._connect(prepare=True)
                connection.execute(f"PRAGMA busy_timeout = {max(int((end - monotonic()) * 1000), 1)}")
                connection.execute("BEGIN IMMEDIATE")
        except BaseException:
            self._disconnect()
            self._end(file, turn)
            raise
        return _SqliteTransaction(self, connection, file, turn)

    def due(self, most: int) -> list[tuple[str, str | None]]:
        return list(self._read(_DUE, {"now": time(), "most": most, "few": most // 8}))

    def pending(self, *, id: str | None = None, host_id: str | None = None) -> list[Pending]:
        wanted = "id = :id" if id else "host_id = :host_id" if host_id else "entry IS NOT NULL"
        query = f"SELECT id, session, host_id, due, entry FROM pending WHERE {wanted} ORDER BY due, id"
        return [Pending(*row) for row in self._read(query, {"id": id, "host_id": host_id})]

    def records(self) -> Iterator[str]:
        return (line for (line,) in self._read("SELECT line FROM records ORDER BY sequence, scope, position", {}))

    def _read(self, query: str, values: dict[str, Any]) -> Iterator[Any]:
        with self._translated():
            if self._create and self._connection is None:
                self.begin(self.address.deadline).close()
            self._make_file()
            with closing(self._connect(prepare=False)) as connection:
                yield from connection.execute(query, values)

    def _make_file(self) -> None:
        """Only its owner may read it. SQLite gives its other files the same mode."""
        path = self.address.location
        if self._connection is None and not os.path.exists(path):
            if not self._create:
                raise self.address.failure("there is no such file")
            os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))

    def _connect(self, *, prepare: bool) -> sqlite3.Connection:
        address = self.address
        connection = sqlite3.connect(address.location, address.deadline, isolation_level=None, check_same_thread=False)
        try:
            (mark,), (tables,), (version,) = (
                connection.execute(query).fetchone()
                for query in ("PRAGMA application_id", "SELECT count(*) FROM sqlite_master", "PRAGMA user_version")
            )
            if mark != _APPLICATION_ID and (tables or not (prepare and self._create)):
                raise FormatError("the file is not a Gatekeeper store", address.shown, hint="name a file of its own")
            refuse_newer_format(version, address)
            if not tables:
                connection.executescript(f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {'; '.join(_TABLES)}; COMMIT")
            # A killed process loses nothing. Only a power cut can lose the last steps.
            connection.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            connection.close()
            raise
        return connection

    def _disconnect(self) -> None:
        connection, self._connection = self._connection, None
        if connection is not None:
            with suppress(sqlite3.Error):
                connection.close()

    def _end(self, file: int | None, turn: Lock) -> None:
        try:
            if self._connection is not None:
                self._connection.rollback()
        except sqlite3.Error:
            self._disconnect()
        finally:
            if file is not None:
                unlock(file)
            turn.release()

    @contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as failure:
            if failure.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
                raise FormatError("the file is not a Gatekeeper store", self.address.shown) from None
            raise self.address.failure(failure) from None
        except OSError as failure:
            raise self.address.failure((failure.strerror or str(failure)).lower()) from None


class _SqliteTransaction:
    """It has the whole file to itself, so it needs no other lock."""

    def __init__(self, database: SqliteDatabase, connection: sqlite3.Connection, file: int, turn: Lock) -> None:
        self._database, self._connection = database, connection
        self._held: tuple[int, Lock] | None = file, turn
        self._run = connection.execute

    def open(self, wanted: Sequence[Wanted]) -> Opened:
        with self._database._translated():
            now = time()
            has_due = self._run(_DUE, {"now": now, "most": 1, "few": 1}).fetchone() is not None
            return Opened(now, has_due, list(map(self._found, wanted)))

    def rows(self, scope: str, start: str, most: int) -> Sequence[Row]:
        with self._database._translated():
            return self._run(_FROM_KEY, (scope, start, most)).fetchall()

    def has_expired(self, scope: str) -> bool:
        with self._database._translated():
            return bool(self._run("SELECT 1 FROM scopes WHERE scope = ? AND expires <= ?", (scope, time())).fetchone())

    def commit(self, scope: str, changes: Changes) -> None:
        sequence, each = changes.sequence, self._connection.executemany
        with self._database._translated():
            for table in ("scopes", "state", "pending") if changes.cleared else ():
                each(f"DELETE FROM {table} WHERE scope = ?", zip(changes.cleared))
            for name, session, expires, rows in changes.scopes:
                self._run(_PUT_SCOPE, (name, session, sequence, sequence, expires))
                each(_PUT_ROW, [(name, key, value, sequence if session else 0) for key, value in rows])
                if session is None:
                    each(
                        "DELETE FROM state WHERE scope = ? AND key = ?", [(name, key) for key, it in rows if it is None]
                    )
            if changes.pending or changes.settled:
                each("REPLACE INTO pending VALUES (?, ?, ?, ?, ?, ?)", [(*row, scope) for row in changes.pending])
                each("DELETE FROM pending WHERE id = ?", zip(changes.settled))
            for position, (number, line) in enumerate(changes.records):
                self._run("INSERT INTO records VALUES (?, ?, ?, ?)", (number, scope, position, line))
            self._run("COMMIT")

    def close(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            self._database._end(*held)

    def _found(self, wanted: Wanted) -> FoundRows:
        scope, _, since, most = wanted
        version, born = self._run("SELECT version, born FROM scopes WHERE scope = ?", (scope,)).fetchone() or (0, 0)
        if version in (0, since):
            return FoundRows(version, born, ())
        read = self._run(_CHANGED, (scope, since, most)) if since >= born else self._run(_FROM_KEY, (scope, "", most))
        return FoundRows(version, born, read.fetchall())
