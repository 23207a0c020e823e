"""A fidelity report for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from gatekeeper._evidence.fidelity.classes import Discrepancy
from gatekeeper._evidence.fidelity.comparing import PASS_FROM, WARN_FROM, FidelityClass, FidelityReport
from gatekeeper._report.rounding import rounded
from gatekeeper._report.text import count, indented, line, table, value

_STYLES = {"pass": "green", "warn": "yellow", "fail": "red"}
_MOST_PLACES = 5


def fidelity_text(report: FidelityReport, *, show_values: bool, limit: int) -> Iterator[RenderableType]:
    if report.score is None:
        yield line(("Fidelity is pending", "bold"), ": the chat trace has no model response to compare with.")
        return
    classes = report.classes.values()
    differences, unmeasured = sum(each.count for each in classes), sum(not each.measured for each in classes)
    score = rounded(report.score, 3, (WARN_FROM, PASS_FROM, 1))
    yield line(
        (f"Fidelity {score:.3f}".removesuffix("0") + ": ", "bold"),
        (report.status, f"bold {_STYLES[report.status]}"),
        f". {count(differences, 'difference') if differences else 'No differences'}",
        f", with {unmeasured} of {len(classes)} classes not measured." if unmeasured else ".",
    )
    sizes = (
        f"{name} trace: {count(len(each.calls), 'call')}, {count(len(each.turns), 'turn')}"
        for name, each in report.traces.items()
    )
    yield line(("; ".join(sizes).capitalize() + ".", "dim"))
    for gap in report.gaps:
        yield line((f"No pass is possible, since {gap}.", "yellow"))
    for note in report.notes:
        yield line((f"Note: {note}.", "yellow"))
    yield line()
    yield indented(table(("class", "count", "score", "weight"), map(_row, classes), right=(1, 2, 3)))
    for each in classes:
        if each.not_measured:
            yield line()
            yield line((f"{each.name}, not measured", "bold"))
            yield indented(line(each.not_measured))
        yield from _section(each.name, each.findings, show_values, limit)
    for name, findings in report.unscored.items():
        yield from _section(f"{name}, not scored", findings, show_values, limit)


def _row(each: FidelityClass) -> tuple[object, ...]:
    if each.score is None:
        return (each.name, "yellow"), "-", "-", f"{each.weight:.2f}"
    return (each.name, "red" if each.count else ""), f"{each.count:,}", f"{each.score:.2f}", f"{each.weight:.2f}"


def _section(title: str, findings: Sequence[Discrepancy], show_values: bool, limit: int) -> Iterator[RenderableType]:
    if findings:
        yield line()
        yield line((title, "bold"))
    for finding in findings[: limit or None]:
        yield indented(line(f"{finding.tool}: " if finding.tool else "", finding.detail))
        yield from _places(finding, show_values, _MOST_PLACES if limit else None)
    if 0 < limit < len(findings):
        yield indented(line((f"... and {len(findings) - limit:,} more; --limit 0 shows all.", "dim")))


def _places(finding: Discrepancy, show_values: bool, most: int | None) -> Iterator[RenderableType]:
    for side, calls, turns in (
        ("chat   ", finding.chat_calls, finding.chat_turns),
        ("agent  ", finding.agent_calls, finding.agent_turns),
    ):
        for each in calls[:most]:
            yield indented(line((side, "dim"), each.ref), 4)
            if show_values:
                yield indented(
                    line("(not recorded)" if each.call.arguments is None else value(each.call.arguments)), 11
                )
        for turn in turns[:most]:
            yield indented(line((side, "dim"), f"{turn.session}, turn {turn.number}"), 4)
        if most and (more := len(calls) + len(turns) - most) > 0:
            yield indented(line((f"{side}... and {more:,} more; --limit 0 shows all.", "dim")), 4)
