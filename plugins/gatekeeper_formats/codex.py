"""Codex's logs, read as its hook would have seen the session.

A call that the hook refused is `denied`, and has no arguments if a script computed them. Calls that start together may
be in another order than the hook saw. In older logs, the end of a tool whose call is missing leaves a gap.
"""

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from gatekeeper.plugin import Gap, Lineage, SessionInfo, Turn
from gatekeeper_formats._codex_exec import exec_call, exec_remarks, exec_result
from gatekeeper_formats._codex_family import ThreadFamily
from gatekeeper_formats._codex_runs import run_of
from gatekeeper_formats._codex_thread import CodexThread
from gatekeeper_formats._items import kind_of
from gatekeeper_formats._steps import identifier, listed, mapping, moment, tokens, unknown, word
from gatekeeper_formats._transcript import TranscriptReader
from gatekeeper_formats._unread import accounted, passed_over

_HOUSEKEEPING = ("compacted", "world_state", "inter_agent_communication_metadata", "token_usage_record")
_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", *_HOUSEKEEPING)
_EXEC_EVENTS = ("turn.started", "turn.completed", "turn.failed", "item.started", "item.updated", "item.completed")
_TIME_ORDERED_ID = r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f-]{17}"


class Codex(TranscriptReader):
    """Codex's rollouts, old and new, and the output of `codex exec --json`."""

    format = "codex"
    priority = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._own = CodexThread(self.output, name, name)
        self._ancestors: set[str] = set()
        self._copy: CodexThread | None = None
        """A fork may start with a copy of its origin's history, which stays the origin's."""
        self._copying = False
        self._first_own_ordinal: Any = None
        self._skipped: set[str] = set()

    @classmethod
    def recognises(cls, record: Any) -> bool:
        kind = record.get("type")
        if kind is None:
            return (
                record.get("record_type") == "state"
                or _is_old_header(record)
                or (_is_old_header(record.get("session")) and isinstance(record.get("items"), list))
            )
        if kind == "thread.started":
            return "thread_id" in record
        if kind in ("item.started", "item.completed"):
            return "id" in record["item"]
        return kind in _LINE_TYPES and isinstance(record.get("payload"), dict)

    @classmethod
    def lineage(cls, name: str, records: Iterator[Any]) -> Lineage | None:
        first = mapping(next(records, None))
        meta = mapping(first.get("payload"))
        if first.get("type") != "session_meta" or not (thread := identifier(meta.get("id"))):
            return None
        related = (meta.get("session_id"), _parent_of(meta), meta.get("forked_from_id"))
        return Lineage(thread, tuple(filter(None, map(word, related))), moment(first.get("timestamp")))

    @cached_property
    def _relatives(self) -> ThreadFamily:
        return ThreadFamily.of(self)

    @property
    def _thread(self) -> CodexThread:
        return self._copy if self._copy and self._copying else self._own

    def take(self, record: Any) -> None:
        kind = record.get("type")
        if type(self._first_own_ordinal) is int and type(record.get("ordinal")) is int:
            self._set_copying(record["ordinal"] < self._first_own_ordinal)
        thread = self._thread
        thread.timestamp = moment(record.get("timestamp"))
        if kind == "response_item":
            if not self._is_read_elsewhere(record["payload"]):
                thread.item(record["payload"])
        elif kind == "event_msg":
            self._event(record["payload"])
        elif kind == "session_meta":
            self._start(record["payload"])
        elif kind == "turn_context":
            self._note_turn(record["payload"])
            self._thread.cwd = word(record["payload"].get("cwd")) or self._thread.cwd
        elif kind == "thread.started":
            self._start({"id": record.get("thread_id")})
        elif kind in _EXEC_EVENTS:
            self._exec_event(kind, record)
        elif kind in _HOUSEKEEPING or kind == "error" or record.get("record_type") == "state":
            return
        elif "payload" in record:
            thread.extend(passed_over(unknown("line type", kind), record))
        else:
            self._old_record(record)

    def close(self) -> None:
        self._set_copying(False)
        self._own.close()
        self._relatives.finished.add(self._own.id)

    def _old_record(self, record: dict[str, Any]) -> None:
        """Before lines had a `payload`, a rollout was a header and bare items, and before that one document."""
        if kind_of(record) is None and "items" in record:
            self._start(mapping(record.get("session")))
            for item in listed(record["items"], "items"):
                self._own.item(item)
        elif kind_of(record) is None and "id" in record:
            self._start(record)
        else:
            self._own.item(record)

    def _start(self, meta: dict[str, Any]) -> None:
        thread_id = identifier(meta.get("id")) or self.name
        if thread_id != self._own.id and thread_id not in self._ancestors:
            self._begin(thread_id, meta)
        if thread_id == self._own.id:
            self._own.cwd = word(meta.get("cwd")) or self._own.cwd
        elif self._copy:
            self._copy.cwd = word(meta.get("cwd"))
        if origin := word(meta.get("forked_from_id")):
            self._ancestors.add(origin)

    def _begin(self, thread_id: str, meta: dict[str, Any]) -> None:
        """A sub-agent is part of its root's session, as it is for the hook. A fork starts afresh."""
        timestamp, sessions = self._thread.timestamp, self._relatives.sessions
        self.close()
        parent, origin = _parent_of(meta), word(meta.get("forked_from_id"))
        session = (word(meta.get("session_id")) or sessions.get(parent, parent)) if parent else thread_id
        sessions[thread_id] = session
        self._own = thread = CodexThread(self.output, session, thread_id)
        thread.timestamp, thread.agent = timestamp, _agent_of(meta)
        self._ancestors, self._copy = set(), None
        self._first_own_ordinal = meta.get("subagent_history_start_ordinal")
        if origin:
            copied_session = session if parent else sessions.get(origin, origin)
            self._copy = CodexThread(self.output, copied_session, origin, is_copy=True)
        thread.add(SessionInfo(labels={"forked_from": origin} if origin and not parent else {}))

    def _note_turn(self, payload: dict[str, Any]) -> None:
        """Ids start with the time they were made, so a turn that is older than its thread is a copy."""
        turn = word(payload.get("turn_id"))
        if turn and self._first_own_ordinal is None:
            ordered = re.fullmatch(_TIME_ORDERED_ID, turn) and re.fullmatch(_TIME_ORDERED_ID, self._own.id)
            self._set_copying(bool(ordered) and turn[:13] < self._own.id[:13])

    def _set_copying(self, copying: bool) -> None:
        if self._copy and self._copying and not copying:
            self._copy.close()
        self._copying = copying

    def _is_read_elsewhere(self, payload: dict[str, Any]) -> bool:
        call_id = identifier(payload.get("call_id"))
        if self._thread is self._own or not (
            call_id in self._skipped or self._relatives.has_original(payload, self._thread.id)
        ):
            self._relatives.note(payload)
            return False
        self._skipped.update(filter(None, [call_id]))
        if payload.get("type") == "item_completed" or (kind_of(payload) or "").endswith(("_call", "_end", "_output")):
            self._own.extend(accounted(payload))
        return True

    def _event(self, event: dict[str, Any]) -> None:
        kind = event.get("type")
        item = mapping(event.get("item")) if kind == "item_completed" else event
        if kind == "token_count":
            self._thread.count(mapping(event.get("info", event)))
        elif kind == "guardian_assessment":
            # The review of a call that is logged by itself.
            self._own.extend(accounted(event))
        elif kind in ("task_started", "turn_started"):
            self._thread.code_mode.end_scripts(lambda script: script.cell is None)
            self._note_turn(event)
        elif item.get("source") != "user_shell" and (run := run_of(item, event.get("started_at_ms"))):
            # A review runs in a thread of its own, and its parent's file repeats what ran there.
            ran_in = word(event.get("thread_id"))
            if ran_in != self._own.id and ran_in in self._relatives.threads and self._thread is self._own:
                self._own.extend(accounted(event))
            elif not self._is_read_elsewhere(event):
                self._thread.run(run, item, is_item=item is not event)

    def _exec_event(self, kind: str, event: dict[str, Any]) -> None:
        thread = self._own
        if kind == "turn.started":
            # A resumed thread numbers its items from the start again.
            thread.writer.calls.clear()
        elif kind == "turn.completed":
            usage = event.get("usage")
            thread.add(Turn(input_tokens=tokens(usage, "input_tokens"), output_tokens=tokens(usage, "output_tokens")))
        elif kind.startswith("item."):
            call, done = exec_call(event["item"]), kind == "item.completed"
            if call and call.id not in thread.writer.calls and (done or call.arguments is not None):
                thread.writer.call(call)
                if call.tool == "spawn_agent":
                    # This output leaves out what the sub-agent does.
                    thread.add(Gap())
            if call:
                thread.extend(accounted(event["item"]))
            if done:
                thread.extend([exec_result(event["item"])] if call else exec_remarks(event["item"]))


def _spawning(meta: dict[str, Any]) -> dict[str, Any]:
    return mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))


def _parent_of(meta: dict[str, Any]) -> str | None:
    return word((_spawning(meta) | meta).get("parent_thread_id"))


def _agent_of(meta: dict[str, Any]) -> str | None:
    """A sub-agent's role, under the name that the hook is given. For a review, it is given none."""
    kind = mapping(meta.get("source")).get("subagent")
    if kind == "review":
        return None
    return (word((_spawning(meta) | meta).get("agent_role")) or word(kind) or "default") if kind else None


def _is_old_header(record: Any) -> bool:
    keys = mapping(record).keys()
    return {"id", "timestamp", "instructions"} <= keys <= {"id", "timestamp", "instructions", "git", "cwd", "model"}
