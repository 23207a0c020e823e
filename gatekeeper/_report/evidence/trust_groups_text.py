"""Trust scores by group, for the terminal."""

from collections.abc import Iterator, Sequence

from rich.console import RenderableType

from gatekeeper._evidence.trust.groups import GroupedTrust, Minimums, TrustGroup
from gatekeeper._evidence.trust.unexamined import Unexamined
from gatekeeper._report.evidence.trust_text import STRATEGIES, coverage_of, more_rows, points_of, unexamined_section
from gatekeeper._report.text import count, indented, line, shortened

_MOST_SIGNALS = 3


def trust_groups_text(
    grouped: GroupedTrust, unexamined: Sequence[Unexamined], *, limit: int
) -> Iterator[RenderableType]:
    groups = grouped.groups
    if grouped.is_measured:
        headline = f"Trust by {grouped.by}: {count(len(groups), 'group')}, worst first"
        yield line((headline, "bold"), f", each {STRATEGIES[groups[0].result.strategy]} of its signals.")
    else:
        yield line(("No trust score: nothing was measured.", "bold"))
    if failing := sum(bool(group.failures) for group in groups):
        yield line(("fail", "red"), f": {failing:,} of {count(len(groups), 'group')}")
    elif groups and any(least is not None for least in grouped.minimums.values()):
        yield line(("pass", "green"), ": every group meets every minimum")
    if incomplete := sum(group.result.coverage < 1 for group in groups):
        yield line((f"Evidence is missing in {count(incomplete, 'group')}.", "yellow"))
    yield from (line((note, "yellow")) for note in grouped.notes)
    yield from unexamined_section(unexamined, limit)
    # A group can fail with a good score, and must not fall below the limit.
    shown = sorted(groups, key=lambda group: not group.failures)[: limit or None]
    if shown:
        yield line()
    for group in shown:
        yield from _group(group, grouped.minimums)
    yield from more_rows(len(groups), limit)


def _group(group: TrustGroup, minimums: Minimums) -> Iterator[RenderableType]:
    name, result, failures = group
    figures = f"{result.measured:,} of {count(result.total, 'signal')}"
    if result.score is not None and result.coverage < 1:
        figures += f", coverage {coverage_of(result, minimums)}, low {points_of(result.low, minimums['min_low'])}"
    score = "none" if result.score is None else points_of(result.score, minimums["min_score"])
    yield indented(line((shortened(name), "bold"), f": trust {score}", (f", {figures}", "dim")))
    details = [line(("fail", "red"), f": {failure}") for failure in failures[:_MOST_SIGNALS]]
    lowest = sorted(
        (each for each in result.signals if not each.left_out and each.score != 1), key=lambda each: each.score or 0
    )
    for signals in (lowest, sorted(result.excluded, key=lambda each: not each.required)):
        for each in signals[:_MOST_SIGNALS]:
            outcome = (each.left_out, "yellow") if each.left_out else f"score {each.score:.3g}"
            weight = f", weight {each.weight:,g}" * (each.weight != 1)
            note = f": {shortened(each.note)}" if each.note else ""
            details.append(line(outcome, f"  {shortened(each.name)}{weight}", (note, "dim")))
        if len(signals) > _MOST_SIGNALS:
            details.append(line((f"... and {len(signals) - _MOST_SIGNALS:,} more, which --format json lists.", "dim")))
    yield from (indented(detail, 6) for detail in details)
