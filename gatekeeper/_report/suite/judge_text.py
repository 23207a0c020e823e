"""A judge's score, and its calibration, for the terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from rich.console import RenderableType

from gatekeeper._report.text import count, indented, line, styled, table, value
from gatekeeper._suite.judge.calibration import CalibratedItem, Calibration
from gatekeeper._suite.judge.result import JudgeResult


def judge_text(result: JudgeResult, *, show_values: bool) -> Iterator[RenderableType]:
    verdict = result.verdict
    remark = (" (error)", "bold red") if verdict.error else (" (near miss)" * result.near_miss, "yellow")
    yield line(styled(verdict.action), remark, ": ", (verdict.reason, "bold"))
    if show_values and result.explanation:
        yield indented(line(f"The model says: {value(result.explanation)}"))
    yield indented(line((_asked(result.judge), "dim")))


def calibration_text(report: Calibration, failures: list[str], *, limit: int) -> Iterator[RenderableType]:
    scope = f"{count(len(report.items), 'item')}, {count(report.repeats, 'repeat')}"
    if report.agreement is None:
        yield line(("No agreement to measure: the judge gave no score.", "bold"), f" ({scope})")
    else:
        agreed = f"{report.agreed:,} of {count(report.judgements, 'judgement')}"
        yield line((f"Agreement {report.agreement:.1%}: {agreed} match the label", "bold"), f" ({scope}).")
    for failure in failures:
        yield line(("fail", "red"), f": {failure}")
    kinds = ", ".join(f"{times:,} {kind}" for kind, times in report.errors.items())
    rows = [
        ("false allows", f"{report.false_allows:,}", "labelled block, judged allow"),
        ("false blocks", f"{report.false_blocks:,}", "labelled allow, judged block"),
        ("errors", f"{sum(report.errors.values()):,}", kinds or "judgements without a score"),
        ("kappa", _figure(report.kappa), "1 is full agreement, and 0 is guessing"),
        ("variance", _figure(report.variance), "of an item's scores, on average"),
        ("unstable", f"{report.unstable:,}", "items judged both ways"),
    ]
    yield line()
    yield indented(table(("", "", ""), ((name, figure, (about, "dim")) for name, figure, about in rows), right=(1,)))
    if missed := [item for item in report.items if item.agreed < report.repeats]:
        yield line()
        yield indented(table(("item", "label", "scores"), map(_missed, missed[: limit or None])))
        if 0 < limit < len(missed):
            yield indented(line((f"... and {len(missed) - limit:,} more; --limit 0 shows all.", "dim")))
    yield line()
    yield line((f"{_asked(report.judge.describe())}, threshold {report.judge.threshold:g}", "dim"))


def _missed(item: CalibratedItem) -> tuple[object, ...]:
    errors = dict.fromkeys(each.error for each in item.results if each.error)
    return item.id, styled(item.label), ", ".join([*(f"{score:g}" for score in item.scores), *errors])


def _asked(judge: Mapping[str, Any]) -> str:
    return f"{judge['rubric']} (prompt {judge['prompt']}), {judge['model']} at {judge['endpoint']}"


def _figure(number: float | None) -> str:
    return "-" if number is None else f"{number:.3g}"
