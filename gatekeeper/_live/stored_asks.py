"""Asks that are kept in a store, so that any process can answer one, once."""

import json
import os
from collections.abc import Iterable, Iterator
from math import inf
from typing import Any, Protocol

from gatekeeper._gate.context import State
from gatekeeper._live.asks import DENIED, TOO_LATE, Asks, Taken
from gatekeeper._live.decision import Decision
from gatekeeper._live.plain import plain_arguments
from gatekeeper._live.snapshots import decision_from, snapshot_of
from gatekeeper._model.events import Approval, ToolCall
from gatekeeper._model.native import native_record
from gatekeeper._model.sameness import value_key
from gatekeeper._store.database import NEVER
from gatekeeper._store.session_store import digest_of

Entry = dict[str, Any]


class AskStore(Protocol):
    """A session's store that also lists its asks, for those who do not know the session."""

    session: str

    def state(self, owner: str) -> State: ...

    def now(self) -> float: ...

    def note_pending(self, id: str, host_id: str | None, due: float = NEVER, entry: Any = None) -> None: ...

    def drop_pending(self, id: str) -> None: ...


class StoredAsks(Asks):
    """An entry is open until it is given an `answer` or expires. A denial is `settled` by a process with the policy.

    It then stays until the host presents its call again, so that the host learns why the call may not run.
    """

    def __init__(self, store: AskStore, seconds: float | None = None, *, is_recorded: bool = False) -> None:
        self._store, self._seconds, self._is_recorded = store, seconds, is_recorded
        self._state = store.state("live/asks")

    def open(self, host_id: str | None, asked: Decision) -> None:
        asked.ask_id, now = os.urandom(6).hex(), self._store.now()
        expires = None if self._seconds is None else now + self._seconds
        entry = {"id": asked.ask_id, "host_id": host_id, "asked": now, "expires": expires}
        self._put(entry | {"decision": snapshot_of(asked), "is_recorded": self._is_recorded})
        self._state["open"] = [*self._state.get("open", ()), [asked.ask_id, asked.call.id, host_id]]

    def latest(self, host_id: str) -> Decision | None:
        ids = (id for id, _, own in reversed(self._state.get("open", ())) if own == host_id)
        return next((decision_from(self._state[id]["decision"]) for id in ids), None)

    def all(self) -> list[Decision]:
        return [decision_from(entry["decision"]) for entry in self._entries()]

    def find(self, id: str) -> tuple[Decision, Taken] | None:
        """An ask that has not been taken, and where it stands."""
        entry = self._state.get(id)
        return None if entry is None else (decision_from(entry["decision"]), self._standing(entry))

    def note_answered(self, id: str) -> None:
        """Keep a taken ask's id until the session ends, so that a second answer can be told from a wrong id."""
        self._store.note_pending(id, None)

    def take(self, asked: Decision) -> Taken | None:
        entry = self._state.pop(asked.ask_id or "", None)
        if entry is None:
            return None
        self._state["open"] = [each for each in self._state["open"] if each[0] != entry["id"]]
        self._store.drop_pending(entry["id"])
        if entry["host_id"] is not None:
            self._state[_mark(entry["host_id"], asked.call)] = True
        return self._standing(entry)

    def drop(self, call_id: str | None) -> Taken | None:
        own = (self._state[id] for id, call, _ in self._state.get("open", ()) if call == call_id)
        return None if (entry := next(own, None)) is None else self.take(decision_from(entry["decision"]))

    def was_answered(self, call: ToolCall) -> bool:
        return call.id is not None and _mark(call.id, call) in self._state and self.latest(call.id) is None

    def to_settle(self) -> Iterator[Approval]:
        for entry in self._entries():
            standing = self._standing(entry)
            if standing.approved is False and not standing.is_settled:
                self._put(entry | {"is_settled": True})
                yield Approval(False, id=entry["decision"]["call"]["id"], by=standing.by)

    def give_answer(self, id: str, approved: bool, by: str | None) -> str | None:
        """For a process with no policy. Gives the reason if the ask can take no answer."""
        entry = self._state.get(id)
        if entry is None or "answer" in entry:
            first = entry and entry["answer"]["by"]
            return "it was answered already" + (f", by {first}" if first else "")
        if self._standing(entry).approved is False:
            return "it has expired"
        self._put(entry | {"answer": {"approved": approved, "by": by, "at": self._store.now()}})
        return None

    def _entries(self) -> list[Entry]:
        return [self._state[id] for id, _, _ in self._state.get("open", ())]

    def _standing(self, entry: Entry) -> Taken:
        answer, is_settled = entry.get("answer", {}), entry.get("is_settled", False)
        if answer.get("approved") is not False and (is_settled or self._store.now() >= (entry["expires"] or inf)):
            return Taken(entry["host_id"], False, None, TOO_LATE, is_settled)
        return Taken(entry["host_id"], answer.get("approved"), answer.get("by"), DENIED, is_settled)

    def _put(self, entry: Entry) -> None:
        self._state[entry["id"]] = entry
        if entry.get("is_settled"):
            self._store.note_pending(entry["id"], entry["host_id"])
            return
        answer = entry.get("answer")
        due = answer["at"] if answer and not answer["approved"] else entry["expires"] or NEVER
        self._store.note_pending(entry["id"], entry["host_id"], due, _listed(entry, self._store.session))


def _listed(entry: Entry, session: str) -> Entry:
    call, verdict = entry["decision"]["call"], entry["decision"]["verdict"]
    listed = {"id": entry["id"], "session": session, "call": call["id"], "tool": call["tool"]}
    listed |= {"arguments": verdict.get("arguments", call.get("arguments")), "caller": call.get("caller")}
    listed |= {name: verdict[name] for name in ("gate", "reason")}
    listed |= {name: entry.get(name) for name in ("asked", "expires", "answer")}
    if (answer := entry.get("answer")) and entry["is_recorded"]:
        approval = Approval(answer["approved"], id=call["id"], session=session, timestamp=answer["at"], by=answer["by"])
        listed["record"] = native_record(approval)
    return listed


def _mark(host_id: str, call: ToolCall) -> str:
    return f"answered {digest_of(host_id, call.tool, value_key(plain_arguments(call.arguments), 'json'))}"


def listed_entries(rows: Any) -> list[Entry]:
    return [json.loads(row.entry) for row in rows if row.entry is not None]


def unanswered(entries: Iterable[Entry]) -> list[Entry]:
    """As they are listed for approvers, oldest first."""
    waiting = sorted((each for each in entries if not each["answer"]), key=lambda each: each["asked"])
    return [{name: value for name, value in each.items() if name != "answer"} for each in waiting]
