"""A replay for the terminal: the answer, then the groups, then the rows."""

from collections.abc import Callable, Iterator

from rich.console import RenderableType
from rich.text import Text

from gatekeeper._replay.comparison import Comparison, Divergence, ReplaySummary, RowGroup
from gatekeeper._report.labels import label_section
from gatekeeper._report.review import compare_words
from gatekeeper._report.review import review_words as words
from gatekeeper._report.review.compare_text import compare_text
from gatekeeper._report.review.listing import Listing
from gatekeeper._report.text import Unwrapped, count, indented, line, shortened, styled, table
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
from gatekeeper._review.reviewing import Review

_CHANGES = ("tightened", "loosened", "rewritten", "unknown")
_MOST_GROUPS = 30
_MOST_STALE = 10
_WIDEST_COLUMN = 30


def replay_text(
    review: Review, rows: Listing, observed: Listing, explain_command: Callable[[Divergence], str], *, show_values: bool
) -> Iterator[RenderableType]:
    """The whole report."""
    comparison = review.comparison
    yield from _answer(review)
    if comparison.groups:
        yield line()
        yield from _groups(review)
    yield from label_section(comparison.by, comparison.labels, words.LABEL_COLUMNS, words.label_cells)
    yield from unmatched_section(comparison.unmatched)
    yield from _rows("Calls that change", rows, show_values)
    yield from _rows("What observing gates would change", observed, show_values)
    if examples := rows.examples() or observed.examples():
        yield line()
        yield line(why_title(comparison.envelope))
        yield from (Unwrapped(f"  {explain_command(row)}") for row in examples)
    yield from _stale(review)
    yield from _untested(review)
    if review.compared:
        yield line()
        yield from compare_text(review.compared, with_sides=False)
    yield from _rules(review)


def brief(review: Review) -> Iterator[str]:
    """What to say when the report itself goes to a file."""
    summary = review.comparison.summary
    if summary.calls:
        yield headline(summary)
        yield from words.scope(review)
        yield from caveats(review.comparison)
    if review.stale:
        yield words.stale_title(review)
    if review.untested:
        yield words.untested_title(review)
    if review.compared:
        yield compare_words.answers(review.compared)
    if review.rules:
        yield words.outcome(review)


def headline(summary: ReplaySummary) -> str:
    """The answer in one sentence."""
    calls, sessions = count(summary.calls, "call"), count(summary.sessions, "session")
    if summary.diverged:
        verb = "changes" if summary.diverged == 1 else "change"
        others = {"result": summary.results_diverged, "edited call": summary.edits_diverged}
        parts = [f"{summary.diverged - sum(others.values()):,} of {calls}"]
        parts += [count(number, noun) for noun, number in others.items() if number]
        return f"{' and '.join(parts)} {verb}, in {summary.sessions_diverged:,} of {sessions}."
    if summary.unknown or summary.unreadable:
        return f"No change is certain among {calls} in {sessions}, but evidence is missing."
    return f"No call changes, among {calls} in {sessions}."


def caveats(comparison: Comparison, quote: compare_words.Quote = str) -> Iterator[str]:
    """What qualifies the answer."""
    summary = comparison.summary
    if summary.unknown:
        yield f"{count(summary.unknown, 'call')} may or may not change: the capture lacks what a gate needs."
    if summary.unknown_on_both:
        yield f"{count(summary.unknown_on_both, 'call')} could not be judged by either policy, for the same reason."
    yield from blind_spots(
        gate_errors=summary.gate_errors,
        unreadable=summary.unreadable,
        unsupported=summary.unsupported,
        causes=comparison._error_causes,
        quote=quote,
    )
    yield from unjudged(summary)
    yield from skipped_files(comparison.envelope)
    yield from time_caveats(comparison.envelope)


def asides(review: Review) -> Iterator[str]:
    """What else the replay found."""
    summary = review.comparison.summary
    if summary.reattributed:
        yield f"The same outcome from another gate: {count(summary.reattributed, 'call')}."
    if summary.observed:
        yield f"Gates that only observe would change {count(summary.observed, 'call')}."
    yield from words.acceptance(review)


def _answer(review: Review) -> Iterator[RenderableType]:
    summary = review.comparison.summary
    yield line((headline(summary), "bold"))
    totals = [line(f"{number:,} ", styled(change)) for change in _CHANGES if (number := getattr(summary, change))]
    sides = f"({words.sides(review.comparison)})"
    yield line(Text(", ").join(totals), "  " if totals else "", (sides, "dim"))
    yield from (line((each, "yellow")) for each in (*words.scope(review), *caveats(review.comparison)))
    yield from map(line, asides(review))


def _groups(review: Review) -> Iterator[RenderableType]:
    shown = review.comparison.groups.most_common(_MOST_GROUPS)
    for change in _CHANGES:
        groups = {
            group: (f"{calls:,}", shortened(group.gate or "-"), shortened(group.tool))
            for group, calls in shown
            if group.change == change
        }
        if not groups:
            continue
        yield line(styled(change))
        widths = [min(_WIDEST_COLUMN, max(map(len, column))) for column in zip(*groups.values(), strict=True)]
        by_cause: dict[str, list[RowGroup]] = {}
        for group in groups:
            by_cause.setdefault(words.cause_of(review, group), []).append(group)
        for cause, alike in by_cause.items():
            for group in alike:
                calls, gate, tool = groups[group]
                cells = f"{calls:>{widths[0]}}  {gate:<{widths[1]}}  {tool:<{widths[2]}}  "
                yield indented(line(cells, _actions(group.baseline, group.candidate)))
            if cause:
                yield indented(line((cause, "dim")), widths[0] + 6)
    if left_out := len(review.comparison.groups) - len(shown):
        yield line((f"... and {count(left_out, 'smaller group')}, which --format json lists.", "dim"))


def _actions(baseline: str, candidate: str) -> Text:
    return line(styled(baseline), " -> ", styled(candidate))


def _rows(title: str, rows: Listing, show_values: bool) -> Iterator[RenderableType]:
    if not rows.total:
        return
    yield line()
    yield line((title, "bold"), (f" ({rows.extent()}; --limit 0 shows all)" * (rows.total > len(rows)), "dim"))
    any_marked = False
    for row in rows:
        any_marked |= row.after_divergence
        marks = " *" * row.after_divergence, ("  accepted" * row.accepted, "green")
        yield indented(line(title_of(row), "  ", _actions(row.baseline.action, row.candidate.action), *marks))
        if row.side == "baseline":
            yield indented(reason_of(row.baseline, "was "), 6)
        if row.candidate.action != "allow":
            yield indented(reason_of(row.candidate, "now " if row.side == "baseline" else ""), 6)
        for detail in values_of(row, was=row.baseline, now=row.candidate) if show_values else ():
            yield indented(detail, 6)
    if any_marked:
        yield indented(line((words.AFTER_DIVERGENCE, "dim")))


def _stale(review: Review) -> Iterator[RenderableType]:
    if review.stale:
        yield line()
        yield line((words.stale_title(review), "yellow"))
        yield from (indented(line(entry)) for entry in words.stale_entries(review, _MOST_STALE))


def _untested(review: Review) -> Iterator[RenderableType]:
    if review.untested:
        yield line()
        yield line((words.untested_title(review), "yellow"))
        yield from (indented(line(each)) for each in words.untested_edits(review, _MOST_GROUPS))
    if review.compare_command:
        yield line(words.TO_COMPARE)
        yield Unwrapped(f"  {review.compare_command}")


def _rules(review: Review) -> Iterator[RenderableType]:
    if not review.rules:
        return
    colours = {"passed": "green", "FAILED": "bold red", "shown": "dim"}
    cells = map(words.rule_cells, review.rules)
    yield line()
    yield line((words.outcome(review), "bold green" if review.passed else "bold red"))
    yield indented(table(words.RULE_COLUMNS, [(*rest, (status, colours[status])) for *rest, status in cells], [1, 2]))
