"""Running every check on policies."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from gatekeeper._authoring.lint.decoding import FactDecoding
from gatekeeper._authoring.lint.findings import LintFinding, placed
from gatekeeper._authoring.lint.hosts import impossible_actions
from gatekeeper._authoring.lint.names import misplaced_expressions, unmatched_names, unnamed_tallies
from gatekeeper._authoring.lint.reach import dead_entries, dead_gates
from gatekeeper._authoring.lint.references import Reference, references
from gatekeeper._authoring.lint.rewrites import rewrite_trouble
from gatekeeper._authoring.lint.vocabulary import CapturedVocabulary, HostVocabulary
from gatekeeper._authoring.lint.zones import times_without_zone
from gatekeeper._capture.reading import Reading
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._model.events import Event
from gatekeeper._model.hosts import HOSTS
from gatekeeper._policy.lines import SettingLines
from gatekeeper._replay.envelope import policy_envelope


@dataclass(frozen=True)
class LintReport:
    """What is wrong with some policies, in the order of their gates."""

    policies: list[str]
    findings: list[LintFinding]
    notes: list[LintFinding]
    host: str | None
    reading: Reading | None
    """How much of the captures was read, if any were given."""
    envelope: dict[str, Any]

    @property
    def passed(self) -> bool:
        """There are no findings, and any captures had calls to compare with."""
        return not self.findings and (self.reading is None or self.reading.calls > 0)

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper lint --format json` prints."""
        reading = self.reading or Reading()
        counts = {"policies": len(self.policies), "findings": len(self.findings), "notes": len(self.notes)}
        return {
            "schema": "gatekeeper.lint/1",
            "envelope": self.envelope,
            "summary": counts | {"calls": reading.calls, "unreadable": reading.unreadable, "passed": self.passed},
            "findings": [asdict(each) | {"names": list(each.names)} for each in self.findings],
            "notes": [asdict(each) | {"names": list(each.names)} for each in self.notes],
            "unreadable": [asdict(each) for each in reading.first_unreadable],
        }


def lint(*policies: Policy, events: Iterable[Event] | None = None, host: str | None = None) -> LintReport:
    """Look for gates that cannot do their job. With `events` or a `host`, also for names that match nothing there."""
    if not policies or not all(isinstance(policy, Policy) for policy in policies):
        raise GatekeeperError("lint takes one or more policies", hint="pass a capture as events=read_capture(path)")
    if host is not None and host not in HOSTS:
        raise GatekeeperError(f"unknown host '{host}'", hint=suggest(host, HOSTS))
    named = [references(compiled_of(policy)) for policy in policies]
    decoding, wanted = FactDecoding(map(compiled_of, policies)), [each for some in named for each in some]
    captured = None if events is None else CapturedVocabulary(decoding.watching(events), wanted)
    # Policies that extend one base would each repeat what is wrong with it.
    found = dict.fromkeys(
        finding
        for policy, own in zip(policies, named, strict=True)
        for finding in _lint(policy, own, captured, decoding, host)
    )
    roles = {"policy" if number == 1 else f"policy-{number}": policy for number, policy in enumerate(policies, 1)}
    return LintReport(
        [compiled_of(policy).spec.file or policy.name for policy in policies],
        [each for each in found if each.level == "error"],
        [each for each in found if each.level == "note"],
        host,
        None if captured is None else captured.reading,
        policy_envelope(events, **roles) | {"host": host},
    )


def _lint(
    policy: Policy,
    named: Sequence[Reference],
    captured: CapturedVocabulary | None,
    decoding: FactDecoding,
    host: str | None,
) -> list[LintFinding]:
    compiled = compiled_of(policy)
    remarks = list(dead_gates(compiled))
    remarks += rewrite_trouble(compiled, {remark.about for remark in remarks})
    remarks += dead_entries(compiled)
    remarks += misplaced_expressions(named, compiled)
    remarks += unnamed_tallies(compiled)
    remarks += times_without_zone(compiled)
    remarks += decoding.remarks(compiled)
    if captured is not None and captured.reading.calls:
        remarks += unmatched_names(named, captured)
    if host is not None:
        remarks += unmatched_names(named, HostVocabulary(HOSTS[host]))
        remarks += impossible_actions(compiled, HOSTS[host])
    order: dict[object, int] = {gate: position for position, gate in enumerate(compiled.gates)}
    lines = SettingLines(compiled.spec)
    return [placed(remark, lines) for remark in sorted(remarks, key=lambda remark: order.get(remark.about, -1))]
