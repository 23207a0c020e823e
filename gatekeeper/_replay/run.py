"""Walking a capture under several policies at once, each with its own state for each session."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, TypeAlias

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import (
    Approval,
    Event,
    Gap,
    Message,
    SessionEnd,
    SessionInfo,
    ToolCall,
    ToolResult,
    Unreadable,
    Unsupported,
)
from gatekeeper._model.values import parse_arguments
from gatekeeper._policy.judgement import Judgement
from gatekeeper._policy.ledger import Conduct
from gatekeeper._policy.policy import Policy, compiled_of
from gatekeeper._policy.session import CapturedSession

AssumeAsk: TypeAlias = Literal["approved", "denied"]

MOST_UNREADABLE_LISTED = 1000


class Track:
    """One session of the capture. Its policies' state is freed when it ends, and its count of calls is not."""

    __slots__ = ("calls", "id", "labels", "sides")

    def __init__(self, id: str) -> None:
        self.id = id
        self.calls = 0
        self.labels: dict[str, Any] | None = None
        self.sides: list[CapturedSession] | None = None


class Decision(NamedTuple):
    """Each policy's verdict at one point. After a call's own, a policy that had stopped it has None."""

    track: Track
    number: int
    call: ToolCall
    verdicts: Sequence[Judgement | None]
    kind: Literal["call", "edit", "result"] = "call"


@dataclass
class Reading:
    """How much of a capture there was, and how much could not be read."""

    sessions: int = 0
    calls: int = 0
    unreadable: int = 0
    unsupported: int = 0
    first_unreadable: list[Unreadable] = field(default_factory=list)

    def note(self, event: Unreadable | Unsupported) -> None:
        if isinstance(event, Unsupported):
            self.unsupported += 1
            return
        self.unreadable += 1
        if self.unreadable <= MOST_UNREADABLE_LISTED:
            self.first_unreadable.append(event)


class Run:
    """Iterate it once. `reading` and `tracks` are complete when that is done."""

    def __init__(self, events: Iterable[Event], policies: Sequence[Policy], assume_ask: AssumeAsk = "approved") -> None:
        if assume_ask not in ("approved", "denied"):
            raise GatekeeperError(f"assume_ask cannot be {assume_ask!r}", hint='it takes "approved" or "denied"')
        self.reading = Reading()
        self.tracks: dict[str, Track] = {}
        self._events = events
        self._policies = [compiled_of(policy) for policy in policies]
        follow = any(gate.gate.stage == "result" for policy in self._policies for gate in policy.gates)
        self._conduct = Conduct(live=False, asks_approved=assume_ask == "approved", follow_results=follow)

    def __iter__(self) -> Iterator[Decision]:
        reading = self.reading
        for event in self._events:
            if isinstance(event, ToolCall):
                track, sides = self._open(event.session)
                track.calls += 1
                reading.calls += 1
                if isinstance(event.arguments, str):
                    event = replace(event, arguments=parse_arguments(event.arguments))
                yield Decision(track, track.calls, event, [side.judge(event) for side in sides])
            elif isinstance(event, (ToolResult, Approval, Message, Gap)):
                yield from self._follow(event)
            elif isinstance(event, (Unreadable, Unsupported)):
                reading.note(event)
            else:
                self._describe(event)
        reading.sessions = len(self.tracks)

    def _track(self, session: str) -> Track:
        return self.tracks.get(session) or self.tracks.setdefault(session, Track(session))

    def _open(self, session: str) -> tuple[Track, list[CapturedSession]]:
        track = self._track(session)
        if track.sides is None:
            track.sides = [CapturedSession(policy, session, self._conduct) for policy in self._policies]
            for side in track.sides if track.calls else ():
                side.resume(track.calls)
        return track, track.sides

    def _follow(self, event: ToolResult | Approval | Message | Gap) -> Iterator[Decision]:
        track, sides = self._open(event.session)
        answers = [side.follow(event) for side in sides]
        judged = next(filter(None, answers), None)
        if judged is not None and (isinstance(event, Approval) or self._conduct.follow_results):
            verdicts = [each.verdict if each and each.number == judged.number else None for each in answers]
            yield Decision(
                track, judged.number, judged.call, verdicts, "edit" if isinstance(event, Approval) else "result"
            )

    def _describe(self, event: Any) -> None:
        if not hasattr(event, "session"):
            raise GatekeeperError(f"expected events, not {type(event).__name__}", hint="pass read_capture(path)")
        track = self._track(event.session)
        if isinstance(event, SessionInfo):
            track.labels = (track.labels or {}) | event.labels
        elif isinstance(event, SessionEnd):
            track.sides = None
