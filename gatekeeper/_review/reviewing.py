"""A replay as the review of a change: with the edits behind it, and a verdict on the whole."""

from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, Literal

from gatekeeper._capture.capture import Capture
from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event
from gatekeeper._replay.comparison import Comparison, Divergence, RowGroup
from gatekeeper._replay.replaying import Replay
from gatekeeper._replay.walk import AssumeAsk
from gatekeeper._review import narrowing
from gatekeeper._review.causes import Cause, CauseFinder, Sighting
from gatekeeper._review.courses import SessionCourses
from gatekeeper._review.edits import Edit, diff_of
from gatekeeper._review.rules import COULD_LOOSEN, RuleOutcome, apply_rules, kinds_of, parse_rules

if TYPE_CHECKING:
    from gatekeeper._review.accepted import AcceptedFile
    from gatekeeper._review.compare.answers import PolicyComparison
    from gatekeeper._review.compare.comparing import Comparer


@dataclass
class Review:
    """A comparison, what caused it, and how it fares against the rules."""

    comparison: Comparison
    rules: list[RuleOutcome] = field(default_factory=list)
    accepted: int = 0
    stale: list[dict[str, Any]] = field(default_factory=list)
    """Accepted divergences that did not occur."""
    edits: list[Edit] = field(default_factory=list)
    causes: dict[RowGroup, Cause] = field(default_factory=dict)
    """Empty if the baseline is a recording, which has no policy to compare."""
    untested: list[Edit] = field(default_factory=list)
    """The edits that could change an action, and account for no divergence."""
    compared: "PolicyComparison | None" = None
    """The two policies over every possible session, if that was asked for."""
    compare_command: str | None = None
    idle_filters: list[str] = field(default_factory=list)
    empty: str | None = "the replay has not finished"
    """Why there was nothing to evaluate, if so."""

    @property
    def passed(self) -> bool:
        return self.empty is None and all(rule.passed for rule in self.rules)

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper replay --format json` prints."""
        data = self.comparison.to_dict(show_values=show_values)
        positions = {edit: position for position, edit in enumerate(self.edits)}
        for entry, (group, _) in zip(data["groups"], self.comparison.groups.most_common(), strict=True):
            entry["cause"] = self.causes[group].to_dict(positions) if group in self.causes else None
        rows = {key: data.pop(key) for key in ("divergences", "observed")}
        outcome = {
            "passed": self.passed if self.rules else None,
            "rules": [rule.to_dict() for rule in self.rules],
            "nothing_to_evaluate": self.empty,
            "idle_filters": self.idle_filters,
            "accepted": self.accepted,
            "stale": self.stale,
        }
        untested = {"edits": [positions[edit] for edit in self.untested], "command": self.compare_command}
        data |= {"review": outcome, "edits": [edit.to_dict() for edit in self.edits], "untested": untested}
        return data | {"compare": self.compared and self.compared.to_dict()} | rows


def review(
    events: Iterable[Event],
    *,
    baseline: Policy | Literal["recorded"] | None = None,
    candidate: Policy,
    fail_on: str | Iterable[str] = "any",
    accept: str | PathLike[str] | None = None,
    compare: bool = False,
    **options: Any,
) -> Review:
    """Replay a change, and judge it by rules such as "loosened" or "tightened=2%".

    `accept` names a file of divergences and edits that do not count. With `compare`, or the rule "could_loosen", the
    policies are also compared over every possible session. `options` are those of `replay`.
    """
    reviewing = Reviewing(events, baseline, candidate, fail_on=fail_on, accept=accept, compare=compare, **options)
    reviewing.collect()
    return reviewing.review


class Reviewing(Replay):
    """Yields rows and keeps none. Afterwards, `review` has everything but the rows.

    `texts` has, for each side, the files that its policy was loaded from.
    """

    def __init__(
        self,
        events: Iterable[Event],
        baseline: Policy | Literal["recorded"] | None,
        candidate: Policy,
        assume_ask: AssumeAsk = "approved",
        *,
        fail_on: str | Iterable[str] = (),
        accept: str | PathLike[str] | None = None,
        texts: Mapping[str, Mapping[str, str]] | None = None,
        compare: bool = False,
        show_values: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(events, baseline, candidate, assume_ask, **options)
        self.review = Review(self.comparison)
        self.accepted: AcceptedFile | None = None
        self.comparer: Comparer | None = None
        self._events, self._rules, self._show_values = events, parse_rules(fail_on), show_values
        kinds = {rule.kind for rule in self._rules}
        if baseline is None and kinds & {"loosened", COULD_LOOSEN}:
            hint = "name today's policy with --baseline"
            raise GatekeeperError(
                "nothing can be loosened without a baseline, so that rule could never fail", hint=hint
            )
        self._source: Iterator[Divergence] | None = None
        sides = {"baseline": self._question.baseline, "candidate": candidate}
        self._gates = [(side, gate.id) for side, each in sides.items() if each for gate in compiled_of(each).gates]
        self._gate_ids = {name for _, name in self._gates}
        if self._question.baseline is not None:
            narrowing.refuse_unknown_gates(self._question.selection, self._gate_ids)
        if accept is not None:
            from gatekeeper._review import accepted

            self.accepted = accepted.AcceptedFile(fspath(accept))
        today = self._question.baseline
        self._diff = None if today is None else diff_of(today, candidate, texts)
        self._courses = None if self._diff is None else SessionCourses(self._diff)
        if compare or COULD_LOOSEN in kinds:
            if today is None or self._diff is None:
                hint = "name today's policy with --baseline"
                raise GatekeeperError("recorded verdicts are no policy, so there is none to compare with", hint=hint)
            from gatekeeper._review.compare import comparing

            self.comparer = comparing.Comparer(today, candidate, self._diff, self.accepted)

    def __iter__(self) -> Generator[Divergence, None, None]:
        found: Counter[str] = Counter()
        sightings: dict[RowGroup, set[Sighting]] = defaultdict(set)
        coding_agents: dict[str, str] = {}
        try:
            for row in super().__iter__():
                if not row.observed:
                    if self._courses is not None:
                        sightings[row.group].add(self._courses.sighting_of(row))
                    if row.call.coding_agent is not None:
                        coding_agents[row.tool] = row.call.coding_agent
                    self.review.accepted += row.accepted
                    if self._rules:
                        found.update(kinds_of(row))
                yield row
        finally:
            # Workers and their files go now, and not when a traceback lets go of them.
            if isinstance(self._source, Generator):
                self._source.close()
        self._find_causes(sightings, coding_agents)
        self._conclude(found)

    def _rows(self) -> Iterator[Divergence]:
        rows = self._source = super()._rows()
        rows = self._courses.following(rows) if self._courses else rows
        return rows if self.accepted is None and self._question.baseline is not None else self._noted(rows)

    def _noted(self, rows: Iterable[Divergence]) -> Iterator[Divergence]:
        """These rows are not yet filtered, so an accepted one that a filter hides does not look stale."""
        for row in rows:
            row.accepted = self.accepted is not None and self.accepted.accepts(row)
            if row.baseline.gate is not None:
                self._gate_ids.add(row.baseline.gate)
            yield row

    def _find_causes(self, sightings: dict[RowGroup, set[Sighting]], coding_agents: dict[str, str]) -> None:
        if (diff := self._diff) is None:
            return
        finder = CauseFinder(diff, coding_agents)
        self.review.edits = diff.edits
        self.review.causes = {group: finder.cause_of(group, sightings[group]) for group in self.comparison.groups}
        causes = (cause for cause in self.review.causes.values() if cause.group.change != "unknown")
        tested = {edit for cause in causes for edit in cause.edits[: cause.near]}
        self.review.untested = [edit for edit in diff.edits if edit not in tested and diff.can_matter(edit)]

    def _conclude(self, found: Counter[str]) -> None:
        review, comparison, selection = self.review, self.comparison, self._question.selection
        tracks = self._walk.tracks.values()
        if comparison.summary.calls:
            narrowing.refuse_unknown_gates(selection, self._gate_ids)
            if comparison.by is not None:
                narrowing.refuse_unknown_label(comparison.by, tracks)
        if self.comparer is not None:
            review.compared = self.comparer.compare(self._again(), show_values=self._show_values, source=self._events)
            found[COULD_LOOSEN] = len(review.compared.loosens.witnesses) + len(review.compared.loosens.undecided)
        review.rules = apply_rules(self._rules, found, comparison)
        review.stale = self.accepted.stale(self._walk.tracks) if self.accepted else []
        review.idle_filters = list(narrowing.idle_filters(selection, tracks, self._walk.finder.seen.tools))
        review.empty = narrowing.why_empty(selection, comparison, self._gates)

    def _again(self) -> Iterable[Event] | None:
        """The events, for the search to start from, if they can be read a second time."""
        is_piped = isinstance(self._events, Capture) and any(each.is_pipe for each in self._events.inputs)
        return None if is_piped or isinstance(self._events, Iterator) else self._events
