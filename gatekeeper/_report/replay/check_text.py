"""A check for the terminal."""

from collections.abc import Callable, Iterator

from rich.console import RenderableType
from rich.text import Text

from gatekeeper._replay.checking import CheckedCall, CheckedLabel, CheckReport
from gatekeeper._report.labels import label_section, share_of
from gatekeeper._report.text import Unwrapped, count, indented, line, styled
from gatekeeper._report.verdicts import (
    blind_spots,
    reason_of,
    skipped_files,
    time_caveats,
    title_of,
    unjudged,
    unmatched_section,
    values_of,
    why_title,
)

_ACTIONS = ("allow", "mutate", "ask", "block", "unknown")


def is_notable(row: CheckedCall) -> bool:
    """Whether a row is listed without `--all`."""
    return row.verdict.action != "allow" or row.verdict.observed is not None


def check_text(
    report: CheckReport, rows_left_out: int, explain_command: Callable[[CheckedCall], str], *, show_values: bool
) -> Iterator[RenderableType]:
    """`report` holds the rows to show."""
    summary = report.summary
    stopped = summary.ask + summary.block + summary.unknown
    calls, sessions = count(summary.calls, "call"), count(summary.sessions, "session")
    name = report.envelope["policies"]["policy"]["name"]
    yield line(
        (f"{name} stops {stopped:,} of {calls}, and interrupts {summary.sessions_interrupted:,} of {sessions}.", "bold")
    )
    for label, counts in (
        ("", vars(summary)),
        ("results: ", summary.results),
        ("edited by an approver: ", summary.edits),
    ):
        totals = [line(f"{counts[action]:,} ", styled(action)) for action in _ACTIONS if counts.get(action)]
        if totals:
            yield line(label, Text(", ").join(totals))
    if summary.observed:
        yield line(f"Gates that only observe would change {count(summary.observed, 'verdict')}.")
    for spot in blind_spots(
        gate_errors=summary.gate_errors,
        unreadable=summary.unreadable,
        unsupported=summary.unsupported,
        causes=report._error_causes,
    ):
        yield line((spot, "yellow"))
    for spot in (*unjudged(summary), *skipped_files(report.envelope), *time_caveats(report.envelope)):
        yield line((spot, "yellow"))
    yield from label_section(report.by, report.labels, ("sessions", "calls", "interrupted"), _label_cells)
    yield from unmatched_section(report.unmatched)
    if report.verdicts:
        yield line()
    for row in report.verdicts:
        yield from _row(row, show_values)
    if rows_left_out:
        yield indented(line((f"... and {rows_left_out:,} more; --limit 0 shows all.", "dim")))
    if first := next(filter(is_notable, report.verdicts), None):
        yield line()
        yield line(why_title(report.envelope))
        yield Unwrapped(f"  {explain_command(first)}")


def _label_cells(group: CheckedLabel) -> list[str]:
    return [f"{group.sessions:,}", f"{group.calls:,}", share_of(group.sessions_interrupted, group.sessions)]


def _row(row: CheckedCall, show_values: bool) -> Iterator[RenderableType]:
    verdict = row.verdict
    yield indented(line(title_of(row), "  ", styled(verdict.action)))
    if verdict.gate is not None or verdict.action != "allow":
        yield indented(reason_of(verdict), 6)
    if verdict.observed is not None:
        yield indented(reason_of(verdict.observed, f"would {verdict.observed.action}, "), 6)
    for detail in values_of(row, becomes=verdict) if show_values else ():
        yield indented(detail, 6)
