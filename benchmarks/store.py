"""What a check costs in a store: round trips, growth with the charges kept, and speed beside a bare transaction."""

import argparse
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from measuring import best_of, own_postgres, report

from gatekeeper import Guard, Policy

POLICY = """
[[gate]]
id = "daily"
type = "budget"
tools = ["refund"]
scope = "shared"
key = "caller.customer"
arg = "amount"
max_total = 1e12
window = "24h"

[[gate]]
type = "argument_limit"
tools = ["search"]
arg = "limit"
max = 50
"""
CALLS_IN_A_SESSION = 20
CALLS_IN_A_ROUND = 1000


class Shop:
    """One customer, whose conversations all spend of one budget."""

    def __init__(self, folder, store, customer):
        (file := Path(folder, "policy.toml")).write_text(POLICY)
        self.guard, self.customer, self.sessions = Guard(Policy.load(file), store=store), customer, count()
        self.refund = self.guard.tool(lambda amount: None, name="refund")
        self.search = self.guard.tool(lambda limit: None, name="search")

    def seconds_for_each(self, calls, tool=None):
        start = perf_counter()
        for _ in range(calls // CALLS_IN_A_SESSION):
            with self.guard.session(f"{self.customer} {next(self.sessions)}", caller={"customer": self.customer}):
                for _ in range(CALLS_IN_A_SESSION):
                    (tool or self.refund)(1)
        return (perf_counter() - start) / calls


@contextmanager
def counted_round_trips():
    from gatekeeper._store.postgres_connection import Connection

    trips, run = [], Connection.run
    Connection.run = lambda *arguments: trips.append(None) or run(*arguments)
    try:
        yield trips
    finally:
        Connection.run = run


def bare_postgres(url, stack):
    import psycopg

    connection = stack.enter_context(psycopg.connect(url))
    connection.execute("CREATE TABLE bare AS SELECT 1 AS id, 0 AS total")
    connection.commit()
    return connection


def bare_sqlite(folder, stack):
    import sqlite3

    connection = stack.enter_context(closing(sqlite3.connect(Path(folder, "bare.db"))))
    connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")
    connection.execute("CREATE TABLE bare AS SELECT 1 AS id, 0 AS total")
    return connection


def seconds_for_a_bare_transaction(connection):
    start = perf_counter()
    for _ in range(CALLS_IN_A_ROUND):
        connection.execute("UPDATE bare SET total = total + 1 WHERE id = 1")
        connection.commit()
    return (perf_counter() - start) / CALLS_IN_A_ROUND


def measure(folder, store, bare, charges, target):
    busy, fresh = Shop(folder, store, "busy"), (Shop(folder, store, f"new {number}") for number in count())
    busy.seconds_for_each(charges)
    first, late, floor = best_of(
        5,
        lambda: next(fresh).seconds_for_each(CALLS_IN_A_ROUND),
        lambda: busy.seconds_for_each(CALLS_IN_A_ROUND),
        lambda: seconds_for_a_bare_transaction(bare),
    )
    report(f"cost after {charges:,} charges, against the first {CALLS_IN_A_ROUND:,}", f"{late / first:.2f}", "about 1")
    report("checks a second", f"{1 / late:,.0f}")
    report("bare one-row transactions a second", f"{1 / floor:,.0f}")
    report("checks against bare transactions", f"{floor / late:.2f}", target)
    return busy


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--charges", type=int, default=100_000)
    charges = parser.parse_args().charges
    with TemporaryDirectory() as folder, ExitStack() as stack:
        print("SQLite, one shared key")
        measure(folder, f"sqlite:///{folder}/store.db", bare_sqlite(folder, stack), charges, "")
        if not (url := own_postgres(stack)):
            print("PostgreSQL is not installed, and was not measured")
            return
        print("PostgreSQL on loopback, one shared key")
        shop = measure(folder, url, bare_postgres(url, stack), charges, "at least 0.33")
        for name, tool, target in (("a check", shop.refund, "at most 3"), ("a stateless call", shop.search, "0")):
            with counted_round_trips() as trips:
                shop.seconds_for_each(CALLS_IN_A_ROUND, tool)
            report(f"round trips for {name}", f"{len(trips) / CALLS_IN_A_ROUND:.2f}", target)


if __name__ == "__main__":
    main()
