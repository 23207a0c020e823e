"""Testing a contract itself: damage a capture that passes, and see whether it still does."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from gatekeeper._capture.reading import envelope
from gatekeeper._evidence.contract.checking import ContractReport, check_contract
from gatekeeper._evidence.contract.mutations import MUTATIONS, MutableSession
from gatekeeper._evidence.contract.terms import Contract
from gatekeeper._model.events import Event, Message, SessionEnd, ToolResult, Unreadable, Unsupported

# Each place costs a check of its whole session, so without limits the time would grow with the square of its length.
MOST_SESSIONS = 50
MOST_PLACES_A_SESSION = 25


@dataclass
class MutationResult:
    """How one mutation fared at the places where it was tried."""

    name: str
    places: int = 0
    tried: int = 0
    unnoticed: list[str] = field(default_factory=list)
    """The places at which the damaged session still passed."""
    noticed_by: list[str] = field(default_factory=list)

    @property
    def outcome(self) -> Literal["noticed", "unnoticed", "not_applied"]:
        return "unnoticed" if self.unnoticed else "noticed" if self.tried else "not_applied"

    @property
    def hint(self) -> str | None:
        mutation = MUTATIONS[self.name]
        hints = {"unnoticed": f"tighten {mutation.noticed_by}", "not_applied": f"needs {mutation.needs}"}
        return hints.get(self.outcome)

    def to_dict(self) -> dict[str, Any]:
        keys = ("name", "outcome", "places", "tried", "unnoticed", "noticed_by", "hint")
        return {key: getattr(self, key) for key in keys}


@dataclass
class MutationReport:
    """`mutations` is empty unless the capture as it stands, whose report is `original`, passes."""

    original: ContractReport
    mutations: list[MutationResult]
    sessions: int
    """How many sessions were mutated."""

    @property
    def unnoticed(self) -> list[str]:
        return [each.name for each in self.mutations if each.outcome == "unnoticed"]

    @property
    def not_applied(self) -> list[str]:
        return [each.name for each in self.mutations if each.outcome == "not_applied"]

    @property
    def passed(self) -> bool:
        """The capture passes, and every mutation that could be applied was noticed."""
        return self.original.passed and not self.unnoticed

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper contract --mutate --format json` prints."""
        return self.original.to_dict() | {
            "passed": self.passed,
            "sessions_mutated": self.sessions,
            "unnoticed": self.unnoticed,
            "not_applied": self.not_applied,
            "mutations": [each.to_dict() for each in self.mutations],
        }


def mutate_contract(events: Iterable[Event], contract: Contract) -> MutationReport:
    """Apply each of the nine mutations, one place at a time, to a capture that passes the contract."""
    kept: dict[str, list[Event]] = {}
    original = check_contract(_keeping(events, kept), contract)
    original.envelope = envelope(events)
    if not original.passed:
        return MutationReport(original, [], 0)
    results = [MutationResult(name) for name in MUTATIONS]
    for session, its_events in kept.items():
        specimen = MutableSession(session, its_events)
        for result in results:
            _try(result, specimen, contract)
    return MutationReport(original, results, len(kept))


def _keeping(events: Iterable[Event], kept: dict[str, list[Event]]) -> Iterator[Event]:
    """Passes the events on, and keeps the first sessions' without their texts. A pipe cannot be read twice."""
    for event in events:
        yield event
        if isinstance(event, (Unreadable, Unsupported, SessionEnd)):
            continue
        if event.session in kept or len(kept) < MOST_SESSIONS:
            if isinstance(event, Message):
                event = replace(event, text=None)
            elif isinstance(event, ToolResult):
                event = replace(event, result=None)
            kept.setdefault(event.session, []).append(event)


def _try(result: MutationResult, specimen: MutableSession, contract: Contract) -> None:
    sites = list(MUTATIONS[result.name].sites(specimen))
    result.places += len(sites)
    tries = min(len(sites), MOST_PLACES_A_SESSION)
    for site in (sites[number * len(sites) // tries] for number in range(tries)):
        result.tried += 1
        report = check_contract(site.events(), contract)
        if report.passed:
            result.unnoticed.append(site.where)
        objections = [check.rule for check in report.checks if check.outcome != "pass"]
        objections = ["the reader"] if report.reading.unreadable else objections
        result.noticed_by = list(dict.fromkeys(result.noticed_by + objections))
