"""Reports as signals that name their sessions: one for each verdict or check, and each of weight 1.

What a report lost or left out is a required signal, so that no minimum is met without it. Only a gap names its session.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from gatekeeper._evidence.trust.report_signals import kind_of, signals_from, whole_report
from gatekeeper._evidence.trust.score import ACTION_SCORES, TrustSignal

_Report = Mapping[str, Any]

_LOSSES = {
    "unreadable": "unreadable records; repair those that the report lists, and write it again",
    "unsupported": "unsupported records",
    "stray_results": "results that answer no call",
    "skipped_files": "files in no known format; if they are not captures, name only those that are",
}
_CHECK_OUTCOMES = {
    "pass": (1.0, "measured"),
    "fail": (0.0, "measured"),
    "not_evaluable": (None, "skipped"),
    "evaluator_error": (None, "error"),
}


class LostEvidence(TrustSignal):
    """It is required by us and not by the user, so its failure says what is missing."""

    def _failure(self) -> str:
        return f"evidence is missing: {self.name}"


class SessionReports:
    """Converts reports one by one, and keeps what they say of their sessions."""

    def __init__(self) -> None:
        self.labels: defaultdict[str, defaultdict[str, set[str | None]]] = defaultdict(lambda: defaultdict(set))
        """By label and session: its value in each report, or None where it has none."""
        self.covered: defaultdict[str, set[str]] = defaultdict(set)
        """By kind of report: the sessions that some report of that kind has."""
        self.notes: list[str] = []
        self.sessionless: list[TrustSignal] = []

    def signals(self, report: _Report, name: str | None) -> list[TrustSignal]:
        signals = self._converted(report, name)
        self.sessionless += (each for each in signals if each.session is None)
        return signals

    def _converted(self, report: _Report, name: str | None) -> list[TrustSignal]:
        whole = signals_from(report, name)
        kind = kind_of(report["schema"])
        if kind not in _READERS:
            return whole
        name = name or kind
        with whole_report(report["schema"]):
            signals = list(_READERS[kind](report, name))
            sessions = {each.session for each in signals if each.session is not None}
            idle = report["summary"].get("sessions", 0) - len(sessions)
            if idle > 0 and not any(each.required for each in signals):
                self.notes.append(f"Sessions of {name} with no tool calls, and so with no verdicts: {idle:,}.")
            for entry in _listed_sessions(report) or ():
                self.labels[report["by"]["label"]][_text(entry["session"])].add(_text_or_none(entry["value"]))
                sessions.add(entry["session"])
            gaps = {_text(entry["session"]): entry["gaps"] for entry in report.get("gaps", ())}
            for session in gaps.keys() - sessions if report.get("by") else ():
                self.labels[report["by"]["label"]][session].add(None)
            self.covered[kind] |= sessions | gaps.keys()
            signals += _losses(report, name, gaps)
        return signals or [_missing(name, 1, "the report evaluated nothing")]


def _check(report: _Report, name: str) -> Iterator[TrustSignal]:
    for row in report["verdicts"]:
        verdict = row["verdict"]
        score = None if verdict["error"] else ACTION_SCORES.get(verdict["action"])
        label = "error" if verdict["error"] else "skipped" if score is None else "measured"
        note = verdict["gate"] and f"{verdict['action']}, {verdict['gate']}: {verdict['reason']}"
        yield TrustSignal(_title(row), score, label=label, note=note, session=_text(row["session"]))
    listed = sum(row["stage"] == "call" and not row.get("edited") for row in report["verdicts"])
    summary = report["summary"]
    later = sum(sum(summary.get(key, {}).values()) for key in ("results", "edits"))
    if left_out := max(summary["calls"] - listed, summary["calls"] + later - len(report["verdicts"]), 0):
        yield _missing(name, left_out, "verdicts are not listed; check --format json lists them all")


def _replay(report: _Report, name: str) -> Iterator[TrustSignal]:
    summary, rows = report["summary"], report["divergences"]
    changed: defaultdict[str, set[int]] = defaultdict(set)
    listed: Counter[tuple[str, str]] = Counter()
    for row in rows:
        crashed = row["baseline"]["error"] or row["candidate"]["error"]
        label = "error" if crashed else "skipped" if row["change"] == "unknown" else "measured"
        changed[row["session"]].add(row["index"])
        listed[row["session"], label] += 1
        score = 0 if label == "measured" else None
        yield TrustSignal(_title(row), score, label=label, note=row["change"], session=_text(row["session"]))
    if (left_out := summary["diverged"] + summary["unknown"] - len(rows)) > 0:
        yield _missing(name, left_out, "divergences are not listed; replay --format json lists them all")
    if report["envelope"].get("selection", {}).get("gates"):
        yield _missing(name, 1, "what other gates change is not listed; write the report without --gate")
    entries = _listed_sessions(report)
    if entries is None and summary["calls"]:
        yield _missing(name, summary["calls"], "calls are not counted by session; write the report with --by session")
    for entry in entries or ():
        session, unknown = entry["session"], entry["unknown_on_both"]
        crashes = max(entry["gate_errors"] - listed[session, "error"], 0)
        for number, score, label, what in (
            (entry["calls"] - len(changed[session]) - unknown - crashes, 1, "measured", "unchanged"),
            (unknown, None, "skipped", "unknown under both policies"),
            (crashes, None, "error", "a gate could not be evaluated"),
        ):
            if number > 0:
                yield TrustSignal(f"{name} ({what})", score, number, label, session=session)


def _contract(report: _Report, name: str) -> Iterator[TrustSignal]:
    for check in report["checks"]:
        if check["outcome"] not in _CHECK_OUTCOMES:
            raise ValueError
        (score, label), session = _CHECK_OUTCOMES[check["outcome"]], _text(check["session"])
        yield TrustSignal(f"{session} {check['rule']}", score, label=label, note=check["reason"], session=session)
    if (left_out := sum(report["summary"].values()) - len(report["checks"])) > 0:
        yield _missing(name, left_out, "checks are not listed; contract --format json lists them all")
    if report.get("mutations"):
        # They test the contract, and no session.
        yield from signals_from(report, f"{name} (mutations)")


def _losses(report: _Report, name: str, gaps: Mapping[str, int]) -> Iterator[TrustSignal]:
    counts = {**report["summary"], **report.get("reading", {}), **report.get("envelope", {})}
    yield from (_missing(name, counts[key], words) for key, words in _LOSSES.items() if counts.get(key))
    yield from (_missing(name, number, "gaps in the recording", session) for session, number in gaps.items())
    if (unplaced := counts.get("unexplained_gaps", 0) - sum(gaps.values())) > 0:
        yield _missing(name, unplaced, "gaps in the recording; write the report again to have their sessions")


def _missing(name: str, weight: int, why: str, session: str | None = None) -> TrustSignal:
    return LostEvidence(name, None, weight, "skipped", required=True, note=why, session=session)


def _listed_sessions(report: _Report) -> list[dict[str, Any]] | None:
    sessions: list[dict[str, Any]] | None = (report.get("by") or {}).get("sessions")
    return sessions


def _title(row: _Report) -> str:
    stage = " (its result)" if row["stage"] == "result" else " (as edited)" if row.get("edited") else ""
    return f"{row['ref']} {row['tool']}{stage}"


def _text(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _text_or_none(value: Any) -> str | None:
    return None if value is None else _text(value)


_READERS = {"check": _check, "replay": _replay, "contract": _contract}
