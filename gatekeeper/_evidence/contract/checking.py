"""Holding every session of a capture to a contract."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, get_args

from gatekeeper._capture.reading import Reading, envelope
from gatekeeper._capture.sessions import RecordedSession, recorded_sessions
from gatekeeper._evidence.contract.rules import Outcome, judge_rule
from gatekeeper._evidence.contract.terms import Contract, tools
from gatekeeper._model.events import Event

OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

_MOST_LOCATIONS = 20


class Location(NamedTuple):
    """Where evidence is: a call, or with no `ref`, the session as a whole."""

    session: str
    file: str | None
    ref: str | None = None
    tool: str | None = None
    status: str | None = None


@dataclass(slots=True)
class ContractCheck:
    """One rule's outcome in one session."""

    session: str
    rule: str
    outcome: Outcome
    reason: str
    evidence: list[Location]
    """Never empty, and at most twenty places."""

    def to_dict(self) -> dict[str, Any]:
        keys = {key: getattr(self, key) for key in ("session", "rule", "outcome", "reason")}
        return keys | {"evidence": [location._asdict() for location in self.evidence]}


@dataclass
class ContractReport:
    """The outcome of checking a contract."""

    contract: Contract
    rules: dict[str, dict[Outcome, int]]
    """For each rule, how many sessions had each outcome."""
    checks: list[ContractCheck] = field(default_factory=list)
    sessions_passed: int = 0
    reading: Reading = field(default_factory=Reading)
    envelope: dict[str, Any] = field(default_factory=dict)

    @property
    def summary(self) -> dict[Outcome, int]:
        """How many checks had each outcome."""
        return {outcome: sum(counts[outcome] for counts in self.rules.values()) for outcome in OUTCOMES}

    @property
    def passed(self) -> bool:
        """There were sessions, every record was read, and every check passed."""
        summary = self.summary
        return 0 < summary["pass"] == sum(summary.values()) and not self.reading.unreadable

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper contract --format json` prints."""
        counts = {key: getattr(self.reading, key) for key in ("sessions", "calls", "unreadable", "unsupported")}
        return {
            "schema": "gatekeeper.contract/1",
            "envelope": self.envelope,
            "contract": {key: getattr(self.contract, key) for key in ("name", "version", "file")},
            "passed": self.passed,
            "summary": self.summary,
            "rules": self.rules,
            "reading": counts | {"sessions_passed": self.sessions_passed},
            "unreadable": [asdict(each) for each in self.reading.first_unreadable],
            "checks": [check.to_dict() for check in self.checks],
        }


def check_contract(events: Iterable[Event], contract: Contract) -> ContractReport:
    """Make one check for each rule of the contract in each session."""
    run = ContractRun(events, contract)
    run.report.checks.extend(run)
    return run.report


class ContractRun:
    """Yields a session's checks when it is over, and keeps none. Afterwards, `report` has everything but the checks."""

    def __init__(self, events: Iterable[Event], contract: Contract) -> None:
        self.report = ContractReport(contract, {rule: dict.fromkeys(OUTCOMES, 0) for rule in contract.rules})
        self._events = events

    def __iter__(self) -> Iterator[ContractCheck]:
        report, contract = self.report, self.report.contract
        compared = tools(*(each.tool.written[0] for each in contract.expectations))
        not_passed = set()
        for session in recorded_sessions(self._events, report.reading, compared.__contains__):
            for rule in contract.rules:
                check = _check(rule, contract, session)
                report.rules[rule][check.outcome] += 1
                if check.outcome != "pass":
                    not_passed.add(session.id)
                yield check
        report.sessions_passed = report.reading.sessions - len(not_passed)
        report.envelope = envelope(self._events)


def _check(rule: str, contract: Contract, session: RecordedSession) -> ContractCheck:
    outcome, reason, calls, _ = judge_rule(rule, contract, session)
    once_each = sorted({call.index: call for call in calls}.items())[:_MOST_LOCATIONS]
    evidence = [Location(session.id, call.file, call.ref, call.tool, call.status) for _, call in once_each]
    return ContractCheck(session.id, rule, outcome, reason, evidence or [Location(session.id, session.file)])
