"""A replay for the terminal: the answer, then the groups, then the rows."""

from collections.abc import Callable, Iterator, Sequence

from rich.console import RenderableType
from rich.text import Text

from gatekeeper._replay.comparison import Comparison, Divergence, ReplaySummary
from gatekeeper._report.text import Unwrapped, count, indented, line, styled, table
from gatekeeper._report.verdicts import blind_spots, reason_of, title_of, unmatched_section, values_of

_CHANGES = ("tightened", "loosened", "rewritten", "unknown")
_MOST_GROUPS = 30


def replay_text(
    comparison: Comparison, explain_command: Callable[[Divergence], str], *, show_values: bool
) -> Iterator[RenderableType]:
    """`comparison` holds the rows to show, which may be only the first of those that its summary counts."""
    summary = comparison.summary
    yield from _answer(comparison)
    if comparison.groups:
        yield line()
        yield from _groups(comparison)
    yield from unmatched_section(comparison.unmatched)
    yield from _rows("Calls that change", comparison.divergences, summary.diverged + summary.unknown, show_values)
    yield from _rows("What observing gates would change", comparison.observed, summary.observed, show_values)
    first_of_side = {row.side: row for row in reversed(comparison.divergences or comparison.observed)}
    if first_of_side:
        yield line()
        yield line("To see why:")
        for side in sorted(first_of_side, reverse=True):
            yield Unwrapped(f"  {explain_command(first_of_side[side])}")


def headline(summary: ReplaySummary) -> str:
    """The answer in one sentence."""
    calls, sessions = count(summary.calls, "call"), count(summary.sessions, "session")
    if summary.diverged:
        verb = "changes" if summary.diverged == 1 else "change"
        return f"{summary.diverged:,} of {calls} {verb}, in {summary.sessions_diverged:,} of {sessions}."
    if summary.unknown or summary.unreadable:
        return f"No change is certain among {calls} in {sessions}, but evidence is missing."
    return f"No call changes, among {calls} in {sessions}."


def caveats(summary: ReplaySummary) -> Iterator[str]:
    """What qualifies the answer."""
    if summary.unknown:
        yield f"{count(summary.unknown, 'call')} may or may not change: the capture lacks what a gate needs."
    if summary.unknown_on_both:
        yield f"{count(summary.unknown_on_both, 'call')} could not be judged by either policy, for the same reason."
    yield from blind_spots(
        gate_errors=summary.gate_errors, unreadable=summary.unreadable, unsupported=summary.unsupported
    )


def _answer(comparison: Comparison) -> Iterator[RenderableType]:
    summary, policies = comparison.summary, comparison.envelope["policies"]
    yield line((headline(summary), "bold"))
    totals = [line(f"{number:,} ", styled(change)) for change in _CHANGES if (number := getattr(summary, change))]
    sides = f"({policies['baseline']['name']} -> {policies['candidate']['name']})"
    yield line(Text(", ").join(totals), "  " if totals else "", (sides, "dim"))
    for caveat in caveats(summary):
        yield line((caveat, "yellow"))
    if summary.reattributed:
        yield line((f"The same outcome from another gate: {count(summary.reattributed, 'call')}.", "dim"))
    if summary.observed:
        yield line(f"Gates that only observe would change {count(summary.observed, 'call')}.")


def _groups(comparison: Comparison) -> Iterator[RenderableType]:
    groups = sorted(comparison.groups.most_common(), key=lambda each: _CHANGES.index(each[0].change))
    shown = {group for group, _ in comparison.groups.most_common(_MOST_GROUPS)}
    for change in _CHANGES:
        rows = [
            (f"{calls:,}", group.gate or "-", group.tool, _actions(group.baseline, group.candidate))
            for group, calls in groups
            if group.change == change and group in shown
        ]
        if rows:
            yield line(styled(change))
            yield indented(table([""] * 4, rows, right=[0]))
    if len(groups) > len(shown):
        yield line((f"... and {count(len(groups) - len(shown), 'smaller group')}, which --format json lists.", "dim"))


def _actions(baseline: str, candidate: str) -> Text:
    return line(styled(baseline), " -> ", styled(candidate))


def _rows(title: str, rows: Sequence[Divergence], total: int, show_values: bool) -> Iterator[RenderableType]:
    if not rows:
        return
    yield line()
    yield line(
        (title, "bold"), (f" (the first {len(rows):,} of {total:,}; --limit 0 shows all)" * (total > len(rows)), "dim")
    )
    for row in rows:
        mark = " *" if row.after_divergence else ""
        yield indented(line(title_of(row), "  ", _actions(row.baseline.action, row.candidate.action), mark))
        if row.side == "baseline":
            yield indented(reason_of(row.baseline, "was "), 6)
        if row.candidate.gate is not None:
            yield indented(reason_of(row.candidate, "now " if row.side == "baseline" else ""), 6)
        for detail in values_of(row, was=row.baseline, now=row.candidate) if show_values else ():
            yield indented(detail, 6)
    if any(row.after_divergence for row in rows):
        yield indented(line(("* After its session's first divergence: the agent might never have made it.", "dim")))
