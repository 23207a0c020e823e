"""Working out which sessions a lost record may have belonged to."""

from gatekeeper._model.events import Gap


class Losses:
    """A record with no known owner may be that of any session with a record in the same file, before or after it.

    A session is given its `Gap` just before its next event, so the cost does not grow with the number of sessions.
    """

    def __init__(self, calls_per_record: int | None) -> None:
        self._owed: dict[str, int | None] = {}
        self._calls_per_record = calls_per_record
        self._lost = 0
        self._lost_when_last_seen: dict[str, int] = {}

    def lose(self, owner: str | None, records: int | None) -> None:
        """`records` is None if any number may have been lost."""
        if records is None:
            self._calls_per_record = None
        if owner is None:
            self._lost += records or 1
        else:
            self._owe(owner, records or 1)

    def gap_before(self, session: str) -> Gap | None:
        if self._lost:
            self._settle(session)
        self._lost_when_last_seen[session] = self._lost
        return Gap(session=session, calls=self._owed.pop(session)) if session in self._owed else None

    def forget(self, session: str) -> None:
        """The session has ended, so no later record is its."""
        self._lost_when_last_seen.pop(session, None)

    def end_file(self) -> list[Gap]:
        """The gaps that come after their session's last event in this file. The session may go on in another."""
        for session in self._lost_when_last_seen if self._lost else ():
            self._settle(session)
        return [Gap(session=session, calls=calls) for session, calls in self._owed.items()]

    def _settle(self, session: str) -> None:
        if records := self._lost - self._lost_when_last_seen.get(session, 0):
            self._owe(session, records)

    def _owe(self, session: str, records: int) -> None:
        owed, each = self._owed.get(session, 0), self._calls_per_record
        self._owed[session] = None if owed is None or each is None else owed + records * each
