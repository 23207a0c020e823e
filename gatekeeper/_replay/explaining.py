"""Finding one call of a capture, and replaying what its verdict depends on."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import Any

from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.policy import Policy, compiled_of, policy_of
from gatekeeper._engine.watching import WatchedPolicy
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event, SessionEnd, SessionEvent, ToolCall, Unreadable, Unsupported
from gatekeeper._model.values import parse_arguments
from gatekeeper._model.verdict import Provenance
from gatekeeper._replay.earlier_calls import EarlierCalls
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.explanation import ExplainedCall, Explanation, HistoryCaveats
from gatekeeper._replay.rows import MOST_SESSIONS_OFFERED, no_such_call, parse_ref, place_of
from gatekeeper._replay.track import GAPS, Track
from gatekeeper._replay.walk import UNJUDGED, AssumeAsk, CaptureWalk, JudgedCall

_MOST_CANDIDATES_LISTED = 10


class _Fit(IntEnum):
    """How much of a session's id a name is, worst first."""

    NONE = 0
    START_AFTER_FOLDER = 1
    START = 2
    WHOLE_AFTER_FOLDER = 3
    WHOLE = 4


def explain(
    events: Iterable[Event],
    policy: Policy,
    call: str | None = None,
    *,
    assume_ask: AssumeAsk = "approved",
    caller: Mapping[str, Any] | None = None,
) -> Explanation:
    """Explain the call whose ref is `call`, or else the first that is not allowed, replaying its session up to it.

    The ref may leave out the folders of a session's id, or its end, if no other id fits as well.
    """
    watched = WatchedPolicy(compiled_of(policy))
    search = _Search(parse_ref(call) if call else None, watched)
    walk = CaptureWalk((), [policy_of(watched.policy)], assume_ask, caller=caller)
    with watched.listening():
        for judged in walk.read_in_order(search.narrow(walk.in_order(events))):
            if search.consider(judged):
                history = walk.tracks.values() if walk.sharing else [judged.track]
                counts, notes = _counts(history), walk.notes
    explanation = search.conclude()
    if explanation.verdicts:
        # A call that is read later may have come earlier.
        counts["out_of_order"] = _counts([walk.tracks[explanation.verdicts[0].session]])["out_of_order"]
    else:
        counts, notes = _counts(walk.tracks.values()), walk.notes
    losses = walk.losses
    explanation.caveats = HistoryCaveats(
        unreadable=losses.unreadable,
        unsupported=losses.unsupported,
        unexplained_gaps=counts[GAPS] if walk.unexplained_gaps else 0,
        **{name: counts[name] for name in UNJUDGED},
    )
    explanation.unreadable = losses.first_unreadable
    explanation.envelope = policy_envelope(events, policy=policy) | notes
    return explanation


def _counts(tracks: Iterable[Track]) -> Counter[str]:
    return sum((track.counts for track in tracks if track.counts), Counter())


class _Search:
    """The capture may be a pipe, so the session that fits best so far is replayed while a better may yet come."""

    def __init__(self, wanted: tuple[str, int] | None, watched: WatchedPolicy) -> None:
        self._wanted, self._watched = wanted, watched
        self._has_result_gates = watched.policy.every_gate.has_result_gates
        self._earlier = EarlierCalls(watched.policy)
        self._found = Explanation()
        self._place: tuple[str, int] | None = None
        self._is_complete = self._turn_is_over = False
        self._calls: Counter[str] = Counter()
        self._candidates: dict[str, None] = {}
        self._best_fit = _Fit.NONE
        self._other_sessions: set[str] = set()

    def narrow(self, events: Iterable[Event]) -> Iterator[Event]:
        """Once the call is known, only its session needs replaying, unless sessions share a budget.

        The rest is read all the same, since a part of its history may be in a file that is damaged or comes too late.
        """
        for event in events:
            if isinstance(event, (Unreadable, Unsupported)):
                yield event
                continue
            if self._is_settled:
                if event.session == self._found.verdicts[0].session:
                    self._turn_is_over |= self._ends_the_turn(event) or not self._awaits_an_outcome()
                    if not self._turn_is_over:
                        self._remember(event, is_own=True)
                    self._watched.begin(event.session, is_wanted=False)
                    yield event
                continue
            self._found.calls_read += isinstance(event, ToolCall)
            is_own = self._is_own(event.session)
            if is_own or self._watched.policy.shares:
                event = self._remember(event, is_own=is_own)
                is_due = self._place is None or self._calls[event.session] >= self._place[1]
                self._watched.begin(event.session, is_wanted=is_own and is_due and not self._is_complete)
                yield event

    def _remember(self, event: SessionEvent, *, is_own: bool) -> SessionEvent:
        """Returns the event with its arguments parsed."""
        if isinstance(event, ToolCall):
            self._calls[event.session] += 1
            if type(event.arguments) is not dict:
                event = replace(event, arguments=parse_arguments(event.arguments))
            self._earlier.add(event, self._calls[event.session], may_be_explained=is_own)
        else:
            self._earlier.follow(event)
        if isinstance(event, SessionEnd) and self._place is None:
            self._earlier.forget(event.session)
        return event

    def consider(self, judged: JudgedCall) -> bool:
        """Whether it is a verdict to explain."""
        (verdict,), place = judged.verdicts, (judged.track.id, judged.number)
        if self._is_complete or verdict is None or (judged.kind == "result" and not verdict.consulted_a_gate):
            return False
        if self._wanted is self._place is None and (verdict.action != "allow" or verdict.observed is not None):
            self._place = place
        if place == self._place:
            row = ExplainedCall(*place_of(judged), verdict, _not_reached(verdict), *self._watched.grounds(verdict))
            self._found.verdicts.append(row)
            self._found.earlier_calls = self._earlier.behind(self._found.verdicts)
            more_may_come = verdict.action == "ask" or (self._has_result_gates and verdict.action != "block")
            self._is_complete = row.stage == "result" or not more_may_come
        return place == self._place

    def conclude(self) -> Explanation:
        if self._wanted is not None and not self._is_exact and len(self._candidates) > 1:
            raise _ambiguous(self._wanted[0], list(self._candidates), self._best_fit)
        if self._wanted is not None and self._found.calls_read and not self._found.verdicts:
            session, index = self._place or self._wanted
            raise no_such_call(session, index, self._calls[session], self._other_sessions)
        return self._found

    def _is_own(self, session: str) -> bool:
        """Whether the call may be in this session."""
        if self._wanted is not None and not self._is_exact and (fit := _fit_of(session, self._wanted[0])):
            if fit > self._best_fit:
                self._best_fit, self._candidates = fit, {}
                self._place, self._is_complete = (session, self._wanted[1]), False
                self._found.verdicts, self._found.earlier_calls = [], []
            if fit == self._best_fit:
                self._candidates[session] = None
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
        return is_later or isinstance(event, SessionEnd)


def _fit_of(session: str, name: str) -> _Fit:
    if session == name:
        return _Fit.WHOLE
    if session.endswith(f"/{name}"):
        return _Fit.WHOLE_AFTER_FOLDER
    if session.startswith(name):
        return _Fit.START
    return _Fit.START_AFTER_FOLDER if f"/{name}" in session else _Fit.NONE


def _ambiguous(name: str, sessions: list[str], fit: _Fit) -> GatekeeperError:
    listed, more = sessions[:_MOST_CANDIDATES_LISTED], len(sessions) - _MOST_CANDIDATES_LISTED
    hint = f"name one of {', '.join(map(repr, listed))}" + f", and {more:,} more" * (more > 0)
    verb = {_Fit.START: "start with", _Fit.WHOLE_AFTER_FOLDER: "end in"}.get(fit, "hold")
    return GatekeeperError(f"the ids of {len(sessions):,} sessions {verb} '{name}'", hint=hint)


def _not_reached(verdict: Judgement) -> tuple[Provenance, ...]:
    return tuple(Provenance(gate.gate.type, source=gate.spec.source, gate=gate.id) for gate in verdict.not_reached())
