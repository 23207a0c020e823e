"""A replay as a pull request comment."""

from collections.abc import Callable, Iterator

from gatekeeper._replay.comparison import Comparison, Divergence
from gatekeeper._report.markdown import bullets, code, table
from gatekeeper._report.review import review_words as words
from gatekeeper._report.review.compare_markdown import compare_blocks
from gatekeeper._report.review.listing import Listing
from gatekeeper._report.review.replay_text import asides, caveats, headline
from gatekeeper._report.verdicts import reason_of, values_of, why_title
from gatekeeper._review.reviewing import Review

# Bytes for each part. With the headings they stay under the 65,536 characters of a GitHub comment.
_ROOM = {"scope": 3000, "rules": 2000, "groups": 16000, "labels": 4000, "lists": 3000, "rows": 20000, "observed": 4000}
# Taken from the rows' room.
_ROOM_FOR_COMPARISON = 12000
_LONGEST_COMMAND = 500
_MOST_LISTED = 50


def replay_markdown(
    review: Review, rows: Listing, observed: Listing, explain_command: Callable[[Divergence], str], *, show_values: bool
) -> Iterator[str]:
    """The whole comment."""
    compared = list(compare_blocks(review.compared, _ROOM_FOR_COMPARISON)) if review.compared else []
    blocks = [
        *_answer(review),
        *_groups(review),
        *_by_label(review.comparison),
        *_untested(review),
        *compared,
        *_rows("Calls that change", rows, _ROOM["rows"] - len("".join(compared).encode()), show_values),
        *_rows("What observing gates would change", observed, _ROOM["observed"], show_values),
    ]
    commands = [code(explain_command(row), 10 * _LONGEST_COMMAND) for row in rows.examples() or observed.examples()]
    # A command that was cut would not run.
    if whole := [command for command in commands if len(command.encode()) <= _LONGEST_COMMAND]:
        blocks += [why_title(review.comparison.envelope), bullets(whole, 3 * _LONGEST_COMMAND)]
    yield "\n\n".join(filter(None, blocks)) + "\n"


def _answer(review: Review) -> Iterator[str]:
    summary = review.comparison.summary
    yield f"### {'Nothing to evaluate.' if review.empty else headline(summary)}"
    changes = ("tightened", "loosened", "rewritten", "unknown")
    totals = ", ".join(f"{number:,} {change}" for change in changes if (number := getattr(summary, change)))
    yield f"{totals} ({words.sides(review.comparison, code)})".lstrip()
    yield bullets([*caveats(review.comparison, code), *asides(review), *words.scope(review, code)], _ROOM["scope"])
    if review.rules or review.empty:
        yield f"**{words.outcome(review)}**"
    if review.rules:
        cells = ((code(name), *rest) for name, *rest in map(words.rule_cells, review.rules))
        yield table(words.RULE_COLUMNS, cells, len(review.rules), _ROOM["rules"], right=[1, 2])


def _groups(review: Review) -> Iterator[str]:
    groups = review.comparison.groups
    # Where not all fit, a few loosened calls matter more than many tightened ones.
    ordered = sorted(groups.most_common(), key=lambda each: each[0].change != "loosened")
    cells = (
        (
            f"{calls:,}",
            f"{group.change}: {group.baseline} -> {group.candidate}",
            "" if group.gate is None else code(group.gate),
            code(group.tool),
            words.cause_of(review, group, code),
        )
        for group, calls in ordered
    )
    if groups:
        yield table(("calls", "change", "gate", "tool", "cause"), cells, len(groups), _ROOM["groups"], right=[0])


def _by_label(comparison: Comparison) -> Iterator[str]:
    if comparison.by is not None:
        cells = (
            (words.NO_LABEL if each.value is None else code(each.value), *words.label_cells(each))
            for each in words.largest_labels(comparison, _MOST_LISTED)
        )
        headers = (code(comparison.by), *words.LABEL_COLUMNS)
        yield table(headers, cells, len(comparison.labels), _ROOM["labels"], right=range(1, 5))


def _untested(review: Review) -> Iterator[str]:
    if unmatched := review.comparison.unmatched:
        yield "Matched nothing, and so went untested:"
        items = [
            f"{'part of ' * each.partial}{code(each.gate)} ({each.side}): {code(each.description)}"
            for each in unmatched
        ]
        yield bullets(items, _ROOM["lists"])
    if review.untested:
        yield f"**{words.untested_title(review)}**"
        yield bullets(list(words.untested_edits(review, len(review.untested), code)), _ROOM["lists"])
    if review.compare_command and len(review.compare_command.encode()) <= _LONGEST_COMMAND:
        yield f"{words.TO_COMPARE} {code(review.compare_command, 10 * _LONGEST_COMMAND)}"
    if review.stale:
        yield words.stale_title(review, code)
        yield bullets(list(words.stale_entries(review, len(review.stale), code)), _ROOM["lists"])


def _rows(title: str, rows: Listing, room: int, show_values: bool) -> Iterator[str]:
    if not rows.total:
        return
    headers = ("call", "tool", "change", "why", *["values"] * show_values)
    yield f"<details><summary>{title}: {rows.total:,}</summary>"
    yield table(headers, (_cells(row, show_values) for row in rows), rows.total, room)
    if any(row.after_divergence for row in rows):
        yield f"\\{words.AFTER_DIVERGENCE}"
    yield "</details>"


def _cells(row: Divergence, show_values: bool) -> list[str]:
    stage = " (its result)" if row.stage == "result" else " (as edited)" if row.edited else ""
    marks = " \\*" * row.after_divergence + " (accepted)" * row.accepted
    actions = f"{row.baseline.action} -> {row.candidate.action}{marks}"
    why = "was " * (row.side == "baseline") + code(reason_of(row.cause).plain)
    cells = [code(row.ref), code(row.tool) + stage, actions, why]
    if show_values:
        cells.append(" ".join(code(each.plain) for each in values_of(row, was=row.baseline, now=row.candidate)))
    return cells
