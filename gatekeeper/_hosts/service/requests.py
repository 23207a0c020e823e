"""What each request does, whatever carried it."""

from dataclasses import replace

from gatekeeper._hosts.service.calls import ServedCalls
from gatekeeper._hosts.service.sessions import ServedSessions
from gatekeeper._hosts.service.wire import ACCEPTED, Rejected, answer_in, encode, event_in
from gatekeeper._live.enforcer import Enforcer
from gatekeeper._model.events import Message, SessionEnd, SessionInfo, ToolCall, ToolResult


class Service:
    """Each method gives JSON, or raises `Rejected` or `GatekeeperError`. `enforcer` may be replaced at any time."""

    def __init__(self, enforcer: Enforcer, sessions: ServedSessions) -> None:
        self.enforcer, self._sessions = enforcer, sessions

    def event(self, body: bytes) -> str:
        enforcer, event = self.enforcer, event_in(body)
        if isinstance(event, SessionEnd):
            self._sessions.end(enforcer, event.session)
            return ACCEPTED
        session = self._sessions.session(enforcer, event.session)
        calls = ServedCalls(session, enforcer.policy.fingerprint)
        if isinstance(event, ToolCall):
            return calls.call(event)
        if isinstance(event, ToolResult):
            return calls.result(event)
        with session.transaction():
            if isinstance(event, Message):
                session.message(event)
            elif isinstance(event, SessionInfo):
                calls.set_caller(event.caller or {})
                # The recording gives the caller beside the calls that were judged with it.
                if event.labels or event.usage or event.truncated:
                    session.note(replace(event, caller=None))
            else:
                session.note(event)
        return ACCEPTED

    def waiting(self) -> str:
        return encode({"approvals": self._sessions.waiting(self.enforcer)})

    def answer(self, approval: str, body: bytes) -> str:
        enforcer, given = self.enforcer, answer_in(body)
        is_plain = approval.isascii() and approval.isalnum()
        if not is_plain or (asker := self._sessions.asker_of(enforcer, approval)) is None:
            raise Rejected(404, "no ask has this id, or its session has ended")
        return ServedCalls(self._sessions.session(enforcer, asker), enforcer.policy.fingerprint).answer(approval, given)

    def probe(self) -> None:
        self._sessions.probe(self.enforcer)
