"""What a policy would stop at each value of one numeric setting, from a single pass over a capture."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from gatekeeper._authoring.sweep_values import Number, distinct, find_setting, is_number, with_value
from gatekeeper._capture.reading import Reading
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._model.events import Event
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.unmatched import Unmatched
from gatekeeper._replay.walk import AssumeAsk, CaptureWalk


@dataclass
class SweepPoint:
    """What the whole policy does at one value. The five actions count calls, as in a check."""

    value: Number
    current: bool
    allow: int = 0
    mutate: int = 0
    ask: int = 0
    block: int = 0
    unknown: int = 0
    results: dict[str, int] = field(default_factory=dict)
    """Verdicts on results, by action, other than `allow`."""
    by_gate: int = 0
    """The blocks, asks and rewrites that the swept gate decided."""
    sessions_stopped: int = 0
    """Sessions in which something is blocked or needs approval."""
    sessions_unknown: int = 0
    """Other sessions in which something is unknown."""
    gate_errors: int = 0

    @property
    def stopped(self) -> int:
        return self.ask + self.block


@dataclass(frozen=True)
class SweepReport:
    """The points are in rising order, and include the policy's own value if that is a number."""

    gate: str
    setting: str
    current: Any
    stage: str
    observes: bool
    """The gate only observes, and was swept as though it were enforced."""
    points: list[SweepPoint]
    unmatched: list[Unmatched]
    """Has the gate if the capture never exercised it."""
    reading: Reading
    envelope: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper sweep --format json` prints."""
        counts = ("sessions", "calls", "unreadable", "unsupported")
        return {
            "schema": "gatekeeper.sweep/1",
            "envelope": self.envelope,
            **{name: getattr(self, name) for name in ("gate", "setting", "current", "stage", "observes")},
            "summary": {name: getattr(self.reading, name) for name in counts},
            "points": [asdict(point) | {"stopped": point.stopped} for point in self.points],
            "unmatched": [each.to_dict() for each in self.unmatched],
            "unreadable": [asdict(each) for each in self.reading.first_unreadable],
        }


def sweep(
    events: Iterable[Event],
    policy: Policy,
    *,
    gate: str,
    setting: str,
    values: Iterable[Number],
    assume_ask: AssumeAsk = "approved",
    caller: Mapping[str, Any] | None = None,
) -> SweepReport:
    """Judge a capture under each value of a gate's setting. Each value has its own state, so budgets are exact."""
    compiled = compiled_of(policy)
    swept = find_setting(compiled, gate, setting)
    current = swept.spec.settings[setting]
    tried = sorted({*distinct(values), *filter(is_number, [current])})
    points = [SweepPoint(value, value == current) for value in tried]
    walk = CaptureWalk(
        events,
        [with_value(compiled, swept, setting, value) for value in tried],
        assume_ask,
        skip_allowed=True,
        caller=caller,
    )
    stopped = _count(walk, points, gate)
    reading, tracks = walk.reading, walk.tracks.values()
    interrupted = [track.stopped for track in tracks if track.stopped]
    for side, point in enumerate(points):
        point.allow = reading.calls - point.mutate - point.stopped - point.unknown
        point.sessions_stopped = sum(bits >> side & 1 for bits in stopped)
        point.sessions_unknown = sum(bits >> side & 1 for bits in interrupted) - point.sessions_stopped
    unmatched = [each for each in walk.finder.unmatched(["policy"] * len(points), tracks) if each.gate == gate][:1]
    made_from = policy_envelope(events, policy=policy) | {"assume_ask": assume_ask} | walk.notes
    observes = swept not in compiled.enforced.gates
    return SweepReport(gate, setting, current, swept.gate.stage, observes, points, unmatched, reading, made_from)


def _count(walk: CaptureWalk, points: list[SweepPoint], gate: str) -> list[int]:
    """Returns, for each session that some point stops, a bit for each point that does."""
    stopped: defaultdict[str, int] = defaultdict(int)
    for judged in walk:
        for side, (point, verdict) in enumerate(zip(points, judged.verdicts, strict=True)):
            if verdict is None:
                continue
            point.gate_errors += verdict.crashed
            if verdict.action == "allow":
                continue
            if judged.kind != "edit":
                counts = point.results if judged.kind == "result" else vars(point)
                counts[verdict.action] = counts.get(verdict.action, 0) + 1
                point.by_gate += verdict.gate == gate and verdict.action != "unknown"
            if verdict.action in ("ask", "block"):
                stopped[judged.track.id] |= 1 << side
    return list(stopped.values())
