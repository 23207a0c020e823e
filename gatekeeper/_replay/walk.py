"""Walking a capture under several policies at once, each with its own state for each session."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.ordering import in_decided_order
from gatekeeper._capture.reading import Reading
from gatekeeper._engine.joint_session import JointSession
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._engine.session import CapturedSession
from gatekeeper._engine.twins import as_twins
from gatekeeper._model.caller import checked_caller, merged_caller
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Approval, Event, Gap, Message, SessionEnd, SessionInfo, ToolCall, ToolResult, Turn
from gatekeeper._model.hosts.spelling import every_spelling, spellings_of
from gatekeeper._model.values import lacks_zone, parse_arguments, to_seconds
from gatekeeper._replay.recorded_verdicts import recorded_verdict
from gatekeeper._replay.routes import Routes
from gatekeeper._replay.sharing import Sharing
from gatekeeper._replay.track import GAPS, Track
from gatekeeper._replay.unmatched import MatchFinder

AssumeAsk: TypeAlias = Literal["approved", "denied"]

UNJUDGED = ("stray_results", "unjudged_edits", "out_of_order")
"""The counts in a track that every summary reports under the same names."""
APPROVALS = "approvals"
"""Counts a session's approvals, which make even a stateless policy look back."""

_NO_ZONE = "no_zone"

# Parallel calls are often logged a moment out of order.
_CLOCK_SLACK_SECONDS = 1


class JudgedCall(NamedTuple):
    """Each policy's verdict at one point. After a call's own, a policy that had stopped it has None."""

    track: Track
    number: int
    call: ToolCall
    verdicts: Sequence[Judgement | None]
    kind: Literal["call", "edit", "result"] = "call"


class CaptureWalk:
    """Iterate it once. In place of a policy, None stands for the verdicts in a live recording.

    With `skip_allowed`, a call that every policy allows may yield no decision. With `skip_agreed`, nor may one that
    they all block by the same gate. `caller` has the values for sessions that lack their own.
    """

    def __init__(
        self,
        events: Iterable[Event],
        policies: Sequence[Policy | None],
        assume_ask: AssumeAsk = "approved",
        *,
        skip_allowed: bool = False,
        skip_agreed: bool = False,
        caller: Mapping[str, Any] | None = None,
    ) -> None:
        if assume_ask not in ("approved", "denied"):
            raise GatekeeperError(f"assume_ask cannot be {assume_ask!r}", hint='it takes "approved" or "denied"')
        self.tracks: dict[str, Track] = {}
        self.finder = MatchFinder(policies)
        self.losses = Reading()
        self._events = events
        self._skip_agreed = skip_agreed
        self._policies = [compiled_of(policy) if policy else None for policy in policies]
        self._has_result_gates = any(gate.gate.stage == "result" for _, gate in self.finder.gates)
        follow = None in policies or self._has_result_gates
        self._mode = SessionMode(live=False, asks_approved=assume_ask == "approved", follow_results=follow, defers=True)
        stateless = [policy for policy in self._policies if policy and not policy.keeps_history]
        self.keeps_history = len(stateless) < len(policies)
        readers = [reader for _, gate in self.finder.gates for reader in gate.readers.values()]
        self._order_matters = bool(readers)
        self._unheard = {Turn} if any("messages" in reader.history for reader in readers) else {Turn, Message}
        compiled = list(filter(None, self._policies))
        self.sharing = Sharing(self._policies) if any(policy.shares for policy in compiled) else None
        self._twins = as_twins(*compiled) if skip_agreed and len(compiled) == len(policies) == 2 else None
        self._follower = int(self._twins is None or self._twins.leading is compiled[0])
        self._reads_caller = any(policy.reads_caller for policy in compiled)
        self._reads_now = any(gate.reads_now and gate.scope.now is None for _, gate in self.finder.gates)
        self._caller = checked_caller(caller)
        self._routes = Routes(
            () if self.keeps_history else stateless, self.finder, outcomes_only=skip_allowed or skip_agreed
        )

    @property
    def reading(self) -> Reading:
        tracks = self.tracks.values()
        return replace(
            self.losses, sessions=sum(each.seen for each in tracks), calls=sum(each.calls for each in tracks)
        )

    @property
    def unexplained_gaps(self) -> int:
        """An unreadable record leaves a gap in every session that it may be from, so beside one they say nothing."""
        return 0 if self.losses.unreadable else sum(each.gaps for each in self.tracks.values())

    @property
    def notes(self) -> dict[str, Any]:
        """For a report's envelope, once the events have been read."""
        notes: dict[str, Any] = {}
        if self.sharing:
            notes["in_first_window"] = dict(sorted(self.sharing.in_first_window.items()))
        if self._reads_now and (calls := sum(each.counts[_NO_ZONE] for each in self.tracks.values() if each.counts)):
            notes["times_without_zone"] = calls
        return notes

    def __iter__(self) -> Iterator[JudgedCall]:
        return self.read(self._events)

    def must_order(self, events: Iterable[Event]) -> bool:
        """Whether the order read may be wrong: sessions share a budget, or several processes recorded one."""
        return self.sharing is not None or (self._order_matters and isinstance(events, Capture) and events.has_replicas)

    def in_order(self, events: Iterable[Event]) -> Iterable[Event]:
        return in_decided_order(events) if self.must_order(events) else events

    def read(self, events: Iterable[Event]) -> Iterator[JudgedCall]:
        """Go on with more events."""
        return self.read_in_order(self.in_order(events))

    def read_in_order(self, events: Iterable[Event]) -> Iterator[JudgedCall]:
        routes, track, reads_now = self._routes, None, self._reads_now
        for event in events:
            if not isinstance(event, ToolCall):
                if type(event) in self._unheard and track is not None and event.session == track.id:  # type: ignore[union-attr]
                    continue
                if decision := self._other(event):
                    decision.track.note_stops(decision.verdicts)
                    yield decision
                continue
            if track is None or event.session != track.id:
                track = self._track(event.session)
                track.seen = True
            track.calls += 1
            if reads_now and lacks_zone(event.timestamp):
                track.count(_NO_ZONE)
            if type(event.arguments) is not dict:
                event = replace(event, arguments=parse_arguments(event.arguments))
            sessionless, watch = routes[event.tool]
            if watch.waiting:
                watch.see(event)
            # With no history to keep, no session is needed, unless an ask makes it wait for an answer.
            if event.coding_agent is not None or event.hides_calls:
                self._watch_other_spellings(event)
                verdicts = None
            elif sessionless is None or track.sides is not None:
                verdicts = None
            elif sessionless.allows_all:
                continue
            else:
                verdicts = sessionless.judge(event)
            if verdicts is None:
                judged = self._judge_in_session(track, event)
                track.note_stops(judged)
                yield JudgedCall(track, track.calls, event, judged)
            elif verdicts:
                track.note_stops(verdicts)
                if not (self._skip_agreed and _plainly_agree(verdicts)):
                    yield JudgedCall(track, track.calls, event, verdicts)

    def _watch_other_spellings(self, call: ToolCall) -> None:
        for each in every_spelling(call):
            if (watch := self._routes[each.tool][1]).waiting:
                watch.see(each)

    def _judge_in_session(self, track: Track, call: ToolCall) -> list[Judgement | None]:
        if self._order_matters and (time := to_seconds(call.timestamp)) is not None:
            if track.time is not None and time < track.time - _CLOCK_SLACK_SECONDS:
                track.count("out_of_order")
            track.time = time
        if self._reads_caller:
            call = replace(call, caller=merged_caller(self._caller, merged_caller(track.caller, call.caller)))
        if self.sharing is not None:
            self.sharing.arrive(call)
        sides = self._sides(track, track.calls - 1)
        if not (isinstance(joint := sides[0], JointSession) and joint is sides[1]):
            return [side.judge(call) if side else recorded_verdict(call) for side in sides]
        verdicts: list[Judgement | None] = list(joint.judge_for_both(call))
        sides[self._follower] = joint.parted or joint
        return verdicts if self._follower else verdicts[::-1]

    def _track(self, session: str) -> Track:
        return self.tracks.get(session) or self.tracks.setdefault(session, Track(session))

    def _sides(self, track: Track, calls_before: int) -> list[CapturedSession | None]:
        if track.sides is None and self._twins is not None:
            track.sides = [joint := JointSession(self._twins, track.id, self._mode), joint]
            joint.resume(calls_before)
        elif track.sides is None:
            track.sides = [
                CapturedSession(each, track.id, self._mode, self.sharing.store(side) if self.sharing else None)
                if each
                else None
                for side, each in enumerate(self._policies)
            ]
            for side in filter(None, track.sides) if calls_before else ():
                side.resume(calls_before)
        return track.sides

    def _other(self, event: Any) -> JudgedCall | None:
        if not hasattr(event, "session"):
            self.losses.note(event)
            return None
        track = self._track(event.session)
        track.seen |= not isinstance(event, Gap)
        if type(event) in self._unheard:
            return None
        if isinstance(event, SessionInfo):
            track.labels = (track.labels or {}) | event.labels
            track.caller = merged_caller(track.caller, event.caller) if event.caller else track.caller
        elif isinstance(event, Gap):
            if event.calls != 0:
                track.count(GAPS)
        elif isinstance(event, SessionEnd):
            track.sides = track.caller = None
        elif isinstance(event, Approval):
            track.count(APPROVALS)
            last = track.sides[-1] if track.sides else None
            if event.approved and event.arguments is not None and not (last and last.is_asking(event.id)):
                track.count("unjudged_edits")
        elif isinstance(event, ToolResult) and self._is_stray(track, event):
            track.count("stray_results")
        if isinstance(event, (ToolResult, Approval, Message, Gap)) and (self.keeps_history or track.sides is not None):
            return self._follow(track, event)
        return None

    def _is_stray(self, track: Track, result: ToolResult) -> bool:
        matters = self._has_result_gates and result.status != "denied"
        return matters and not any(side.awaits(result.id) for side in track.sides or () if side)

    def _follow(self, track: Track, event: ToolResult | Approval | Message | Gap) -> JudgedCall | None:
        sides = self._sides(track, track.calls)
        if isinstance(joint := sides[0], JointSession) and joint is sides[1]:
            joint.prepare_for(event)
            sides[self._follower] = joint.parted or joint
        if (only := sides[0]) is not None and only is sides[-1]:
            answers = [only.follow(event)] * len(sides)
        else:
            answers = [side.follow(event) if side else None for side in sides]
        judged = next(filter(None, answers), None)
        if judged is None or not isinstance(event, (Approval, ToolResult)):
            return None
        if isinstance(event, ToolResult):
            if not self._mode.follow_results:
                return None
            track.answered = {*spellings_of(judged.call.coding_agent, judged.call.tool), *(track.answered or ())}
        verdicts = [
            recorded_verdict(event) if side is None else each.verdict if each and each.number == judged.number else None
            for side, each in zip(sides, answers, strict=True)
        ]
        return JudgedCall(
            track, judged.number, judged.call, verdicts, "edit" if isinstance(event, Approval) else "result"
        )


def _plainly_agree(verdicts: Sequence[Judgement]) -> bool:
    first = verdicts[0]
    for verdict in verdicts:
        if verdict.action != first.action or verdict.gate != first.gate or verdict.error:
            return False
    return first.action in ("allow", "block")
