"""A score for each session, or for each value of a session label."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from gatekeeper._evidence.trust.score import Strategy, TrustScore, TrustSignal, trust_score
from gatekeeper._evidence.trust.session_signals import LostEvidence, SessionReports
from gatekeeper._evidence.trust.signal_files import SignalFile, signals_in
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._replay.labels import BY_SESSION

Minimums = Mapping[str, float | None]


class _GroupKey(NamedTuple):
    """It keeps the groups of what fits nowhere apart from a session or a value that is spelt like them."""

    name: str
    is_real: bool = True


_NO_SESSION = _GroupKey("(no session)", False)
_NO_LABEL = _GroupKey("(no label)", False)


class TrustGroup(NamedTuple):
    name: str
    result: TrustScore
    failures: list[str]


class GroupedTrust(NamedTuple):
    """`groups` come worst first."""

    by: str
    groups: list[TrustGroup]
    notes: list[str]
    minimums: Minimums

    @property
    def is_measured(self) -> bool:
        return any(group.result.score is not None for group in self.groups)

    @property
    def failures(self) -> list[str]:
        found = [f"{group.name}: {failure}" for group in self.groups for failure in group.failures]
        return found if self.groups else trust_score(()).failures(**self.minimums)

    def to_dict(self) -> dict[str, Any]:
        """What `--by` adds to the JSON of the whole, and the `gates` that take the place of its own."""
        groups = [
            {"name": name, **result.to_dict(), "gates": gates_of(self.minimums, failures)}
            for name, result, failures in self.groups
        ]
        for group in groups:
            del group["schema"]
        return {"gates": gates_of(self.minimums, self.failures), "by": self.by, "notes": self.notes, "groups": groups}


def gates_of(minimums: Minimums, failures: list[str]) -> dict[str, Any] | None:
    is_gated = any(least is not None for least in minimums.values())
    return {**minimums, "passed": not failures, "failures": failures} if is_gated else None


def trust_by(files: Sequence[SignalFile], by: str, strategy: Strategy, minimums: Minimums) -> GroupedTrust:
    """Every signal is in some group, and the minimums apply to each."""
    reports = SessionReports()
    by_session: defaultdict[str | None, list[TrustSignal]] = defaultdict(list)
    for signal in signals_in(files, reports.signals):
        by_session[signal.session].append(signal)
    members = {_NO_SESSION: by_session.pop(None)} if None in by_session else {}
    notes = [*reports.notes, *_notes_on_sessionless(members.get(_NO_SESSION, ()), reports.sessionless)]
    if by != BY_SESSION:
        _refuse_unknown_label(by, reports)
        for value in {value for values in reports.labels[by].values() for value in values if value is not None}:
            members[_GroupKey(value)] = []
    for session, signals in by_session.items():
        assert session is not None
        signals += _uncovered(session, reports)
        if by != BY_SESSION and session not in reports.labels[by]:
            why = f"no report gives this session's label; add one that check or replay wrote with --by {by}"
            signals.append(LostEvidence(f"{by} of {session}", None, 1, "skipped", True, note=why, session=session))
        for key in _groups_of(session, by, reports):
            members.setdefault(key, []).extend(signals)
    results = ((key.name, trust_score(signals, strategy)) for key, signals in members.items())
    groups = [TrustGroup(name, result, result.failures(**minimums)) for name, result in results]
    return GroupedTrust(by, sorted(groups, key=_worst_first), notes, minimums)


def _notes_on_sessionless(signals: Sequence[TrustSignal], of_reports: Sequence[TrustSignal]) -> Iterator[str]:
    apart = f"scored apart, as {_NO_SESSION.name}"
    if sum(not each.left_out for each in signals) > sum(not each.left_out for each in of_reports):
        yield f'Signals that name no session are {apart}. Give them a "session".'
    if any(not isinstance(each, LostEvidence) for each in of_reports):
        yield f"What a report does not measure by session is {apart}."
    if any(isinstance(each, LostEvidence) for each in of_reports):
        yield f"What a report lost or left out could belong to any session, so it is {apart}."


def _groups_of(session: str, by: str, reports: SessionReports) -> list[_GroupKey]:
    """Where reports disagree about a session's label, it counts under each value."""
    if by == BY_SESSION:
        return [_GroupKey(session)]
    return [_GroupKey(value) for value in reports.labels[by].get(session, ()) if value is not None] or [_NO_LABEL]


def _uncovered(session: str, reports: SessionReports) -> Iterator[TrustSignal]:
    for kind, sessions in reports.covered.items():
        if session not in sessions:
            why = f"no {kind} report has a verdict on the session {session}; run {kind} over its capture"
            yield TrustSignal(kind, None, label="skipped", note=why, session=session)


def _refuse_unknown_label(by: str, reports: SessionReports) -> None:
    if not any(value is not None for values in reports.labels[by].values() for value in values):
        hint = f"add a report that check or replay wrote with --by {by} --format json, or group with --by session"
        raise GatekeeperError(f"no report gives any session the label '{by}'", hint=hint)


def _worst_first(group: TrustGroup) -> tuple[float, float, float, str]:
    result = group.result
    return -1 if result.score is None else result.score, result.low, result.coverage, group.name
