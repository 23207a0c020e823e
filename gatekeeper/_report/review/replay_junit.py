"""A replay as JUnit XML: a test for each rule, and one that there was anything to evaluate."""

from collections.abc import Iterable, Iterator
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from gatekeeper._report.escaping import escape, xml_text
from gatekeeper._report.review import compare_words
from gatekeeper._report.review import review_words as words
from gatekeeper._report.review.listing import Listing
from gatekeeper._report.review.replay_text import caveats, headline
from gatekeeper._report.verdicts import reason_of, title_of, values_of
from gatekeeper._review.reviewing import Review
from gatekeeper._review.rules import COULD_LOOSEN, RuleOutcome, kinds_of

_SUITE = "gatekeeper.replay"
_MOST_LISTED = 200
_LONGEST_LINE = 2000


def replay_junit(review: Review, rows: Listing, *, show_values: bool) -> Iterator[str]:
    """It has a failure exactly when the review has not passed."""
    suite, summary = Element("testsuite", name=_SUITE), review.comparison.summary
    answer = [headline(summary), words.sides(review.comparison), *caveats(review.comparison), *words.notes(review)]
    untested = [f"Gate {each.gate} ({each.side}): {each.description}." for each in review.comparison.unmatched]
    problem = review.empty and words.outcome(review)
    _add_case(suite, "calls were evaluated", problem, [*answer, *_groups(review), *untested])
    for rule in review.rules:
        sentence = words.rule_sentence(rule)
        details = [sentence, *_evidence(review, rule, rows, show_values)]
        _add_case(suite, words.rule_name(rule), None if rule.passed else sentence, details)
    counts = {"tests": str(len(suite)), "failures": str(len(suite.findall("*/failure"))), "errors": "0"}
    suite.attrib |= counts
    root = Element("testsuites", counts)
    root.append(suite)
    indent(root)
    # Pure ASCII, so that it is right whatever the encoding of standard output.
    yield f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "us-ascii").decode()}\n'


def _add_case(suite: Element, name: str, failure: str | None, details: Iterable[str]) -> None:
    case = SubElement(suite, "testcase", classname=_SUITE, name=name)
    body = SubElement(case, "failure", message=xml_text(failure)) if failure else SubElement(case, "system-out")
    body.text = xml_text("\n".join(escape(line[:_LONGEST_LINE]) for line in details))


def _groups(review: Review) -> Iterator[str]:
    groups = review.comparison.groups
    for group, calls in groups.most_common(_MOST_LISTED):
        what = f"{calls:,} {group.change}: {group.gate or '-'} on {group.tool}, {group.baseline} -> {group.candidate}."
        yield f"{what} {words.cause_of(review, group)}".rstrip()
    if len(groups) > _MOST_LISTED:
        yield f"... and {len(groups) - _MOST_LISTED:,} more, which --format json lists."


def _evidence(review: Review, rule: RuleOutcome, rows: Listing, show_values: bool) -> Iterator[str]:
    unreadable = review.comparison.unreadable[:_MOST_LISTED] if rule.kind == "unreadable" else []
    yield from (f"{each.file}:{each.line}: {each.cause}" for each in unreadable)
    if rule.kind == COULD_LOOSEN and review.compared:
        yield from compare_words.sentences(review.compared)
    listed = [row for row in rows if rule.kind in kinds_of(row)]
    for row in listed:
        yield f"{title_of(row).plain}  {row.baseline.action} -> {row.candidate.action}  {reason_of(row.cause).plain}"
        if show_values:
            yield from (f"    {each.plain}" for each in values_of(row, was=row.baseline, now=row.candidate))
    if 0 < (shown := len(listed) + len(unreadable)) < rule.found:
        yield f"... and {rule.found - shown:,} more."
