"""Everything behind the verdict on one call."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._model.events import Event, SessionEnd, ToolCall, Unreadable, Unsupported
from gatekeeper._model.verdict import Provenance
from gatekeeper._replay.checking import CheckedCall
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.rows import MOST_SESSIONS_OFFERED, Row, no_such_call, parse_ref, place_of
from gatekeeper._replay.walk import AssumeAsk, CaptureWalk, JudgedCall


@dataclass(slots=True)
class ExplainedCall(CheckedCall):
    """A verdict, with the gates that it did not reach."""

    not_reached: tuple[Provenance, ...]

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        unreached = [{"gate": link.gate, "source": link.source} for link in self.not_reached]
        return CheckedCall.to_dict(self, show_values=show_values) | {"not_reached": unreached}


@dataclass
class Explanation:
    """`verdicts` has the call's own, then any on an edit and on its result. It is empty if no call was stopped."""

    verdicts: list[ExplainedCall] = field(default_factory=list)
    earlier_calls: list[Row] = field(default_factory=list)
    """Those that the chains rely on."""
    calls_read: int = 0
    unreadable: list[Unreadable] = field(default_factory=list)
    envelope: dict[str, Any] = field(default_factory=dict)

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper explain --format json` prints."""
        own, *later = [row.to_dict(show_values=show_values) for row in self.verdicts] or [
            {"ref": None, "verdict": None}
        ]
        return {
            "schema": "gatekeeper.explain/1",
            "envelope": self.envelope,
            **own,
            "later": later,
            "earlier_calls": [row.to_dict(show_values=show_values) for row in self.earlier_calls],
            "unreadable": [asdict(each) for each in self.unreadable],
        }


def explain(
    events: Iterable[Event], policy: Policy, call: str | None = None, *, assume_ask: AssumeAsk = "approved"
) -> Explanation:
    """Explain the call whose ref is `call`, or else the first that is not allowed, replaying its session up to it."""
    search = _Search(call and parse_ref(call), keep_calls=compiled_of(policy).keeps_history)
    walk = CaptureWalk(search.narrow(events), [policy], assume_ask)
    has_result_gates = any(gate.gate.stage == "result" for gate in compiled_of(policy).gates)
    explanation = Explanation()
    for judged in walk:
        if row := search.consider(judged):
            explanation.verdicts.append(row)
            more_may_come = row.verdict.action == "ask" or (has_result_gates and row.verdict.action != "block")
            if row.stage == "result" or not more_may_come:
                break
    if call and search.calls_read and not explanation.verdicts:
        raise no_such_call(*parse_ref(call), walk.reading.calls, search.other_sessions)
    for row in explanation.verdicts[:1]:
        relied_on = {index for each in explanation.verdicts for index in _earlier(each.verdict.provenance)}
        calls = search.calls[row.session]
        explanation.earlier_calls = [
            Row(row.session, at, calls[at], "call", False) for at in sorted(relied_on & {*calls})
        ]
    explanation.calls_read, explanation.unreadable = search.calls_read, walk.reading.first_unreadable
    explanation.envelope = policy_envelope(events, policy=policy)
    return explanation


class _Search:
    def __init__(self, target: tuple[str, int] | str | None, *, keep_calls: bool) -> None:
        self._target = target if isinstance(target, tuple) else None
        self._keep_calls = keep_calls
        self.other_sessions: set[str] = set()
        self.calls: defaultdict[str, dict[int, ToolCall]] = defaultdict(dict)
        self.calls_read = 0

    def narrow(self, events: Iterable[Event]) -> Iterator[Event]:
        """Once the call is known, only its session needs replaying."""
        for event in events:
            self.calls_read += isinstance(event, ToolCall)
            if self._target is None and isinstance(event, SessionEnd):
                self.calls.pop(event.session, None)
            if self._target is None or isinstance(event, (Unreadable, Unsupported)) or event.session == self._target[0]:
                yield event
            elif len(self.other_sessions) < MOST_SESSIONS_OFFERED:
                self.other_sessions.add(event.session)

    def consider(self, judged: JudgedCall) -> ExplainedCall | None:
        (verdict,), place = judged.verdicts, (judged.track.id, judged.number)
        if self._keep_calls and judged.kind == "call":
            self.calls[place[0]][place[1]] = judged.call
        if verdict is None or (judged.kind == "result" and not verdict.consulted_a_gate):
            return None
        if self._target is None and (verdict.action != "allow" or verdict.observed is not None):
            self._target = place
        return ExplainedCall(*place_of(judged), verdict, _not_reached(verdict)) if place == self._target else None


def _not_reached(verdict: Judgement) -> tuple[Provenance, ...]:
    return tuple(Provenance(gate.gate.type, source=gate.spec.source, gate=gate.id) for gate in verdict.not_reached())


def _earlier(link: Provenance) -> Iterator[int]:
    if link.call is not None:
        yield link.call
    for inner in link.contributing:
        yield from _earlier(inner)
