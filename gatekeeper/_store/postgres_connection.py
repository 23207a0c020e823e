"""Connections to PostgreSQL on which no request outlasts its deadline, even if the server has stopped answering."""

import os
import select
from concurrent.futures import Future
from math import ceil
from threading import BoundedSemaphore, Thread
from time import monotonic

import psycopg
from psycopg.pq import DiagnosticField, Escaping, ExecStatus

from gatekeeper._store.address import StoreAddress, StoreError

_MOST_CONNECTIONS = 16
_LEAST_IDLE_SECONDS = 10


class ConnectionLost(StoreError):
    """What was last sent may or may not have been done."""


class Connection:
    """psycopg's own calls wait for ever, so requests go through its libpq layer."""

    def __init__(self, address: StoreAddress) -> None:
        self._address = address
        self._connection = psycopg.connect(
            address.location, autocommit=True, connect_timeout=ceil(address.deadline), client_encoding="utf8"
        )
        self._libpq = self._connection.pgconn
        self._escaping = Escaping(self._libpq)
        self.is_prepared = False

    @property
    def is_usable(self) -> bool:
        return not self._connection.closed

    def literal(self, text: str) -> str:
        return self._escaping.escape_literal(text.encode()).decode()

    def run(self, statements: str, end: float) -> list[list[str | None]]:
        """One round trip, by the monotonic time `end`. Gives the rows of the last statement that has any."""
        libpq, rows, problem = self._libpq, list[list[str | None]](), None
        try:
            libpq.send_query(statements.encode())
            while libpq.flush():
                self._wait(select.POLLIN | select.POLLOUT, end)
            while True:
                while libpq.is_busy():
                    self._wait(select.POLLIN, end)
                if (result := libpq.get_result()) is None:
                    break
                if result.status == ExecStatus.TUPLES_OK:
                    cells = (
                        [result.get_value(row, at) for at in range(result.nfields)] for row in range(result.ntuples)
                    )
                    rows = [[None if cell is None else cell.decode() for cell in row] for row in cells]
                elif result.status == ExecStatus.FATAL_ERROR:
                    said = result.error_field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message
                    problem = problem or said.decode(errors="replace")
            if self._connection.closed:
                raise psycopg.OperationalError("the connection was lost")
        except BaseException as failure:
            self.close()
            if isinstance(failure, (psycopg.Error, OSError)):
                raise ConnectionLost(*self._address.failure(problem or failure).args) from None
            raise
        if problem is not None:
            raise self._address.failure(problem)
        return rows

    def close(self) -> None:
        self._connection.close()

    def _wait(self, events: int, end: float) -> None:
        poll = select.poll()
        poll.register(self._libpq.socket, events)
        if not poll.poll(max(end - monotonic(), 0) * 1000):
            raise TimeoutError(f"it gave no answer within {self._address.deadline:g} s")
        self._libpq.consume_input()


class Pool:
    def __init__(self, address: StoreAddress) -> None:
        self._address = address
        self._start_afresh()

    def take(self, end: float) -> tuple[Connection, bool]:
        """With whether it has been used before, and so may have been closed by the server since."""
        if self._process != os.getpid():
            self._start_afresh()
        if not self._room.acquire(timeout=max(end - monotonic(), 0)):
            raise self._address.failure(f"every connection was busy for {self._address.deadline:g} s")
        try:
            try:
                return self._idle.pop(), True
            except IndexError:
                return self._connect(end), False
        except BaseException:
            self._room.release()
            raise

    def give_back(self, connection: Connection) -> None:
        if connection.is_usable:
            self._idle.append(connection)
        self._room.release()

    def _start_afresh(self) -> None:
        """psycopg leaves a connection open that a forked child lets go of."""
        self._process, self._room = os.getpid(), BoundedSemaphore(_MOST_CONNECTIONS)
        self._idle: list[Connection] = []

    def _connect(self, end: float) -> Connection:
        """On a thread, since a name can take any time to look up, and libpq waits at least two seconds."""
        address, made = self._address, Future[Connection]()

        def connect() -> None:
            try:
                made.set_result(Connection(address))
            except Exception as failure:
                made.set_exception(failure)

        Thread(target=connect, daemon=True).start()
        try:
            connection = made.result(max(end - monotonic(), 0))
        except TimeoutError:
            made.add_done_callback(lambda late: None if late.exception() else late.result().close())
            raise address.failure(f"it gave no answer within {address.deadline:g} s") from None
        except (psycopg.Error, ValueError) as failure:
            raise address.failure(failure) from None
        # So that the server stops waiting too, and frees the locks of a client that has frozen.
        wait, idle = address.deadline * 1000, max(2 * address.deadline, _LEAST_IDLE_SECONDS) * 1000
        settings = f"SET lock_timeout = {ceil(wait)}; SET idle_in_transaction_session_timeout = {ceil(idle)}"
        connection.run(f"{settings}; SET extra_float_digits = 3", end)
        return connection
