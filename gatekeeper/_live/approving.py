"""Listing and answering the asks in a store, from a process that has no policy."""

import asyncio
from time import monotonic, sleep
from typing import Any

from gatekeeper._live.asking import Asker, Reply
from gatekeeper._live.asks import TOO_LATE
from gatekeeper._live.decision import Decision
from gatekeeper._live.off_loop import OffLoop
from gatekeeper._live.stored_asks import StoredAsks, listed_entries, unanswered
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._store.address import StoreError, parse_address
from gatekeeper._store.database import Database
from gatekeeper._store.opening import open_database
from gatekeeper._store.session_store import SessionStore

_SECONDS_BETWEEN_LOOKS = 0.2


class Approvals:
    """The calls that wait for approval in the store at a URL. Raises `GatekeeperError`."""

    def __init__(self, store: str) -> None:
        self._database = open_database(parse_address(store), create=False)

    def waiting(self) -> list[dict[str, Any]]:
        """Oldest first, with `id`, `session`, `tool`, `arguments`, `caller`, `gate`, `reason`, `asked`, `expires`."""
        return waiting_in(self._database)

    def answer(self, id: str, approved: bool, *, by: str) -> None:
        """An ask takes one answer, and none once it has expired. `by` goes into the recording."""
        if not (isinstance(by, str) and by.strip() and isinstance(approved, bool)):
            raise GatekeeperError("an answer is True or False, with the name of who gives it")
        problem: str | None = "it was answered already, has expired, or never waited here"
        for entry in listed_entries(self._database.pending(id=id) if id else ()):
            store = SessionStore(self._database, entry["session"])
            with store.atomic():
                problem = StoredAsks(store).give_answer(id, approved, by)
        if problem is not None:
            raise GatekeeperError(f"'{id}' cannot be answered: {problem}", hint="list what waits with: approvals list")


def waiting_in(database: Database) -> list[dict[str, Any]]:
    store = SessionStore(database, "")
    with store.atomic():
        now = store.now()
    return unanswered(listed_entries(each for each in database.pending() if each.due > now))


class StoreAsker(Asker):
    """Waits for an answer to appear in the store. The session has the last word on what it was."""

    def __init__(self, database: Database, timeout: float | None) -> None:
        super().__init__(None, timeout)
        self._database = database

    def ask(self, asked: Decision) -> Reply:
        start = monotonic()
        while (reply := self._look(asked, start)) is None:
            sleep(_SECONDS_BETWEEN_LOOKS)
        return reply

    async def ask_async(self, asked: Decision) -> Reply:
        start = monotonic()
        while (reply := await OffLoop(waits=True)(self._look, asked, start)) is None:
            await asyncio.sleep(_SECONDS_BETWEEN_LOOKS)
        return reply

    def _look(self, asked: Decision, start: float) -> Reply | None:
        if self.timeout is not None and monotonic() - start >= self.timeout:
            return Reply(False, why=TOO_LATE)
        try:
            entries = listed_entries(self._database.pending(id=asked.ask_id))
        except StoreError:
            return None
        answer = entries[0]["answer"] if entries else {"approved": False}
        return None if answer is None else Reply(answer["approved"])
