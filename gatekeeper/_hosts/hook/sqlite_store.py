"""One session's state in an SQLite file, shared by the processes that judge its events."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH100, PTH110, PTH120

import json
import os
import sqlite3
from collections.abc import Collection, Iterator, MutableMapping
from contextlib import contextmanager
from typing import Any

from gatekeeper._gate.context import SharedKey, State
from gatekeeper._hosts.hook.folders import file_in, private_folder, remove_idle
from gatekeeper._model.errors import GatekeeperError

FORMAT_VERSION = 1
"""Raise it with any change to the table, or to what the engine and the gates keep in it."""
_TABLE = "CREATE TABLE IF NOT EXISTS state (owner TEXT, key TEXT, value TEXT, UNIQUE (owner, key))"


def session_file(state: str, policy: str, session: str) -> str:
    """A file of its own for each session, so that one which is busy or damaged holds up no other.

    The policy's absolute path counts as given, with links not followed, so that repointing a link refills no budget.
    """
    path = session_path(state, policy, session)
    if not os.path.exists(path):
        remove_idle(os.path.dirname(path))
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))
    return path


def session_path(state: str, policy: str, session: str) -> str:
    # Links are not followed: pointing one at a new version of the policy must refill no budget.
    return file_in(private_folder(state, "sessions"), ".sqlite", os.path.abspath(policy), session)


class SqliteStore:
    """A `Store` for one thread. The outermost `atomic` is a transaction, which waits `patience` seconds for others."""

    def __init__(self, path: str, patience: float) -> None:
        self._path = path
        self._database = sqlite3.connect(path, timeout=patience, isolation_level=None)
        self._depth = 0
        self._failure: sqlite3.Error | None = None

    def state(self, owner: str) -> State:
        return _SqliteState(self, owner)

    def shared(self, key: SharedKey, *, lock: bool = True) -> State:
        raise GatekeeperError("one session's file can hold nothing that sessions share")

    def reserve(self, keys: Collection[SharedKey]) -> None:
        pass

    def entries(self) -> list[list[Any]]:
        """Each owner, key and value."""
        return [list(map(json.loads, row)) for row in self.run("SELECT owner, key, value FROM state")]

    @contextmanager
    def atomic(self) -> Iterator[None]:
        self._depth += 1
        try:
            if self._depth == 1:
                self._failure = None
                # The journal still undoes a killed process's work. Waiting for the disk would only help in a power cut.
                self.run("PRAGMA synchronous = OFF")
                self.run("BEGIN IMMEDIATE")
                self._require_format()
            yield
            if self._depth == 1:
                self.run("COMMIT")
        finally:
            self._depth -= 1
            if not self._depth:
                self._database.rollback()

    def _require_format(self) -> None:
        [(version,)] = self.run("PRAGMA user_version")
        if version > FORMAT_VERSION:
            problem = f"the session's state has format version {version}, and this release reads up to {FORMAT_VERSION}"
            raise GatekeeperError(problem, self._path, hint="upgrade Gatekeeper, or start a new session")
        if not version:
            self.run(_TABLE)
            self.run(f"PRAGMA user_version = {FORMAT_VERSION}")

    def run(self, statement: str, *values: str) -> list[Any]:
        """After one failure nothing more is run: a gate may swallow the error, and half a step must not be kept."""
        if self._failure is None:
            try:
                return self._database.execute(statement, values).fetchall()
            except sqlite3.Error as failure:
                self._failure = failure
        raise GatekeeperError(f"the session's state cannot be used: {self._failure}", self._path)

    def close(self) -> None:
        self._database.close()


class _SqliteState(MutableMapping[str, Any]):
    """Only the keys that are asked for are read. Names are kept as JSON, which can hold a lone surrogate."""

    def __init__(self, store: SqliteStore, owner: str) -> None:
        self._run = store.run
        self._owner = json.dumps(owner)

    def __getitem__(self, key: str) -> Any:
        for (value,) in self._run("SELECT value FROM state WHERE owner = ? AND key = ?", self._owner, json.dumps(key)):
            return json.loads(value)
        raise KeyError(key)

    def __setitem__(self, key: str, value: Any) -> None:
        statement = "INSERT INTO state VALUES (?, ?, ?) ON CONFLICT (owner, key) DO UPDATE SET value = excluded.value"
        self._run(statement, self._owner, json.dumps(key), json.dumps(value))

    def __delitem__(self, key: str) -> None:
        self[key]
        self._run("DELETE FROM state WHERE owner = ? AND key = ?", self._owner, json.dumps(key))

    def __iter__(self) -> Iterator[str]:
        rows = self._run("SELECT key FROM state WHERE owner = ? ORDER BY rowid", self._owner)
        return (json.loads(key) for (key,) in rows)

    def __len__(self) -> int:
        return int(self._run("SELECT count(*) FROM state WHERE owner = ?", self._owner)[0][0])

    def __bool__(self) -> bool:
        return bool(self._run("SELECT 1 FROM state WHERE owner = ? LIMIT 1", self._owner))
