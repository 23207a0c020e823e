"""Finding one call of a capture, and replaying what its verdict depends on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.policy import Policy, compiled_of, policy_of
from gatekeeper._engine.watching import WatchedPolicy
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event, SessionEnd, ToolCall, Unreadable, Unsupported
from gatekeeper._model.values import parse_arguments
from gatekeeper._model.verdict import Provenance
from gatekeeper._replay.earlier_calls import EarlierCalls
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.explanation import ExplainedCall, Explanation
from gatekeeper._replay.rows import MOST_SESSIONS_OFFERED, no_such_call, parse_ref, place_of
from gatekeeper._replay.walk import AssumeAsk, CaptureWalk, JudgedCall

_MOST_CANDIDATES_LISTED = 10


def explain(
    events: Iterable[Event],
    policy: Policy,
    call: str | None = None,
    *,
    assume_ask: AssumeAsk = "approved",
    caller: Mapping[str, Any] | None = None,
) -> Explanation:
    """Explain the call whose ref is `call`, or else the first that is not allowed, replaying its session up to it.

    The ref may have just the start of a session's id, if no other id starts that way.
    """
    watched = WatchedPolicy(compiled_of(policy))
    search = _Search(parse_ref(call) if call else None, watched)
    walk = CaptureWalk((), [policy_of(watched.policy)], assume_ask, caller=caller)
    with watched.listening():
        for judged in walk.read_in_order(search.narrow(walk.in_order(events))):
            search.consider(judged)
    explanation = search.conclude()
    explanation.unreadable = walk.reading.first_unreadable
    explanation.envelope = policy_envelope(events, policy=policy) | walk.notes
    return explanation


class _Search:
    """The capture may be a pipe, so the first session that fits a prefix is replayed while an exact id may yet come."""

    def __init__(self, wanted: tuple[str, int] | None, watched: WatchedPolicy) -> None:
        self._wanted, self._watched = wanted, watched
        self._has_result_gates = watched.policy.every_gate.has_result_gates
        self._earlier = EarlierCalls(watched.policy)
        self._found = Explanation()
        self._place: tuple[str, int] | None = None
        self._is_complete = False
        self._calls: Counter[str] = Counter()
        self._candidates: dict[str, None] = {}
        self._other_sessions: set[str] = set()

    def narrow(self, events: Iterable[Event]) -> Iterator[Event]:
        """Once the call is known, only its session needs replaying, unless sessions share a budget."""
        for event in events:
            if isinstance(event, (Unreadable, Unsupported)):
                yield event
                continue
            session, is_settled = event.session, self._is_settled
            if is_settled and self._ends_the_turn(event):
                return
            self._found.calls_read += isinstance(event, ToolCall) and not is_settled
            is_own = self._is_own(session)
            if not (is_own or self._watched.policy.shares):
                continue
            if isinstance(event, ToolCall):
                self._calls[session] += 1
                if type(event.arguments) is not dict:
                    event = replace(event, arguments=parse_arguments(event.arguments))
                self._earlier.add(event, self._calls[session], may_be_explained=is_own)
            else:
                self._earlier.follow(event)
            if isinstance(event, SessionEnd) and self._place is None:
                self._earlier.forget(session)
            if not is_settled:
                is_due = self._place is None or self._calls[session] >= self._place[1]
                self._watched.begin(session, is_wanted=is_own and is_due and not self._is_complete)
                yield event
            if self._is_settled and not self._awaits_an_outcome():
                return

    def consider(self, judged: JudgedCall) -> None:
        (verdict,), place = judged.verdicts, (judged.track.id, judged.number)
        if self._is_complete or verdict is None or (judged.kind == "result" and not verdict.consulted_a_gate):
            return
        if self._wanted is self._place is None and (verdict.action != "allow" or verdict.observed is not None):
            self._place = place
        if place == self._place:
            row = ExplainedCall(*place_of(judged), verdict, _not_reached(verdict), *self._watched.grounds(verdict))
            self._found.verdicts.append(row)
            self._found.earlier_calls = self._earlier.behind(self._found.verdicts)
            more_may_come = verdict.action == "ask" or (self._has_result_gates and verdict.action != "block")
            self._is_complete = row.stage == "result" or not more_may_come

    def conclude(self) -> Explanation:
        if self._wanted is not None and not self._is_exact and len(self._candidates) > 1:
            raise _ambiguous(self._wanted[0], list(self._candidates))
        if self._wanted is not None and self._found.calls_read and not self._found.verdicts:
            session, index = self._place or self._wanted
            raise no_such_call(session, index, self._calls[session], self._other_sessions)
        return self._found

    def _is_own(self, session: str) -> bool:
        """Whether the call may be in this session."""
        if self._wanted is not None and not self._is_exact and session.startswith(self._wanted[0]):
            self._candidates[session] = None
            if self._place is None or session == self._wanted[0]:
                self._place, self._is_complete = (session, self._wanted[1]), False
                self._found.verdicts, self._found.earlier_calls = [], []
        is_own = self._wanted is None if self._place is None else session == self._place[0]
        if not is_own and len(self._other_sessions) < MOST_SESSIONS_OFFERED:
            self._other_sessions.add(session)
        return is_own

    @property
    def _is_exact(self) -> bool:
        return self._wanted in (None, self._place)

    @property
    def _is_settled(self) -> bool:
        return self._is_complete and self._is_exact

    def _awaits_an_outcome(self) -> bool:
        """An earlier call of the same turn is answered after this one was judged."""
        session = self._found.verdicts[0].session
        return any(row.status is None and row.session == session for row in self._found.earlier_calls)

    def _ends_the_turn(self, event: Event) -> bool:
        own = self._found.verdicts[0].call
        is_later = isinstance(event, ToolCall) and (own.turn is None or event.turn != own.turn)
        return (is_later or isinstance(event, SessionEnd)) and getattr(event, "session", None) == own.session


def _ambiguous(prefix: str, sessions: list[str]) -> GatekeeperError:
    listed, more = sessions[:_MOST_CANDIDATES_LISTED], len(sessions) - _MOST_CANDIDATES_LISTED
    hint = f"name one of {', '.join(map(repr, listed))}" + f", and {more:,} more" * (more > 0)
    return GatekeeperError(f"the ids of {len(sessions):,} sessions start with '{prefix}'", hint=hint)


def _not_reached(verdict: Judgement) -> tuple[Provenance, ...]:
    return tuple(Provenance(gate.gate.type, source=gate.spec.source, gate=gate.id) for gate in verdict.not_reached())
