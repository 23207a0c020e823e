"""Everything behind the verdict on one call."""

from collections import OrderedDict, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._model.events import Event, SessionEnd, ToolCall, Unreadable, Unsupported
from gatekeeper._model.verdict import Provenance
from gatekeeper._replay.checking import CheckedCall
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.rows import MOST_SESSIONS_OFFERED, Row, no_such_call, parse_ref, place_of
from gatekeeper._replay.walk import AssumeAsk, CaptureWalk, JudgedCall

_MOST_SHARING_CALLS = 50_000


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
    events: Iterable[Event],
    policy: Policy,
    call: str | None = None,
    *,
    assume_ask: AssumeAsk = "approved",
    caller: Mapping[str, Any] | None = None,
) -> Explanation:
    """Explain the call whose ref is `call`, or else the first that is not allowed, replaying its session up to it."""
    search = _Search(call and parse_ref(call), compiled_of(policy))
    walk = CaptureWalk((), [policy], assume_ask, caller=caller)
    has_result_gates = any(gate.gate.stage == "result" for gate in compiled_of(policy).gates)
    explanation = Explanation()
    for judged in walk.read_in_order(search.narrow(walk.in_order(events))):
        if row := search.consider(judged):
            explanation.verdicts.append(row)
            more_may_come = row.verdict.action == "ask" or (has_result_gates and row.verdict.action != "block")
            if row.stage == "result" or not more_may_come:
                break
    if call and search.calls_read and not explanation.verdicts:
        raise no_such_call(*parse_ref(call), search.own_calls, search.other_sessions)
    for row in explanation.verdicts[:1]:
        links = [link for each in explanation.verdicts for link in _earlier(each.verdict.provenance)]
        relied_on = {link.call for link in links if link.call is not None}
        calls = search.calls[row.session]
        explanation.earlier_calls = [
            Row(row.session, at, calls[at], "call", False) for at in sorted(relied_on & {*calls})
        ]
        refs = dict.fromkeys(link.ref for link in links if link.ref in search.sharing_calls)
        explanation.earlier_calls += map(search.sharing_calls.__getitem__, refs)
    explanation.calls_read, explanation.unreadable = search.calls_read, walk.reading.first_unreadable
    explanation.envelope = policy_envelope(events, policy=policy) | walk.notes
    return explanation


class _Search:
    def __init__(self, target: tuple[str, int] | str | None, policy: CompiledPolicy) -> None:
        self._target = target if isinstance(target, tuple) else None
        self._keep_calls = policy.keeps_history
        self._sharing = [gate for gate in policy.gates if gate.parts.shares]
        self.sharing_calls: OrderedDict[str | None, Row] = OrderedDict()
        """The latest calls, of any session, that a shared budget may name."""
        self.own_calls = 0
        self.other_sessions: set[str] = set()
        self.calls: defaultdict[str, dict[int, ToolCall]] = defaultdict(dict)
        self.calls_read = 0

    def narrow(self, events: Iterable[Event]) -> Iterator[Event]:
        """Once the call is known, only its session needs replaying, unless sessions share a budget."""
        for event in events:
            self.calls_read += isinstance(event, ToolCall)
            if self._target is None and isinstance(event, SessionEnd):
                self.calls.pop(event.session, None)
            if self._target is None or isinstance(event, (Unreadable, Unsupported)) or event.session == self._target[0]:
                self.own_calls += isinstance(event, ToolCall)
                yield event
                continue
            if len(self.other_sessions) < MOST_SESSIONS_OFFERED:
                self.other_sessions.add(event.session)
            if self._sharing:
                yield event

    def consider(self, judged: JudgedCall) -> ExplainedCall | None:
        (verdict,), place = judged.verdicts, (judged.track.id, judged.number)
        if self._keep_calls and judged.kind == "call" and (self._target or place)[0] == place[0]:
            self.calls[place[0]][place[1]] = judged.call
        if judged.kind == "call" and any(judged.call.tool in gate.tools for gate in self._sharing):
            row = Row(*place_of(judged))
            self.sharing_calls[row.ref] = row
            if len(self.sharing_calls) > _MOST_SHARING_CALLS:
                self.sharing_calls.popitem(last=False)
        if verdict is None or (judged.kind == "result" and not verdict.consulted_a_gate):
            return None
        if self._target is None and (verdict.action != "allow" or verdict.observed is not None):
            self._target = place
        return ExplainedCall(*place_of(judged), verdict, _not_reached(verdict)) if place == self._target else None


def _not_reached(verdict: Judgement) -> tuple[Provenance, ...]:
    return tuple(Provenance(gate.gate.type, source=gate.spec.source, gate=gate.id) for gate in verdict.not_reached())


def _earlier(link: Provenance) -> Iterator[Provenance]:
    if link.call is not None or link.ref is not None:
        yield link
    for inner in link.contributing:
        yield from _earlier(inner)
