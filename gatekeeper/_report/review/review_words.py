"""What every format says about a review. Words from a capture, a policy or the command line go through `quote`."""

from collections.abc import Iterator

from gatekeeper._replay.comparison import Comparison, LabelGroup, RowGroup
from gatekeeper._replay.selection import filters_in_words
from gatekeeper._report.labels import NO_LABEL as NO_LABEL
from gatekeeper._report.labels import largest_of, share_of
from gatekeeper._report.review import compare_words
from gatekeeper._report.review.compare_words import Quote
from gatekeeper._report.text import count, shortened
from gatekeeper._review.reviewing import Review
from gatekeeper._review.rules import RuleOutcome

AFTER_DIVERGENCE = "* After its session's first divergence: the agent might never have made it."
TO_COMPARE = "To see what they can do to other calls:"
LABEL_COLUMNS = ("sessions", "changed", "interrupted before", "interrupted now")
RULE_COLUMNS = ("rule", "found", "allowed", "outcome")
_MOST_NOTES = 30


def sides(comparison: Comparison, quote: Quote = str) -> str:
    return compare_words.sides(comparison.envelope, quote)


def scope(review: Review, quote: Quote = str) -> Iterator[str]:
    """What the report was narrowed to."""
    selection, untimed = review.comparison.envelope["selection"], review.comparison.summary.untimed
    if filters := filters_in_words(selection, quote):
        yield f"Narrowed to {filters}."
    if untimed:
        yield f"Untimed: {count(untimed, 'call')} with no recorded time, which the filter by time kept."
    yield from (f"A filter selects nothing: {quote(each)}." for each in review.idle_filters)


def cause_of(review: Review, group: RowGroup, quote: Quote = str) -> str:
    return review.causes[group].describe(quote) if group in review.causes else ""


def acceptance(review: Review) -> Iterator[str]:
    if review.accepted:
        yield f"Accepted, and counted against no rule: {count(review.accepted, 'divergence')}."


def stale_title(review: Review, quote: Quote = str) -> str:
    title = f"Stale: {count(len(review.stale), 'accepted divergence')} did not occur."
    if moved := [entry for entry in review.stale if entry["moved_to"]]:
        was, now = (quote(shortened(moved[0][key])) for key in ("ref", "moved_to"))
        return (
            f"{title} {len(moved):,} would match but for the capture's path: {was} is now {now}. "
            "Name the capture as it was named when they were accepted, or change the refs."
        )
    if absent := sum(entry["session_absent"] for entry in review.stale):
        return (
            f"{title} The capture lacks the session of {absent:,}. "
            "A session with no id of its own is named after its file, so check that the capture is named as before."
        )
    return title


def stale_entries(review: Review, most: int, quote: Quote = str) -> Iterator[str]:
    for entry in review.stale[:most]:
        source, ref, tool = (quote(entry[key]) for key in ("source", "ref", "tool"))
        stage = " (its result)" * (entry["stage"] == "result")
        yield f"{source}: {ref} {tool}{stage} {entry['baseline']} -> {entry['candidate']}"
    if len(review.stale) > most:
        yield f"... and {len(review.stale) - most:,} more, which --format json lists."


def untested_title(review: Review) -> str:
    narrowed = "selected" if review.comparison.envelope["selection"] else "recorded"
    return f"No {narrowed} call tested {count(len(review.untested), 'edit')}."


def untested_edits(review: Review, most: int, quote: Quote = str) -> Iterator[str]:
    yield from (edit.describe(quote) for edit in review.untested[:most])
    if len(review.untested) > most:
        yield f"... and {len(review.untested) - most:,} more, which --format json lists."


def outcome(review: Review) -> str:
    """The verdict on the whole change."""
    if review.empty:
        return f"Not passed: {review.empty}."
    failed = dict.fromkeys(rule.kind for rule in review.rules if not rule.passed)
    if failed:
        return f"Failed on {', '.join(failed)}."
    left_out = ", ".join(_left_out(review.comparison))
    return f"Passed, leaving out {left_out}." if left_out else "Passed."


def _left_out(comparison: Comparison) -> Iterator[str]:
    summary = comparison.summary
    for number, noun, why in (
        (summary.unknown + summary.unknown_on_both, "call", "that could not be judged"),
        (summary.gate_errors, "call", "blocked because a gate could not be evaluated"),
        (summary.stray_results, "result", "of no call"),
        (summary.unjudged_edits, "edit", "made on approval"),
        (summary.unreadable, "record", "that could not be read"),
        (summary.unsupported, "record", "of an unsupported kind"),
        (summary.unexplained_gaps, "gap", "in the recording"),
        (comparison.envelope["skipped_files"], "file", "in no known format"),
    ):
        if number:
            yield f"{count(number, noun)} {why}"


def rule_name(rule: RuleOutcome) -> str:
    return rule.kind if rule.budget in (None, "0") else f"{rule.kind}={rule.budget}"


def rule_cells(rule: RuleOutcome) -> tuple[str, str, str, str]:
    """Under `RULE_COLUMNS`."""
    if rule.allowed is None:
        return rule.kind, f"{rule.found:,}", "no limit", "shown"
    return rule_name(rule), f"{rule.found:,}", f"{rule.allowed:,}", "passed" if rule.passed else "FAILED"


def rule_sentence(rule: RuleOutcome) -> str:
    name, found, allowed, status = rule_cells(rule)
    return f"Rule {name}: {found} found, " + ("no limit." if rule.allowed is None else f"{allowed} allowed, {status}.")


def largest_labels(comparison: Comparison, most: int) -> list[LabelGroup]:
    return largest_of(comparison.labels, most)


def label_cells(group: LabelGroup) -> list[str]:
    """Under `LABEL_COLUMNS`."""
    interrupted = (group.interrupted_by_baseline, group.interrupted_by_candidate)
    shares = [share_of(number, group.sessions) for number in interrupted]
    return [f"{group.sessions:,}", f"{group.sessions_diverged:,}", *shares]


def notes(review: Review, *, with_labels: bool = True) -> Iterator[str]:
    """All of the above as sentences, for a format that has no place of its own for each."""
    comparison = review.comparison
    if review.rules or review.empty:
        yield outcome(review)
    yield from map(rule_sentence, review.rules)
    yield from scope(review)
    yield from acceptance(review)
    if review.stale:
        yield stale_title(review)
        yield from stale_entries(review, _MOST_NOTES)
    if review.untested:
        yield untested_title(review)
        yield from (f"Untested: {each}" for each in untested_edits(review, _MOST_NOTES))
    if review.compare_command:
        yield f"{TO_COMPARE} {review.compare_command}"
    if review.compared:
        yield from compare_words.sentences(review.compared)
    if not with_labels:
        return
    for group in largest_labels(comparison, _MOST_NOTES):
        sessions, changed, before, now = label_cells(group)
        name = f"without {comparison.by}" if group.value is None else f"with {comparison.by}={shortened(group.value)}"
        yield f"Sessions {name}: {sessions}, of which {changed} changed. Interrupted before: {before}; now: {now}."
    if len(comparison.labels) > _MOST_NOTES:
        yield f"... and {count(len(comparison.labels) - _MOST_NOTES, 'rarer value')}, which --format json lists."
