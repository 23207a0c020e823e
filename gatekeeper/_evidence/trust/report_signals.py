"""Other commands' reports as trust signals.

A report weighs 1 in all. The share of it that was measured is one signal, and what was skipped or errored is one
signal each, so that a gap in a report lowers the coverage and does not move its score.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any

from gatekeeper._evidence.trust.score import ACTION_SCORES, TrustSignal
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.verdict import Verdict

_Report = Mapping[str, Any]

SIGNAL_KEYS = [field.name for field in fields(TrustSignal)]
_UNJUDGED = {
    "unsupported": "unsupported records",
    "stray_results": "results that answer no call",
    "unexplained_gaps": "gaps in the recording",
}


def signals_from(source: Any, name: str | None = None, weight: float = 1) -> list[TrustSignal]:
    """The signals of a verdict, or of a check, replay, fidelity, contract, judge or suite result or its JSON."""
    if isinstance(source, Verdict):
        return [TrustSignal.from_verdict(source, name, weight)]
    report = source.to_dict() if hasattr(source, "to_dict") else source
    schema = report.get("schema") if isinstance(report, Mapping) else None
    if schema == "gatekeeper.slice/1":
        raise GatekeeperError("a slice has no score: it locates a failure, and measures nothing", hint=_READABLE)
    if not isinstance(schema, str) or schema not in _READERS:
        raise GatekeeperError(f"a report with the schema {schema!r:.60} cannot be read as signals", hint=_READABLE)
    with whole_report(schema):
        signals = _READERS[schema](report, name or kind_of(schema))
    return [replace(signal, weight=signal.weight * weight) for signal in signals]


@contextmanager
def whole_report(schema: str) -> Iterator[None]:
    """Around the reading of a report that may lack a key or have a wrong value."""
    try:
        yield
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError) as failure:
        cause = f"the key {failure} is missing" if isinstance(failure, KeyError) else "a value is of the wrong kind"
        raise GatekeeperError(f"not a whole {schema} report: {cause}", hint="write the report again") from None


def kind_of(schema: str) -> str:
    return schema.removeprefix("gatekeeper.").partition("/")[0]


def share_signals(
    name: str,
    score: float | None,
    note: str,
    *,
    measured: float,
    skipped: float,
    errors: float,
    files: int = 0,
    why: str = "",
) -> list[TrustSignal]:
    """Signals that weigh 1 together: one for what was measured, and one for each way of missing the rest."""
    total = measured + skipped + errors + files
    if min(measured, skipped, errors, files) < 0:
        raise ValueError
    if not total:
        return [TrustSignal(name, None, label="skipped", note="the report evaluated nothing")]
    unread = f"{files:,} in no known format; if they are not captures, name only those that are"
    signals = [
        TrustSignal(name, score, measured / total, note=note),
        TrustSignal(f"{name} (not measured)", None, skipped / total, "skipped", note=why or None),
        TrustSignal(f"{name} (skipped files)", None, files / total, "skipped", note=unread),
        TrustSignal(f"{name} (errors)", None, errors / total, "error", note="gate errors or unreadable records"),
    ]
    return [signal for signal in signals if signal.weight]


def _tally(
    name: str, points: float, measured: int, what: str, skipped: int, errors: int, report: _Report
) -> list[TrustSignal]:
    """`points` out of `measured`. Each lost or unjudged record, each gap and each skipped file is one more item."""
    losses = {**report["summary"], **report.get("reading", {})}
    unjudged = {words: losses[key] for key, words in _UNJUDGED.items() if losses.get(key)}
    return share_signals(
        name,
        points / measured if measured else None,
        what,
        measured=measured,
        skipped=skipped + sum(unjudged.values()),
        errors=errors + losses.get("unreadable", 0),
        files=report.get("envelope", {}).get("skipped_files", 0),
        why=", ".join(f"{words}: {number:,}" for words, number in unjudged.items()),
    )


def _check(report: _Report, name: str) -> list[TrustSignal]:
    verdicts = [row["verdict"] for row in report["verdicts"]]
    actions = Counter("error" if verdict["error"] else verdict["action"] for verdict in verdicts)
    measured = sum(actions[action] for action in ACTION_SCORES)
    points = sum(actions[action] * score for action, score in ACTION_SCORES.items())
    skipped = max(len(verdicts), report["summary"].get("calls", 0)) - measured - actions["error"]
    note = ", ".join(f"{actions[action]:,} {action}" for action in ACTION_SCORES if actions[action])
    return _tally(name, points, measured, note, skipped, actions["error"], report)


def _replay(report: _Report, name: str) -> list[TrustSignal]:
    summary = report["summary"]
    crashed = sum(
        row["change"] != "unknown" and (row["baseline"]["error"] or row["candidate"]["error"])
        for row in report["divergences"]
    )
    changed, unknown = summary["diverged"] - crashed, summary["unknown"] + summary.get("unknown_on_both", 0)
    same = max(summary["calls"] - changed - unknown - summary["gate_errors"], 0)
    note = f"{same:,} of {same + changed:,} calls unchanged"
    return _tally(name, same, same + changed, note, unknown, summary["gate_errors"], report)


def _contract(report: _Report, name: str) -> list[TrustSignal]:
    summary = report["summary"]
    passed, decided = summary["pass"], summary["pass"] + summary["fail"]
    note = f"{passed:,} of {decided:,} checks pass"
    # Mutations are tried only where every check passes, so they are what such a report measures.
    if outcomes := [each["outcome"] for each in report.get("mutations", ()) if each["outcome"] != "not_applied"]:
        passed, decided = outcomes.count("noticed"), len(outcomes)
        note = f"{passed:,} of {decided:,} mutations are noticed"
    return _tally(name, passed, decided, note, summary["not_evaluable"], summary["evaluator_error"], report)


def _fidelity(report: _Report, name: str) -> list[TrustSignal]:
    if report["score"] is None:
        return [TrustSignal(name, None, label="skipped", note=f"fidelity is {report['status']}")]
    classes = report["classes"].values()
    measured = sum(each["weight"] for each in classes if each["measured"])
    skipped = sum(each["weight"] for each in classes if not each["measured"])
    traces = report["traces"].values()
    read = sum(trace["calls"] + trace["turns"] for trace in traces)
    lost = sum(trace["unreadable"] or not trace["complete"] for trace in traces)
    unsupported = sum(trace["unsupported"] for trace in traces)
    return share_signals(
        name,
        report["score"],
        f"fidelity: {report['status']}",
        measured=measured * read,
        skipped=skipped * read + unsupported,
        errors=lost,
        files=sum(each.get("skipped_files", 0) for each in report.get("envelope", {}).values()),
    )


def _judge(report: _Report, name: str) -> list[TrustSignal]:
    name = report.get("name") or name
    if report.get("error") is not None:
        return [TrustSignal(name, None, label="error", note=report["error"])]
    return [TrustSignal(name, report["score"])]


def _suite(report: _Report, name: str) -> list[TrustSignal]:
    tables: list[dict[str, Any]] = [{"score": None} | signal for signal in report["signals"]]
    signals = [TrustSignal(**{key: table[key] for key in SIGNAL_KEYS if key in table}) for table in tables]
    return signals or [TrustSignal(name, None, label="skipped", note="the suite has no stages")]


_READERS: dict[str, Callable[[_Report, str], list[TrustSignal]]] = {
    "gatekeeper.check/1": _check,
    "gatekeeper.replay/1": _replay,
    "gatekeeper.fidelity/1": _fidelity,
    "gatekeeper.contract/1": _contract,
    "gatekeeper.judge/1": _judge,
    "gatekeeper.suite/1": _suite,
}
_READABLE = f"these reports have a score, at version 1: {', '.join(map(kind_of, _READERS))}"
