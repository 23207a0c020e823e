"""Finding the call to slice a capture at."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from gatekeeper._capture.pairing import CallPairer
from gatekeeper._capture.reading import Reading
from gatekeeper._engine.policy import Policy
from gatekeeper._model.events import Event, SessionEvent, ToolCall
from gatekeeper._model.verdict import STOPPING, Verdict
from gatekeeper._replay.rows import no_such_call, parse_ref
from gatekeeper._replay.walk import AssumeAsk, CaptureWalk


class Target(NamedTuple):
    """A call, and why it was chosen."""

    session: str
    number: int
    basis: Literal["chosen", "stopped", "failed"]


def locate(
    events: Iterable[Event], call: str | None, policy: Policy | None, assume_ask: AssumeAsk
) -> tuple[Target | None, Reading, list[SessionEvent]]:
    """The call, what the capture holds, and the events of the call's session. It reads `events` twice."""
    if call is not None:
        target: Target | None = Target(*parse_ref(call), "chosen")
    else:
        target = _first_stopped_or_failed(events, policy, assume_ask)
    reading, kept = Reading(), []
    calls: Counter[str] = Counter()
    for event in reading.session_events(events):
        if isinstance(event, ToolCall):
            calls[event.session] += 1
        if target and event.session == target.session:
            kept.append(event)
    reading.calls, reading.sessions = calls.total(), len(calls)
    if target and calls and calls[target.session] < target.number:
        raise no_such_call(target.session, target.number, calls[target.session], calls)
    return target if calls else None, reading, kept


def verdicts_of(
    events: Iterable[Event], policy: Policy, assume_ask: AssumeAsk, session: str | None = None
) -> dict[int, Verdict]:
    """For each call of one session, the verdict that stops it, its edit or its result; or else the call's own."""
    verdicts: dict[int, Verdict] = {}
    for judged in CaptureWalk(events, [policy], assume_ask):
        (verdict,), earlier = judged.verdicts, verdicts.get(judged.number)
        if (
            session in (None, judged.track.id)
            and verdict
            and (earlier is None or (earlier.action not in STOPPING and verdict.action in STOPPING))
        ):
            verdicts[judged.number] = verdict
    return verdicts


def _first_stopped_or_failed(events: Iterable[Event], policy: Policy | None, assume_ask: AssumeAsk) -> Target | None:
    first_failed: list[tuple[int, Target]] = []

    def watched() -> Iterator[Event]:
        """The failed call that was made first need not be the first to be answered."""
        calls, pairer = Counter[str](), CallPairer[tuple[int, Target]]()
        for position, event in enumerate(events):
            if isinstance(event, ToolCall):
                calls[event.session] += 1
                pairer.add(event, (position, Target(event.session, calls[event.session], "failed")))
            elif isinstance(event, SessionEvent) and (paired := pairer.follow(event)) and paired.fate == "failed":
                first_failed[:] = [min([*first_failed, paired.note])]
            yield event

    for judged in CaptureWalk(watched(), [policy or Policy(name="no gates")], assume_ask, skip_allowed=True):
        if (verdict := judged.verdicts[0]) and verdict.action in STOPPING:
            return Target(judged.track.id, judged.number, "stopped")
    return first_failed[0][1] if first_failed else None
