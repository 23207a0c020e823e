"""A suite's report for the terminal: the answer, the stages, what did not pass, and then the instrument."""

from collections.abc import Iterator

from rich.console import RenderableType

from gatekeeper._report.rounding import rounded
from gatekeeper._report.text import count, indented, line, table, value
from gatekeeper._suite.report import STATUSES, StageReport, SuiteReport, describe_result

_STYLES = {
    "pass": "green",
    "fail": "red",
    "error": "magenta",
    "not_evaluable": "magenta",
    "evaluator_error": "bold red",
    "agent_error": "bold red",
}
_ANSWERS = {"pass": "passes", "fail": "fails", "error": "cannot be confirmed"}
_HEALTH = {
    "unreadable_records": "unreadable records",
    "unsupported_events": "unsupported events",
    "not_evaluable": "not evaluable",
    "evaluator_errors": "evaluator errors",
    "judge_timeouts": "judge time-outs",
    "judge_disagreement": "judge disagreement",
}
_MOST_PROBLEMS = 5


def suite_text(report: SuiteReport, *, show_values: bool, limit: int) -> Iterator[RenderableType]:
    summary = report.summary
    passed = f"{summary['pass']:,} of {count(summary['items'], 'item')} passed"
    tolerated = f", and {count(summary['error'], 'error')} tolerated" if report.passed and summary["error"] else ""
    yield line((f"{report.name} {_ANSWERS[report.status]}: {passed}{tolerated}.", "bold"))
    yield _trust(report)
    for problem in report.problems:
        yield line(("error", _STYLES["error"]), f": {problem}")
    if report.items and report.stages:
        yield line()
        yield indented(table(("stage", "", *STATUSES, ""), map(_stage_row, report.stages), right=(2, 3, 4)))
    for stage in report.stages:
        if stage.error:
            yield line()
            yield line((stage.name, "bold"), " could not run")
            yield indented(line(describe_result(stage.error, show_values)))
    yield from _items(report, show_values, limit)
    if notes := [((stage.name, "dim"), (note, "yellow")) for stage in report.stages for note in stage.notes]:
        yield line()
        yield line(("Notes", "bold"))
        yield indented(table(("", ""), notes))
    yield line()
    yield from _health(report)
    made_from = report.envelope
    version = made_from["agent"]["version"]
    yield line((f"Run {made_from['run_id']}{f', agent version {version}' if version else ''}.", "dim"))


def _trust(report: SuiteReport) -> RenderableType:
    trust = report.trust
    if trust.score is None:
        return line("No trust score: nothing was measured.")
    score, coverage, low, high = (
        f"{rounded(each, 1, [100]):g}" for each in (trust.score, 100 * trust.coverage, trust.low, trust.high)
    )
    bounds = f": it could be {low} to {high}" if trust.coverage < 1 else ""
    return line(f"Trust {score} of 100, ", (f"coverage {coverage}%{bounds}.", "yellow" if bounds else ""))


def _stage_row(stage: StageReport) -> tuple[object, ...]:
    counts = stage.summary
    remark = "could not run" if stage.error else f"{counts['tolerated']:,} tolerated" if counts["tolerated"] else ""
    figures = ((f"{counts[each]:,}", _STYLES[each] if counts[each] else "dim") for each in STATUSES)
    return stage.name, (stage.status, _STYLES[stage.status]), *figures, (remark, "dim")


def _items(report: SuiteReport, show_values: bool, limit: int) -> Iterator[RenderableType]:
    ran = [stage for stage in report.stages if not stage.error]
    places = [at for at in range(len(report.items)) if any(stage.items[at].problems for stage in ran)]
    places.sort(key=lambda at: report.statuses[report.items[at].id] != "fail")
    for at in places[: limit or None]:
        item = report.items[at]
        yield line()
        yield line((item.id or "(unnamed session)", "bold"))
        for label, text in (("query", item.query), ("answer", item.answer)) if show_values else ():
            yield indented(line((f"{label} {value(text)}", "dim")))
        # What went wrong before the stages is the same in each of them, and is said once.
        stages_of: dict[tuple[str, str], list[str]] = {}
        for stage in ran:
            for result in stage.items[at].problems:
                said = describe_result(result, show_values) + " (tolerated)" * stage.items[at].tolerated
                stages_of.setdefault((result.outcome, said), []).append(stage.name)
        rows = [
            (
                (outcome, _STYLES[outcome]),
                ("every stage" if len(names) == len(ran) > 1 else ", ".join(names), "dim"),
                said,
            )
            for (outcome, said), names in stages_of.items()
        ]
        yield indented(table(("", "", ""), rows[: _MOST_PROBLEMS if limit else None]))
        if limit and len(rows) > _MOST_PROBLEMS:
            yield indented(line((f"... and {len(rows) - _MOST_PROBLEMS:,} more; --limit 0 shows all.", "dim")))
    if 0 < limit < len(places):
        yield line()
        yield line((f"... and {count(len(places) - limit, 'more item')}; --limit 0 shows all.", "dim"))


def _health(report: SuiteReport) -> Iterator[RenderableType]:
    faults = [(_HEALTH[name], rate) for name, rate in report.health.items() if rate.times]
    if not faults:
        yield line(("The instrument had no faults.", "dim"))
        return
    yield line(("The instrument had faults, which say nothing about the agent:", "yellow"))
    rows = ((name, f"{rate.times:,} of {rate.of:,}", _percent(rate.times / rate.of)) for name, rate in faults)
    yield indented(table(("", "", ""), rows, right=(1, 2)))


def _percent(share: float) -> str:
    """A fault that happened never reads as 0%."""
    return f"{share:.1%}" if share >= 0.001 else "<0.1%"
