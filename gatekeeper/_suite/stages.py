"""The stages that hand each item to another part of Gatekeeper.

Their files are read in `run`, so that one bad file costs one stage and the others still report.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, ClassVar, TypeAlias

from gatekeeper._capture.capture import read_capture
from gatekeeper._capture.reading import envelope
from gatekeeper._engine.policy import Policy
from gatekeeper._evidence.contract.checking import check_contract
from gatekeeper._evidence.contract.terms import Contract
from gatekeeper._evidence.fidelity.comparing import PASS_FROM, FidelityReport, fidelity
from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._model.events import Event, SessionEvent
from gatekeeper._model.settings import SettingError
from gatekeeper._model.verdict import STOPPING
from gatekeeper._replay.checking import check
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._replay.replaying import replay
from gatekeeper._replay.unmatched import Unmatched
from gatekeeper._replay.walk import AssumeAsk
from gatekeeper._suite.checks import NO_CALLS
from gatekeeper._suite.items import GatheredItems
from gatekeeper._suite.plugins import CheckResult, ItemOutcome, SuiteItem, SuiteStage

File: TypeAlias = str | PathLike[str]

CHANGES = ("tightened", "loosened", "rewritten")

_NOTHING_TO_JUDGE = CheckResult("not_evaluable", "no item has a tool call, so no gate was tried")


@dataclass(kw_only=True)
class _GateStage(SuiteStage):
    assume_ask: AssumeAsk = "approved"
    _policies: dict[str, Policy] = field(init=False, default_factory=dict)

    def describe(self) -> dict[str, Any]:
        made_from = policy_envelope(None, **self._policies)
        return {"policies": made_from["policies"], "gates": made_from["plugins"]}

    def _load(self, **given: Policy | File | None) -> None:
        self._policies = {
            role: each if isinstance(each, Policy) else Policy.load(each)
            for role, each in given.items()
            if each is not None
        }

    def _each(self, items: Sequence[SuiteItem]) -> Iterator[list[CheckResult]]:
        any_calls, untested = any(item.calls for item in items), None
        for item in items:
            if item.events is None or not any_calls:
                yield [NO_CALLS if item.events is None else _NOTHING_TO_JUDGE]
                continue
            results, unmatched = self._judge(item.events)
            gates = {(each.side, each.gate) for each in unmatched if not each.partial}
            untested = gates if untested is None else untested & gates
            yield results or [CheckResult("pass")]
        if untested:
            self.notes.append(f"untested gates: {', '.join(sorted({gate for _, gate in untested}))}")

    def _judge(self, events: list[SessionEvent]) -> tuple[list[CheckResult], list[Unmatched]]:
        raise NotImplementedError


@dataclass(kw_only=True)
class PolicyStage(_GateStage):
    type: ClassVar[str] = "policy"

    policy: Policy | File

    def run(self, items: Sequence[SuiteItem]) -> Iterator[list[CheckResult]]:
        self._load(policy=self.policy)
        return self._each(items)

    def _judge(self, events: list[SessionEvent]) -> tuple[list[CheckResult], list[Unmatched]]:
        report, results = check(events, self._policies["policy"], assume_ask=self.assume_ask), []
        for row in report.verdicts:
            if (verdict := row.verdict).action in STOPPING:
                undecided: ItemOutcome = "evaluator_error" if verdict.error else "not_evaluable"
                outcome = undecided if verdict.error or verdict.action == "unknown" else "fail"
                reason = f"{verdict.action} at {row.ref} {row.tool}: {verdict.reason}"
                results.append(CheckResult(outcome, reason, rule=verdict.gate))
        return results, report.unmatched


@dataclass(kw_only=True)
class ReplayStage(_GateStage):
    type: ClassVar[str] = "replay"

    candidate: Policy | File
    baseline: Policy | File | None = None
    fail_on: Sequence[str] = CHANGES

    def prepare(self) -> None:
        self.fail_on = [self.fail_on] if isinstance(self.fail_on, str) else self.fail_on
        if not self.fail_on:
            raise SettingError("fail_on", "'fail_on' is empty, so the stage could not fail", suggest("", CHANGES))
        for change in self.fail_on:
            if change not in CHANGES:
                raise SettingError("fail_on", f"unknown value '{change}' for 'fail_on'", suggest(change, CHANGES))

    def run(self, items: Sequence[SuiteItem]) -> Iterator[list[CheckResult]]:
        self._load(baseline=self.baseline, candidate=self.candidate)
        return self._each(items)

    def _judge(self, events: list[SessionEvent]) -> tuple[list[CheckResult], list[Unmatched]]:
        baseline, candidate = self._policies.get("baseline"), self._policies["candidate"]
        comparison = replay(events, baseline=baseline, candidate=candidate, assume_ask=self.assume_ask)
        summary, results = comparison.summary, []
        for row in comparison.divergences:
            reason = f"{row.change} at {row.ref} {row.tool}: {row.baseline.action} becomes {row.candidate.action}"
            if row.change == "unknown":
                results.append(CheckResult("not_evaluable", reason, rule=row.cause.gate))
            elif row.change in self.fail_on and not (row.baseline.error or row.candidate.error):
                results.append(CheckResult("fail", reason, rule=row.cause.gate))
        if summary.gate_errors:
            results.append(CheckResult("evaluator_error", "a gate could not be evaluated"))
        if summary.unknown_on_both:
            results.append(CheckResult("not_evaluable", "a call is unknown under both policies"))
        return results, comparison.unmatched


@dataclass(kw_only=True)
class ContractStage(SuiteStage):
    type: ClassVar[str] = "contract"

    contract: Contract | File
    _loaded: Contract | None = field(init=False, default=None)

    def run(self, items: Sequence[SuiteItem]) -> Iterator[list[CheckResult]]:
        contract = self._loaded = self.contract if isinstance(self.contract, Contract) else Contract.load(self.contract)
        for item in items:
            if item.events is None:
                yield [NO_CALLS]
                continue
            results = []
            for each in check_contract(item.events, contract).checks:
                refs = ", ".join(place.ref for place in each.evidence[:3] if place.ref)
                results.append(CheckResult(each.outcome, each.reason + f" ({refs})" * bool(refs), rule=each.rule))
            yield results

    def describe(self) -> dict[str, Any]:
        loaded = self._loaded
        return {"contract": {key: getattr(loaded, key) for key in ("name", "version", "file")}} if loaded else {}


@dataclass(kw_only=True)
class FidelityStage(SuiteStage):
    type: ClassVar[str] = "fidelity"

    chat_trace: Iterable[Event] | File | None = None
    input_format: str | None = None
    source: GatheredItems = field(init=False, default_factory=GatheredItems)
    """Counts the chat trace's records, for the instrument's health."""
    _trace: Iterable[Event] = field(init=False, default=())

    def run(self, items: Sequence[SuiteItem]) -> Iterator[CheckResult]:
        trace = self.chat_trace
        self._trace = (
            read_capture(trace, format=self.input_format) if isinstance(trace, (str, PathLike)) else trace or ()
        )
        self.source = GatheredItems()
        sessions = self.source.sessions(self._trace)
        if len(items) == len(sessions) == 1:
            # Two recorders rarely give one run the same id.
            sessions = {items[0].id: sessions.popitem()[1]}
        if unmatched := sessions.keys() - {item.id for item in items}:
            problem = f"the chat trace has sessions that no item accounts for: {len(unmatched):,}"
            raise GatekeeperError(problem, hint=f"sessions are paired by id, and the first is '{min(unmatched)}'")
        for item in items:
            chat = item.chat_events if trace is None else sessions.get(item.id)
            if not item.events:
                yield NO_CALLS
            elif not chat:
                yield CheckResult("not_evaluable", "there is no chat trace of this item")
            else:
                yield _faithful(fidelity(item.events, chat))

    def describe(self) -> dict[str, Any]:
        made_from = envelope(self._trace)
        return {"inputs": made_from["inputs"], "readers": made_from["readers"]}


def _faithful(report: FidelityReport) -> CheckResult:
    if report.score is None:
        return CheckResult("not_evaluable", "the chat trace has no model response")
    if report.status == "pass":
        return CheckResult("pass", score=report.score)
    if report.gaps:
        return CheckResult("not_evaluable", "; ".join(report.gaps))
    classes = report.classes.values()
    if report.score < PASS_FROM:
        found = ", ".join(f"{each.name} {each.count:,}" for each in classes if each.count)
        return CheckResult("fail", f"fidelity is {report.score:.3g}: {found}", score=report.score)
    return CheckResult(
        "not_evaluable", f"not measured: {', '.join(each.name for each in classes if not each.measured)}"
    )
