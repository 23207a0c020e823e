"""A store in PostgreSQL, for any number of machines."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from importlib.resources import files
from time import monotonic, sleep
from typing import Any

from gatekeeper._store.address import StoreAddress, StoreError
from gatekeeper._store.database import (
    Changes,
    FormatError,
    FoundRows,
    Opened,
    Pending,
    Row,
    Wanted,
    refuse_newer_format,
)
from gatekeeper._store.postgres_connection import Connection, ConnectionLost, Pool

# Whatever the server's default is, each statement must see what was committed before it.
_BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED; "
_LOCK_FOR_TABLES = 0x474B5354
_NOW = "extract(epoch FROM statement_timestamp())::float8"
_LINES_AT_ONCE = 200
_SECONDS_BETWEEN_TRIES = 0.05
_encode = json.JSONEncoder(separators=(",", ":")).encode


class PostgresDatabase:
    rows_at_once = 20_000

    def __init__(self, address: StoreAddress, *, create: bool) -> None:
        self.address, self.create = address, create
        self.pool = Pool(address)

    def begin(self, seconds: float) -> "_PostgresTransaction":
        return _PostgresTransaction(self, seconds)

    def due(self, most: int) -> list[tuple[str, str | None]]:
        query = (
            f"(SELECT scope, session FROM gatekeeper_pending WHERE due <= {_NOW} ORDER BY due LIMIT {most}) UNION "
            f"(SELECT scope, session FROM gatekeeper_scopes WHERE expires <= {_NOW} ORDER BY expires LIMIT {most // 8})"
        )
        with closing(self.begin(self.address.deadline)) as transaction:
            return [(scope, session) for scope, session in transaction.run(query)]

    def pending(self, *, id: str | None = None, host_id: str | None = None) -> list[Pending]:
        wanted = "id = {}" if id else "host_id = {}" if host_id else "entry IS NOT NULL"
        query = f"SELECT id, session, host_id, due, entry FROM gatekeeper_pending WHERE {wanted} ORDER BY due, id"
        with closing(self.begin(self.address.deadline)) as transaction:
            rows = transaction.run(query, id or host_id or "")
        return [Pending(id, session, host, float(due), entry) for id, session, host, due, entry in rows]

    def records(self) -> Iterator[str]:
        query = "SELECT line FROM gatekeeper_records ORDER BY sequence, scope, position"
        with closing(self.begin(self.address.deadline)) as transaction:
            transaction.run(f"SET LOCAL idle_in_transaction_session_timeout = 0; DECLARE lines CURSOR FOR {query}")
            while True:
                transaction.seconds = self.address.deadline
                if not (rows := transaction.run(f"FETCH {_LINES_AT_ONCE} FROM lines")):
                    return
                yield from (line for (line,) in rows)


class _PostgresTransaction:
    def __init__(self, database: PostgresDatabase, seconds: float) -> None:
        self._database = database
        self.seconds = seconds
        """How much longer it may wait. The time that gates take does not count."""
        self._connection: Connection | None = None
        self._is_open = False

    def open(self, wanted: Sequence[Wanted]) -> Opened:
        scopes = ",".join(f'"{each.scope}"' for each in wanted)
        locks = ",".join(str(_lock_of(each.scope)) for each in wanted if each.lock)
        sinces = ",".join(str(each.since) for each in wanted)
        call = f"SELECT gatekeeper_open({{}}, {{}}, {{}}, {wanted[0].most}, {self._connection is None})"
        [(text,)] = self.run(call, *(f"{{{items}}}" for items in (scopes, locks, sinces)))
        now, has_due, found = json.loads(text)
        return Opened(now, has_due, [FoundRows(*each) for each in found])

    def rows(self, scope: str, start: str, most: int) -> Sequence[Row]:
        query = "SELECT key, value FROM gatekeeper_state WHERE scope = {} AND key >= {} AND value IS NOT NULL"
        return self.run(f"{query} ORDER BY key LIMIT {most}", scope, start)

    def has_expired(self, scope: str) -> bool:
        return bool(self.run(f"SELECT 1 FROM gatekeeper_scopes WHERE scope = {{}} AND expires <= {_NOW}", scope))

    def commit(self, scope: str, changes: Changes) -> None:
        rows = [(each.scope, *row) for each in changes.scopes for row in each.rows]
        parts = {
            "scopes": [each[:3] for each in changes.scopes],
            # A session's deletions stay, for other processes' caches to learn of.
            "rows": [row for row in rows if row[2] is not None or row[0] == scope],
            "dropped": [row for row in rows if row[2] is None and row[0] != scope],
            **{name: getattr(changes, name) for name in ("cleared", "pending", "settled", "records")},
        }
        given = _encode({name: items for name, items in parts.items() if items})
        try:
            self.run(
                f"SELECT gatekeeper_commit({{}}, {changes.sequence}, {{}}, {{}}); COMMIT", scope, changes.request, given
            )
        except ConnectionLost:
            if not self._was_committed(scope, changes.request):
                raise
        else:
            self._is_open = False

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection is None:
            return
        try:
            if self._is_open and connection.is_usable:
                with suppress(StoreError):
                    connection.run("ROLLBACK", monotonic() + self.seconds)
        finally:
            self._database.pool.give_back(connection)

    def run(self, statements: str, *texts: str) -> list[Any]:
        """Each `{}` stands for one of `texts`."""
        end = monotonic() + self.seconds
        try:
            if self._connection is None:
                return self._start(statements, texts, end)
            return self._connection.run(statements.format(*map(self._connection.literal, texts)), end)
        finally:
            self.seconds = end - monotonic()

    def _start(self, statements: str, texts: Sequence[str], end: float) -> list[Any]:
        """Nothing has been written yet, so a connection that the server has dropped can be replaced."""
        while True:
            connection, was_idle = self._database.pool.take(end)
            self._connection, self._is_open = connection, True
            try:
                if not connection.is_prepared:
                    self._prepare(connection, end)
                return connection.run(_BEGIN + statements.format(*map(connection.literal, texts)), end)
            except ConnectionLost:
                self.close()
                if not was_idle or monotonic() >= end:
                    raise

    def _prepare(self, connection: Connection, end: float) -> None:
        address, has_tables = self._database.address, "SELECT 1 WHERE to_regclass('gatekeeper_format') IS NOT NULL"
        if not connection.run(has_tables, end):
            if not self._database.create:
                raise FormatError("the database has no Gatekeeper store", address.shown, hint="check the URL")
            # Locked before the transaction, which then sees the tables that another process has made meanwhile.
            connection.run(f"SELECT pg_advisory_lock({_LOCK_FOR_TABLES})", end)
            try:
                if not connection.run(has_tables, end):
                    connection.run(files(__package__).joinpath("postgres.sql").read_text("utf-8"), end)
            finally:
                if connection.is_usable:
                    connection.run(f"SELECT pg_advisory_unlock({_LOCK_FOR_TABLES})", end)
        [(version,)] = connection.run("SELECT max(version) FROM gatekeeper_format", end)
        refuse_newer_format(int(version or 0), address)
        connection.is_prepared = True

    def _was_committed(self, scope: str, request: str) -> bool:
        """The lock is free only once the lost transaction has ended, one way or the other."""
        self.close()
        while self.seconds > 0:
            with suppress(StoreError), closing(self):
                lock = f"SELECT pg_advisory_xact_lock({_lock_of(scope)})"
                found = self.run(f"{lock}; SELECT requests FROM gatekeeper_scopes WHERE scope = {{}}", scope)
                return any(request in requests for (requests,) in found)
            sleep(_SECONDS_BETWEEN_TRIES)
            self.seconds -= _SECONDS_BETWEEN_TRIES
        return False


def _lock_of(scope: str) -> int:
    """A scope's name ends in a digest."""
    return int(scope[-15:], 16)
