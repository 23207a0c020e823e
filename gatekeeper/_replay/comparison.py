"""What a replay finds."""

import copyreg
from collections import Counter
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from gatekeeper._capture.row_files import by_fields
from gatekeeper._model.events import Unreadable
from gatekeeper._model.verdict import Verdict
from gatekeeper._replay.rows import Row
from gatekeeper._replay.unmatched import Unmatched

Change: TypeAlias = Literal["tightened", "loosened", "rewritten", "unknown"]


@dataclass(slots=True)
class Divergence(Row):
    """A call that the two policies treat differently, or may."""

    change: Change
    arguments_changed: bool
    after_divergence: bool
    """The session had already diverged, so under the candidate the agent might never have made this call."""
    baseline: Verdict
    candidate: Verdict
    observed: bool = False
    """Only what observing gates would do has changed; the verdicts are those that they would have given."""
    accepted: bool = False
    """It is listed in a file of accepted divergences."""

    @property
    def side(self) -> Literal["baseline", "candidate"]:
        """The policy whose gate accounts for the change."""
        if self.change == "unknown":
            return "candidate" if self.candidate.action == "unknown" else "baseline"
        return "baseline" if self.change == "loosened" else "candidate"

    @property
    def cause(self) -> Verdict:
        """That policy's verdict."""
        return self.candidate if self.side == "candidate" else self.baseline

    @property
    def group(self) -> "RowGroup":
        return RowGroup(self.change, self.cause.gate, self.tool, self.baseline.action, self.candidate.action)

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        return Row.to_dict(self, show_values=show_values) | {
            "change": self.change,
            "arguments_changed": self.arguments_changed,
            "after_divergence": self.after_divergence,
            **({"accepted": True} if self.accepted else {}),
            "baseline": self.baseline.to_dict(show_values=show_values),
            "candidate": self.candidate.to_dict(show_values=show_values),
        }


@dataclass
class ReplaySummary:
    """Counts. `diverged` is the sum of `tightened`, `loosened` and `rewritten`."""

    sessions: int = 0
    calls: int = 0
    diverged: int = 0
    tightened: int = 0
    loosened: int = 0
    rewritten: int = 0
    results_diverged: int = 0
    """The part of `diverged` that is verdicts on results."""
    edits_diverged: int = 0
    """The part of `diverged` that is verdicts on calls as an approver edited them."""
    reattributed: int = 0
    """The same outcome from another gate."""
    unknown: int = 0
    gate_errors: int = 0
    """Calls and results on which a gate of either policy crashed, or had a condition that could not be evaluated."""
    unreadable: int = 0
    unsupported: int = 0
    stray_results: int = 0
    """Results that answer no call, so that the result gates could not judge them."""
    out_of_order: int = 0
    """Calls dated before the one ahead of them in their session, where stateful gates depend on the order."""
    unjudged_edits: int = 0
    """Calls that an approver edited, though the policy would not have asked. They are judged as the model sent them."""
    unexplained_gaps: int = 0
    """Places where the capture itself says that records are missing. Not counted beside unreadable records."""
    sessions_diverged: int = 0
    after_divergence: int = 0
    unknown_on_both: int = 0
    """Unknown under both policies because of the same gates, so that they would have agreed."""
    observed: int = 0
    arguments_changed: int = 0
    """Diverging rows with other resulting arguments, whatever their `change`."""
    untimed: int = 0
    """Calls that a filter by time kept because they have no recorded time."""


@dataclass
class LabelGroup:
    """The sessions with one value of a label, or with None, those that lack it."""

    value: str | None
    sessions: int = 0
    calls: int = 0
    sessions_diverged: int = 0
    interrupted_by_baseline: int = 0
    """Sessions in which anything, selected or not, is blocked, needs approval or is unknown."""
    interrupted_by_candidate: int = 0


copyreg.pickle(Divergence, by_fields(Divergence))


class RowGroup(NamedTuple):
    """Rows that changed the same way because of the same gate."""

    change: Change
    gate: str | None
    tool: str
    baseline: str
    candidate: str


@dataclass
class Comparison:
    """The outcome of a replay."""

    summary: ReplaySummary = field(default_factory=ReplaySummary)
    divergences: list[Divergence] = field(default_factory=list)
    observed: list[Divergence] = field(default_factory=list)
    groups: Counter[RowGroup] = field(default_factory=Counter)
    unmatched: list[Unmatched] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)
    """The first thousand."""
    envelope: dict[str, Any] = field(default_factory=dict)
    by: str | None = None
    labels: list[LabelGroup] = field(default_factory=list)
    """For each value of the label `by`."""
    _sessions: list[dict[str, Any]] = field(default_factory=list, repr=False)
    _gaps: list[dict[str, Any]] = field(default_factory=list, repr=False)
    _error_causes: list[str] = field(default_factory=list, repr=False)

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper replay --format json` prints, but for the edits, the causes and the rules."""
        values = [asdict(group) for group in self.labels]
        return {
            "schema": "gatekeeper.replay/1",
            "envelope": self.envelope,
            "summary": asdict(self.summary),
            "groups": [{**group._asdict(), "calls": calls} for group, calls in self.groups.most_common()],
            "by": self.by and {"label": self.by, "values": values, "sessions": self._sessions},
            "unmatched": [each.to_dict() for each in self.unmatched],
            "unreadable": [asdict(each) for each in self.unreadable],
            "gaps": self._gaps,
            "divergences": [row.to_dict(show_values=show_values) for row in self.divergences],
            "observed": [row.to_dict(show_values=show_values) for row in self.observed],
        }
