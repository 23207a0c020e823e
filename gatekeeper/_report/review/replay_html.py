"""A replay as one page: the answer, where the changes are, and every changed call within its session."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from gatekeeper._evidence.slice.row_examples import RowExamples
from gatekeeper._evidence.slice.session_steps import SessionSteps, SteppedSession, session_steps
from gatekeeper._evidence.slice.steps import RunStep, cut
from gatekeeper._model.events import Event
from gatekeeper._replay.comparison import Divergence, RowGroup
from gatekeeper._replay.diverging import ReplayQuestion
from gatekeeper._report.escaping import escape
from gatekeeper._report.html_data import RecordPool, StepperData
from gatekeeper._report.html_page import html_page
from gatekeeper._report.review import review_words
from gatekeeper._report.review.html_review import example_data, review_data
from gatekeeper._report.review.replay_text import caveats, headline
from gatekeeper._review.accepted import AcceptedFile
from gatekeeper._review.reviewing import Review

_CHANGES = ("tightened", "loosened", "rewritten", "unknown")
_ACTIONS = ("allow", "mutate", "ask", "block")
_MOST_LISTED = 200


def replay_html(
    review: Review,
    events: Iterable[Event],
    question: ReplayQuestion,
    *,
    show_values: bool,
    accepted: AcceptedFile | None = None,
    candidate_text: str = "",
) -> Iterator[str]:
    """`review` holds every row, and `events` is the capture, to be read again."""
    comparison, summary = review.comparison, review.comparison.summary
    rows, sessions = [*comparison.divergences, *comparison.observed], session_steps(events, comparison)
    causes = {group: cause.describe() for group, cause in review.causes.items()}
    matrix: dict[tuple[str, str], Counter[str]] = {}
    for group, calls in comparison.groups.items():
        matrix.setdefault((group.baseline, group.candidate), Counter())[group.change] += calls
    marking = review_data(comparison, rows, sessions, accepted, candidate_text)
    marking |= example_data(rows, RowExamples(question, sessions, show_values=show_values))
    outcome = review_words.outcome(review) if review.rules or review.empty else None
    rules = {review_words.rule_sentence(rule): rule.passed for rule in review.rules}
    return html_page(
        "replay",
        _data(rows, sessions, show_values, causes) | {"review": marking},
        comparison=comparison,
        summary=summary,
        headline=headline(summary),
        caveats=list(caveats(comparison)),
        passed=review.passed,
        outcome=outcome,
        failed_rules=[rule for rule, passed in rules.items() if not passed],
        other_rules=[rule for rule, passed in rules.items() if passed],
        notes=[note for note in review_words.notes(review, with_labels=False) if note not in (outcome, *rules)],
        totals={change: getattr(summary, change) for change in _CHANGES},
        actions=_ACTIONS + ("unknown",) * bool(summary.unknown),
        matrix=matrix,
        groups=comparison.groups.most_common(_MOST_LISTED),
        causes=causes,
        most_listed=_MOST_LISTED,
        show_values=show_values,
    )


def _data(
    rows: Sequence[Divergence], sessions: SessionSteps, show_values: bool, causes: Mapping[RowGroup, str]
) -> dict[str, Any]:
    data, outcomes = StepperData(show_values=show_values), RecordPool()
    by_session: dict[str, list[Divergence]] = {}
    for row in rows:
        by_session.setdefault(row.session, []).append(row)
    stepped = {name: sessions.stepped.get(name) or _from_rows(own) for name, own in by_session.items()}
    positions = {name: position for position, name in enumerate(stepped)}

    def outcome(row: Divergence) -> int:
        group = RowGroup(row.change, row.cause.gate, row.tool, row.baseline.action, row.candidate.action)
        return outcomes.add(
            change=row.change,
            tool=row.tool,
            exact=_exact(row.tool),
            gate=row.cause.gate,
            side=row.side,
            part="its result" if row.stage == "result" else "as edited" if row.edited else None,
            after=row.after_divergence,
            observed=row.observed,
            cause=causes.get(group),
            values=data.values(Arguments=row.call.arguments) if row.edited else None,
            baseline=data.verdict(row.baseline),
            candidate=data.verdict(row.candidate),
        )

    def session(name: str, own: SteppedSession) -> dict[str, Any]:
        about = {"id": escape(name), "exact": _exact(name), "mark": _mark(own.first), "userSteps": own.user_steps}
        return data.run(own.steps, own.cut) | about | {"whole": name in sessions.stepped}

    listed = [
        (positions[row.session], row.index, stepped[row.session].step_of_call[row.index], outcome(row)) for row in rows
    ]
    runs = [session(name, own) for name, own in stepped.items()]
    names = {"shorterNames": sorted(map(escape, sessions.shorter_names)), "showsValues": show_values}
    return data.to_dict() | {"rows": listed, "outcomes": outcomes.records, "sessions": runs} | names


def _exact(name: str) -> list[str]:
    """A name as the accepted file has it, if the page shows it otherwise."""
    return [] if escape(name) == name else [name.encode(errors="backslashreplace").decode()]


def _mark(first: Divergence) -> str:
    """Filters can leave the first divergence out, and an unknown or observed row is not one."""
    exact = not (first.after_divergence or first.observed or first.change == "unknown")
    return "first divergence" if exact else "first listed call"


def _from_rows(rows: Sequence[Divergence]) -> SteppedSession:
    """For a capture that could not be read twice, such as a pipe."""
    calls = dict(sorted({row.index: row.call for row in rows}.items()))
    steps = [
        RunStep(call.tool, "call", tool=call.tool, arguments=call.arguments, call=at) for at, call in calls.items()
    ]
    numbers = {index: number for number, index in enumerate(calls, 1)}
    return SteppedSession(steps, numbers, cut(steps, numbers[rows[0].index]), rows[0], [])
