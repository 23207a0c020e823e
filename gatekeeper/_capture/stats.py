"""What a capture holds and what it lacks, whatever the policy."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import Any

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.pairing import CallPairer, PairedCall
from gatekeeper._capture.reading import Reading, envelope
from gatekeeper._model.events import (
    NOT_RECORDED,
    Event,
    Gap,
    Message,
    SessionEvent,
    SessionInfo,
    ToolCall,
    ToolResult,
    Turn,
    Unreadable,
)
from gatekeeper._model.values import parse_arguments, to_seconds


@dataclass
class Summary:
    """How much there is."""

    files: int = 0
    skipped_files: int = 0
    sessions: int = 0
    calls: int = 0
    executed: int = 0
    failed: int = 0
    denied: int = 0
    turns: int = 0
    messages: int = 0
    unreadable: int = 0
    unsupported: int = 0


@dataclass
class Missing:
    """How many calls lack each thing."""

    arguments_unrecorded: int = 0
    arguments_broken: int = 0
    arguments_masked: int = 0
    results_absent: int = 0
    results_unrecorded: int = 0
    """The capture says that the call ended, but not what it returned."""
    results_masked: int = 0
    times: int = 0
    cwd: int = 0


@dataclass
class Oddities:
    """What is lacking apart from calls' own fields."""

    results_without_call: int = 0
    sessions_with_gaps: int = 0
    sessions_truncated: int = 0
    turns_without_usage: int = 0
    messages_without_text: int = 0


@dataclass
class ToolStats:
    """One tool's calls."""

    calls: int = 0
    failed: int = 0
    denied: int = 0
    missing: Missing = field(default_factory=Missing)


@dataclass
class Stats:
    """What `stats` returns. Its mappings have the most frequent first."""

    envelope: dict[str, Any] = field(default_factory=dict)
    summary: Summary = field(default_factory=Summary)
    formats: dict[str, int] = field(default_factory=dict)
    """Files, by format."""
    skipped: list[str] = field(default_factory=list)
    tools: dict[str, ToolStats] = field(default_factory=dict)
    missing: Missing = field(default_factory=Missing)
    other: Oddities = field(default_factory=Oddities)
    unreadable_by_cause: dict[str, int] = field(default_factory=dict)
    unsupported_by_kind: dict[str, int] = field(default_factory=dict)
    unreadable: list[Unreadable] = field(default_factory=list)
    """The first thousand."""

    def to_dict(self) -> dict[str, Any]:
        """What `--format json` prints."""
        return {"schema": "gatekeeper.stats/1"} | asdict(self)


def stats(events: Iterable[Event]) -> Stats:
    """Count what a capture holds and what it lacks, to tell how much a replay of it can show."""
    tally = _StatsCounter()
    for event in events:
        tally.add(event)
    report = tally.report()
    report.envelope = envelope(events)
    inputs = events.inputs if isinstance(events, Capture) else []
    report.formats = dict(Counter(source.format for source in inputs if source.format).most_common())
    report.skipped = [source.name for source in inputs if source.skipped]
    report.summary.skipped_files = len(report.skipped)
    report.summary.files = len(inputs) - len(report.skipped)
    return report


class _StatsCounter:
    def __init__(self) -> None:
        self._reading = Reading()
        self._stats = Stats(unreadable=self._reading.first_unreadable)
        self._sessions: set[str] = set()
        self._with_gaps: set[str] = set()
        self._truncated: set[str] = set()
        self._pairer = CallPairer[ToolStats]()
        self._causes: Counter[str] = Counter()
        self._kinds: Counter[str] = Counter()

    def add(self, event: Event) -> None:
        if isinstance(event, SessionEvent):
            self._sessions.add(event.session)
            self._add_to_session(event)
            return
        self._reading.note(event)
        if isinstance(event, Unreadable):
            # Without the place, so that like faults are counted together.
            self._causes[event.cause.partition(" at column ")[0]] += 1
        else:
            self._kinds[event.kind] += 1

    def report(self) -> Stats:
        report, summary = self._stats, self._stats.summary
        report.tools = dict(sorted(report.tools.items(), key=lambda named: (-named[1].calls, named[0])))
        tools = report.tools.values()
        report.missing = Missing(**{name: sum(vars(tool.missing)[name] for tool in tools) for name in vars(Missing())})
        report.unreadable_by_cause = dict(self._causes.most_common())
        report.unsupported_by_kind = dict(self._kinds.most_common())
        report.other.sessions_with_gaps, report.other.sessions_truncated = len(self._with_gaps), len(self._truncated)
        summary.sessions, summary.calls = len(self._sessions), sum(tool.calls for tool in tools)
        summary.failed, summary.denied = sum(tool.failed for tool in tools), sum(tool.denied for tool in tools)
        summary.executed = summary.calls - summary.failed - summary.denied - report.missing.results_absent
        summary.unreadable, summary.unsupported = self._causes.total(), self._kinds.total()
        return report

    def _add_to_session(self, event: SessionEvent) -> None:
        summary, other = self._stats.summary, self._stats.other
        if isinstance(event, ToolCall):
            self._call(event)
        elif paired := self._pairer.follow(event):
            if paired.settled_by is event:
                _count_fate(paired)
        elif isinstance(event, ToolResult):
            # A refusal may be logged both as an approval and as a result.
            other.results_without_call += event.status != "denied"
        elif isinstance(event, Message):
            summary.messages += 1
            other.messages_without_text += event.text is None
        elif isinstance(event, Turn):
            summary.turns += 1
            other.turns_without_usage += event.input_tokens is None and event.output_tokens is None
        elif isinstance(event, Gap):
            self._with_gaps.add(event.session)
        elif isinstance(event, SessionInfo) and event.truncated:
            self._truncated.add(event.session)

    def _call(self, call: ToolCall) -> None:
        tool = self._stats.tools.get(call.tool) or self._stats.tools.setdefault(call.tool, ToolStats())
        arguments, missing = parse_arguments(call.arguments), tool.missing
        tool.calls += 1
        missing.arguments_unrecorded += arguments is None
        missing.arguments_broken += isinstance(arguments, str)
        missing.arguments_masked += bool(call.masked)
        missing.times += to_seconds(call.timestamp) is None
        missing.cwd += not call.cwd
        missing.results_absent += 1
        if (paired := self._pairer.add(call, tool)).fate == "denied":
            _count_fate(paired)


def _count_fate(paired: PairedCall[ToolStats]) -> None:
    tool, result = paired.note, paired.settled_by
    tool.missing.results_absent -= 1
    tool.failed += paired.fate == "failed"
    tool.denied += paired.fate == "denied"
    if isinstance(result, ToolResult):
        tool.missing.results_unrecorded += result.result is NOT_RECORDED and paired.fate != "denied"
        tool.missing.results_masked += result.masked
