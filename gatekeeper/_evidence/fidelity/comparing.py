"""How faithful a framework's account of a run is to what passed at the model's interface."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from gatekeeper._capture.capture import Capture
from gatekeeper._capture.reading import Reading, envelope
from gatekeeper._capture.recognition import installed_formats
from gatekeeper._capture.sessions import recorded_sessions
from gatekeeper._evidence.fidelity.classes import RUBRIC, Discrepancy, RunAccount, over_reported, reordered
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event

PASS_FROM, WARN_FROM = 0.99, 0.80
_DIGITS = 9


@dataclass
class FidelityClass:
    """One kind of difference. `not_measured` says why the traces cannot show it."""

    name: str
    findings: list[Discrepancy]
    not_measured: str | None

    @property
    def measured(self) -> bool:
        return self.not_measured is None

    @property
    def count(self) -> int:
        return sum(finding.count for finding in self.findings)

    @property
    def weight(self) -> float:
        return RUBRIC[self.name].weight

    @property
    def score(self) -> float | None:
        return round(1.0 - min(RUBRIC[self.name].penalty * self.count, 1), _DIGITS) if self.measured else None

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        findings = [finding.to_dict(show_values=show_values) for finding in self.findings]
        return {
            **{key: getattr(self, key) for key in ("count", "score", "measured", "not_measured", "weight")},
            "calls": [call for finding in findings for call in finding["calls"]],
            "findings": findings,
        }


@dataclass
class FidelityReport:
    """The outcome of comparing two traces of one run."""

    agent: RunAccount
    chat: RunAccount
    classes: dict[str, FidelityClass]
    unscored: dict[str, list[Discrepancy]]
    """The calls that the agent trace has `over_reported` or `reordered`."""
    envelope: dict[str, Any] = field(default_factory=dict)

    @property
    def traces(self) -> dict[str, RunAccount]:
        return {"agent": self.agent, "chat": self.chat}

    @property
    def score(self) -> float | None:
        """From 0 to 1, over the classes that were measured. None if the chat trace has no model response."""
        scored = [(each.weight, each.score) for each in self.classes.values() if each.score is not None]
        if not scored:
            return None
        lost = sum(weight * (1 - score) for weight, score in scored)
        return round(1 - lost / sum(weight for weight, _ in scored), _DIGITS)

    @property
    def status(self) -> Literal["pass", "warn", "fail", "pending"]:
        if (score := self.score) is None:
            return "pending"
        if score < WARN_FROM:
            return "fail"
        whole = all(each.measured for each in self.classes.values()) and not self.gaps
        return "pass" if score >= PASS_FROM and whole else "warn"

    @property
    def gaps(self) -> list[str]:
        """What is missing from the traces. Any of it rules out a pass."""
        gaps = [
            f"the {name} trace is not whole: {_loss(each)}" for name, each in self.traces.items() if not each.complete
        ]
        gaps += [
            f"the {name} trace was read from a file's other account; pass read_capture(path) itself"
            for name, trace in self.traces.items()
            if any(session.account not in (None, name) for session in trace.sessions)
        ]
        return gaps + ["the agent trace has no response"] * self.agent.empty

    @property
    def notes(self) -> list[str]:
        """What limits the comparison, though the rubric does not count it."""
        return list(self._notes())

    def _notes(self) -> Iterator[str]:
        for name, trace in self.traces.items():
            if len(trace.sessions) > 1:
                yield f"the {name} trace has {len(trace.sessions):,} sessions, which are taken as one run"
            if any(session.account == name for session in trace.sessions):
                yield f"the {name} trace's file holds both accounts, and only the {name} one is read from it"
            if unsupported := trace.reading.unsupported:
                yield f"the {name} trace has records of a kind that its reader does not know: {unsupported:,}"
        if not self.chat.empty and not any(each.turn.finish_reason for each in self.chat.turns):
            yield "the chat trace has no finish reasons, so none can be found suppressed"

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper fidelity --format json` prints."""
        return {
            "schema": "gatekeeper.fidelity/1",
            **{key: getattr(self, key) for key in ("score", "status", "gaps", "notes")},
            "classes": {name: each.to_dict(show_values=show_values) for name, each in self.classes.items()},
            "unscored": {
                name: [finding.to_dict(show_values=show_values) for finding in findings]
                for name, findings in self.unscored.items()
            },
            "traces": {name: _describe(trace) for name, trace in self.traces.items()},
            "unreadable": [asdict(each) for trace in self.traces.values() for each in trace.reading.first_unreadable],
            "envelope": self.envelope,
        }


def fidelity(
    agent_trace: Iterable[Event], chat_trace: Iterable[Event], *, session: str | None = None
) -> FidelityReport:
    """Compare the framework's account with the model's. Each trace is one run, unless `session` picks one of both."""
    agent, chat = _read("agent", agent_trace, session), _read("chat", chat_trace, session)
    envelopes = {"agent": envelope(agent_trace), "chat": envelope(chat_trace)}
    if chat.empty:
        waiting = {name: FidelityClass(name, [], "the chat trace has no model response") for name in RUBRIC}
        return FidelityReport(agent, chat, waiting, {"over_reported": [], "reordered": []}, envelopes)
    if not agent.sessions:
        raise GatekeeperError("the agent trace is empty", hint="give the framework's own record of the run")
    measurements = {name: rubric.measure(agent, chat) for name, rubric in RUBRIC.items()}
    classes = {name: FidelityClass(name, each.findings, each.not_measured) for name, each in measurements.items()}
    unscored = {"over_reported": over_reported(agent, chat), "reordered": reordered(agent, chat)}
    return FidelityReport(agent, chat, classes, unscored, envelopes)


class _OneAccount(Capture):
    """A capture whose readers are told which account to read, where a file holds both."""

    def __init__(self, capture: Capture, account: str) -> None:
        super().__init__(capture.inputs, capture._reader, capture.field_map)
        self._account = account

    def __iter__(self) -> Iterator[Event]:
        memories = {each.provides: {"account": self._account} for each in installed_formats().values()}
        self.survey()
        for family in self.families:
            yield from self.read_family(family, None, memories)


def _read(name: str, events: Iterable[Event], wanted: str | None) -> RunAccount:
    events = _OneAccount(events, name) if isinstance(events, Capture) else events
    reading = Reading()
    trace = RunAccount([each for each in recorded_sessions(events, reading) if wanted in (None, each.id)], reading)
    if wanted is not None and not trace.sessions:
        raise GatekeeperError(f"the {name} trace has no session '{wanted}'")
    if trace.empty and reading.unreadable:
        first = reading.first_unreadable[0]
        raise GatekeeperError(f"no response of the {name} trace can be read: {first.cause}", first.file, first.line)
    return trace


def _loss(trace: RunAccount) -> str:
    if lost := trace.reading.unreadable:
        return f"{lost:,} record{'s' * (lost > 1)} could not be read"
    return next(session.loss for session in trace.sessions if session.loss)


def _describe(trace: RunAccount) -> dict[str, Any]:
    return {
        "sessions": len(trace.sessions),
        "calls": len(trace.calls),
        "turns": len(trace.turns) or sum(session.has_reply for session in trace.sessions),
        "complete": trace.complete and not trace.empty,
        "unreadable": trace.reading.unreadable,
        "unsupported": trace.reading.unsupported,
    }
