"""A replay as one page: the answer, where the changes are, and every changed call within its session."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from gatekeeper._evidence.slice.session_steps import SessionSteps, SteppedSession
from gatekeeper._evidence.slice.steps import RunStep, cut
from gatekeeper._replay.comparison import Comparison, Divergence, RowGroup
from gatekeeper._report.escaping import escape
from gatekeeper._report.html_data import RecordPool, StepperData
from gatekeeper._report.html_page import html_page
from gatekeeper._report.review.replay_text import caveats, headline

_CHANGES = ("tightened", "loosened", "rewritten", "unknown")
_ACTIONS = ("allow", "mutate", "ask", "block")
_MOST_LISTED = 200


def replay_html(
    comparison: Comparison,
    sessions: SessionSteps,
    *,
    show_values: bool,
    notes: Sequence[str] = (),
    causes: Mapping[RowGroup, str] | None = None,
) -> Iterator[str]:
    """`comparison` holds every row. `notes` go under the answer, and `causes` names the edit behind each group."""
    summary, causes = comparison.summary, causes or {}
    matrix: dict[tuple[str, str], Counter[str]] = {}
    for group, calls in comparison.groups.items():
        matrix.setdefault((group.baseline, group.candidate), Counter())[group.change] += calls
    return html_page(
        "replay",
        _data(comparison, sessions, show_values, causes),
        comparison=comparison,
        summary=summary,
        headline=headline(summary),
        caveats=list(caveats(comparison)),
        notes=notes,
        totals={change: getattr(summary, change) for change in _CHANGES},
        actions=_ACTIONS + ("unknown",) * bool(summary.unknown),
        matrix=matrix,
        groups=comparison.groups.most_common(_MOST_LISTED),
        causes=causes,
        most_listed=_MOST_LISTED,
        show_values=show_values,
    )


def _data(
    comparison: Comparison, sessions: SessionSteps, show_values: bool, causes: Mapping[RowGroup, str]
) -> dict[str, Any]:
    data, outcomes = StepperData(show_values=show_values), RecordPool()
    rows = [*comparison.divergences, *comparison.observed]
    by_session: dict[str, list[Divergence]] = {}
    for row in rows:
        by_session.setdefault(row.session, []).append(row)
    stepped = {name: sessions.get(name) or _from_rows(own) for name, own in by_session.items()}
    positions = {name: position for position, name in enumerate(stepped)}

    def outcome(row: Divergence) -> int:
        group = RowGroup(row.change, row.cause.gate, row.tool, row.baseline.action, row.candidate.action)
        return outcomes.add(
            change=row.change,
            tool=row.tool,
            gate=row.cause.gate,
            side=row.side,
            part="its result" if row.stage == "result" else "as edited" if row.edited else None,
            after=row.after_divergence,
            observed=row.observed,
            cause=causes.get(group),
            baseline=data.verdict(row.baseline),
            candidate=data.verdict(row.candidate),
        )

    listed = [
        (positions[row.session], row.index, stepped[row.session].step_of_call[row.index], outcome(row)) for row in rows
    ]
    runs = [
        data.run(each.steps, each.cut) | {"id": escape(name), "mark": _mark(each.first), "whole": name in sessions}
        for name, each in stepped.items()
    ]
    return data.to_dict() | {"rows": listed, "outcomes": outcomes.records, "sessions": runs}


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
    return SteppedSession(steps, numbers, cut(steps, numbers[rows[0].index]), rows[0])
