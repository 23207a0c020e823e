"""Holding a mapped capture's events on disk until all are known, since an export may list them in any order."""

import json
import pickle
import sqlite3
from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, NamedTuple

from gatekeeper._capture.maps.directions import ListingDirections
from gatekeeper._capture.maps.left_out import LeftOutCall
from gatekeeper._model.events import Gap, Message, SessionEvent, ToolCall, ToolResult
from gatekeeper._model.values import parse_arguments

_LEFT_OUT = "something shaped like a tool call is left out by the map; select it, or list it in the map's ignore"
_UNPLACED = "it has no 'time', and its session's other records are not in order"
_TABLES = """
CREATE TABLE events (file, line, session, seconds, unit, listing, untimed, key, event);
CREATE TABLE calls (file, session, id, tool, arguments, key, claimed DEFAULT 0);
CREATE TABLE left_out (file, line, session, id, tool, arguments, quoted, settled DEFAULT 0);
CREATE TABLE losses (file, line, session, cause, calls);
CREATE TABLE links (trace PRIMARY KEY, session);
"""
_INDEXES = """
CREATE INDEX calls_by_id ON calls (session, id);
CREATE INDEX calls_by_arguments ON calls (session, arguments, claimed);
CREATE INDEX calls_by_tool ON calls (session, tool, claimed);
CREATE INDEX left_out_by_id ON left_out (id, arguments, session);
"""


class MappedEvent(NamedTuple):
    event: ToolCall | ToolResult | Message
    seconds: float | None
    unit: object
    """The record that has the time. Its events keep their order, whichever way the file runs."""
    key: str | None
    """Events of a session that share one are copies."""
    lasted: float = 0
    clock: tuple[str, float] | None = None
    """A time that the map does not name."""


class TraceLink(NamedTuple):
    trace: str
    session: str


class EventSpool:
    """Files are known by their number. Text is kept as JSON, since SQLite refuses lone surrogates."""

    def __init__(self, order: str | None) -> None:
        self.directions = ListingDirections()
        self._order = order
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.executescript(_TABLES)
        self._run = self._database.execute
        self._unit: object = None
        self._units = 0

    def close(self) -> None:
        self._database.close()

    def keep(self) -> None:
        self._database.commit()

    def drop_unkept(self) -> None:
        self._database.rollback()

    def add(self, file: int, line: int, item: MappedEvent | TraceLink | LeftOutCall) -> None:
        if isinstance(item, TraceLink):
            self._run("INSERT OR IGNORE INTO links VALUES (?, ?)", _texts(*item))
        elif isinstance(item, LeftOutCall):
            row = file, line, *_texts(item.session, item.id, item.tool), _digest(item.arguments), item.is_quoted
            self._run("INSERT INTO left_out VALUES (?, ?, ?, ?, ?, ?, ?, 0)", row)
        else:
            self._add_event(file, line, item)

    def _add_event(self, file: int, line: int, item: MappedEvent) -> None:
        event, key = item.event, item.key and _hash(item.key)
        is_new = item.unit is not self._unit
        self._unit, self._units = item.unit, self._units + is_new
        listing, seconds = self.directions.note(file, event.session, item.seconds, item.clock, is_new_record=is_new)
        place = None if seconds is None else seconds + item.lasted
        session, call_id, tool = _texts(event.session, getattr(event, "id", None), getattr(event, "tool", None))
        untimed = item.seconds is None and (tool is not None or isinstance(event, Message))
        row = file, line, session, place, self._units, listing, untimed, key, pickle.dumps(event)
        self._run("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
        if isinstance(event, ToolCall):
            call = file, session, call_id, tool, _digest(event.arguments), key
            self._run("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, 0)", call)

    def lose(self, file: int, line: int, cause: str, session: str | None = None, calls: int | None = None) -> None:
        self._run("INSERT INTO losses VALUES (?, ?, ?, ?, ?)", (file, line, *_texts(session, cause), calls))

    def settle(self) -> None:
        """Once every file has been added."""
        for table in ("events", "calls", "left_out", "losses"):
            link = f"SELECT session FROM links WHERE trace = {table}.session"
            self._run(f"UPDATE {table} SET session = ({link}) WHERE session IN (SELECT trace FROM links)")
        for table in ("events", "calls"):
            firsts = f"SELECT min(rowid) FROM {table} WHERE key NOTNULL GROUP BY session, key"
            self._run(f"DELETE FROM {table} WHERE key NOTNULL AND rowid NOT IN ({firsts})")
        if self._run("SELECT 1 FROM left_out").fetchone():
            self._database.executescript(_INDEXES)
            self._settle_left_out()
        if self._order == "time":
            self._database.create_function("falls", 1, self.directions.ever_falls)
            unplaced = "SELECT file, line, session, ?, 0 FROM events WHERE untimed AND falls(listing)"
            self._run(f"INSERT INTO losses {unplaced}", _texts(_UNPLACED))

    def _settle_left_out(self) -> None:
        """A repeat has a call's id. A quoted call may instead claim a call of its own, by arguments or else by tool."""
        same_tool = "(left_out.tool ISNULL OR tool = left_out.tool)"
        same_arguments = "(left_out.arguments ISNULL OR arguments = left_out.arguments)"
        repeat = f"session = left_out.session AND id = left_out.id AND {same_tool} AND {same_arguments}"
        self._run(f"UPDATE left_out SET settled = 1 WHERE EXISTS (SELECT 1 FROM calls WHERE {repeat})")
        read = "SELECT 1 FROM left_out WHERE id = calls.id AND session = calls.session AND settled"
        self._run(f"UPDATE calls SET claimed = 1 WHERE EXISTS ({read})")
        twin = "SELECT 1 FROM left_out AS other WHERE other.id = left_out.id AND other.arguments NOTNULL"
        self._run(f"UPDATE left_out SET settled = 1 WHERE quoted AND arguments ISNULL AND EXISTS ({twin})")
        self._run("CREATE TABLE quoted AS SELECT rowid AS number, * FROM left_out WHERE quoted AND NOT settled")
        for test in ("arguments = :arguments AND (:tool ISNULL OR tool = :tool)", "tool = :tool"):
            for number, *values in self._run(
                "SELECT number, session, id, tool, arguments FROM quoted ORDER BY id ISNULL"
            ):
                self._claim(number, dict(zip(("session", "id", "tool", "arguments"), values, strict=True)), test)
        once = "GROUP BY coalesce(id, rowid), arguments, CASE WHEN quoted THEN NULL ELSE rowid END"
        rows = f"SELECT file, line, session, min(rowid) FROM left_out WHERE NOT settled {once}"
        self._run(f"INSERT INTO losses SELECT file, line, session, ?, 1 FROM ({rows})", _texts(_LEFT_OUT))

    def _claim(self, number: int, shape: dict[str, Any], test: str) -> None:
        if self._run("SELECT settled FROM left_out WHERE rowid = ?", (number,)).fetchone()[0]:
            return
        # With no id, nothing tells a second call from a second mention.
        free = " AND claimed = 0" * (shape["id"] is not None or test.startswith("tool"))
        if call := self._run(f"SELECT rowid FROM calls WHERE session = :session AND {test}{free}", shape).fetchone():
            if free:
                self._run("UPDATE calls SET claimed = 1 WHERE rowid = ?", call)
            alike = "arguments IS :arguments AND quoted AND coalesce(tool = :tool, 1)"
            for copies in ("id = :id", "id ISNULL AND session = :session"):
                self._run(f"UPDATE left_out SET settled = 1 WHERE {copies} AND {alike}", shape)

    def losses(self) -> Iterator[tuple[int, int, str]]:
        rows = self._run("SELECT file, line, cause FROM losses ORDER BY file, line, rowid")
        return ((file, line, json.loads(cause)) for file, line, cause in rows)

    def events(self) -> Iterator[tuple[int, SessionEvent]]:
        """Each with its file. A loss leaves its gap at the start of its sessions, since its time is not known."""
        amount = "CASE WHEN count(calls) = count(*) THEN sum(calls) END"
        owned = f"SELECT session, min(file), {amount} FROM losses WHERE session NOTNULL GROUP BY session"
        for session, file, calls in self._run(owned):
            yield file, Gap(session=json.loads(session), calls=calls or None)
        ownerless = dict(self._run(f"SELECT file, {amount} FROM losses WHERE session ISNULL GROUP BY file"))
        touched = "SELECT DISTINCT session, file FROM events WHERE file IN (SELECT file FROM losses) ORDER BY 1, 2"
        for session, file in self._run(touched) if ownerless else ():
            if file in ownerless:
                yield file, Gap(session=json.loads(session), calls=ownerless[file])
        self._database.create_function("way", 1, self.directions.way)
        order = {"time": "seconds, unit * way(listing), ", "reversed": "-unit, "}.get(self._order or "", "")
        for file, session, pickled in self._run(f"SELECT file, session, event FROM events ORDER BY {order}rowid"):
            event = pickle.loads(pickled)
            event.session = json.loads(session)
            yield file, event


def _texts(*texts: str | None) -> tuple[str | None, ...]:
    return tuple(None if text is None else json.dumps(text) for text in texts)


def _digest(arguments: Any) -> bytes | None:
    return None if arguments is None else _hash(json.dumps(parse_arguments(arguments), sort_keys=True))


def _hash(text: str) -> bytes:
    return blake2b(text.encode(errors="surrogatepass"), digest_size=16).digest()
