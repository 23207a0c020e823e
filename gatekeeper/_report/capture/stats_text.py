"""A capture's statistics for the terminal."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from gatekeeper._capture.stats import Stats, ToolStats
from gatekeeper._report.text import count, indented, line, table

# What is missing, and what that does to a replay.
_MISSING = {
    "arguments_unrecorded": ("arguments not recorded", "gates that read them answer unknown"),
    "arguments_broken": ("arguments broken", "gates that read them block"),
    "arguments_masked": ("arguments masked", "gates that read those answer unknown"),
    "results_absent": ("no result", "gates that read results may answer unknown"),
    "results_unrecorded": ("result not recorded", "gates that read results may answer unknown"),
    "results_masked": ("result masked", "gates that read results may answer unknown"),
    "times": ("no time", "gates that need a time answer unknown"),
    "cwd": ("no working folder", "relative paths cannot be resolved"),
}
_OTHER = {
    "results_without_call": ("result", "with no call"),
    "sessions_with_gaps": ("session", "with lost records"),
    "sessions_truncated": ("session", "cut short by the recorder"),
    "turns_without_usage": ("turn", "with no token counts"),
    "messages_without_text": ("message", "with no text"),
}


def stats_text(report: Stats, limit: int) -> Iterator[RenderableType]:
    """`limit` is the most rows in a table, or 0 for all."""
    summary = report.summary
    yield line((f"{count(summary.calls, 'call')} in {count(summary.sessions, 'session')}.", "bold"))
    files = [f"{name} ({count(number, 'file')})" for name, number in report.formats.items()]
    if files:
        yield line("Formats: ", ", ".join(files))
    if summary.skipped_files:
        yield line(f"Skipped: {count(summary.skipped_files, 'file')} in no known format")
    headers = ["tool", "calls", "failed", "denied", "no arguments", "no result"]
    yield from _section("Tools", headers, [_tool_row(*named) for named in report.tools.items()], range(1, 6), limit)
    missing = [
        [_MISSING[name][0], f"{calls:,}", _share(calls, summary.calls), (_MISSING[name][1], "dim")]
        for name, calls in vars(report.missing).items()
        if calls
    ]
    yield from _section("Missing from calls", [""] * 4, missing, (1, 2), 0)
    if summary.calls and not missing:
        yield line()
        yield line("Every call has its arguments, result, time and working folder.")
    other = [
        [f"{count(number, _OTHER[name][0])} {_OTHER[name][1]}"] for name, number in vars(report.other).items() if number
    ]
    yield from _section("Also", [""], other, (), 0)
    for title, counts in (
        ("Unreadable records", report.unreadable_by_cause),
        ("Unsupported records", report.unsupported_by_kind),
    ):
        yield from _section(title, ["", ""], [[f"{number:,}", kind] for kind, number in counts.items()], (0,), limit)


def _tool_row(name: str, tool: ToolStats) -> list[Any]:
    missing = tool.missing
    no_result = missing.results_absent + missing.results_unrecorded
    numbers = (tool.calls, tool.failed, tool.denied, missing.arguments_unrecorded, no_result)
    return [name, *(f"{number:,}" for number in numbers)]


def _share(part: int, whole: int) -> str:
    """Rounding never makes some look like none, or like all."""
    percent = round(100 * part / whole)
    return "<1%" if percent == 0 else ">99%" if percent == 100 and part < whole else f"{percent}%"


def _section(
    title: str, headers: list[str], rows: list[list[Any]], right: tuple[int, ...] | range, limit: int
) -> Iterator[RenderableType]:
    if rows:
        yield line()
        yield line((title, "bold"))
        yield indented(table(headers, rows[: limit or None], right))
    if limit and len(rows) > limit:
        yield indented(line((f"... and {len(rows) - limit:,} more; --limit 0 shows all.", "dim")))
