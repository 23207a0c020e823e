"""Can a change of policy loosen, and can it tighten?"""

from collections.abc import Collection, Iterable
from os import PathLike, fspath
from typing import TYPE_CHECKING

from gatekeeper._engine.policy import Policy
from gatekeeper._gate.tool_names import TooManyKinds
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Event, ToolCall
from gatekeeper._replay.envelope import policy_envelope
from gatekeeper._review.compare.amending import amended
from gatekeeper._review.compare.answers import PolicyComparison, Possibility, Undecided
from gatekeeper._review.compare.assumptions import assumptions_for
from gatekeeper._review.compare.question import Question
from gatekeeper._review.compare.seeds import Seeds, recorded_sessions
from gatekeeper._review.edits import Edit, EditKey, PolicyDiff, diff_of

if TYPE_CHECKING:
    from gatekeeper._review.accepted import AcceptedFile


def compare(
    events: Iterable[Event] | None = None,
    *,
    baseline: Policy,
    candidate: Policy,
    accept: str | PathLike[str] | None = None,
    show_values: bool = False,
) -> PolicyComparison:
    """Find out whether any session at all gets a less strict action from `candidate`, and whether any gets a stricter.

    Sessions in `events` give the search more to start from; their values reach a witness only with `show_values`.
    `accept` names a file of edits whose loosening does not count.
    """
    if not (isinstance(baseline, Policy) and isinstance(candidate, Policy)) or isinstance(events, Policy):
        raise GatekeeperError("the baseline and the candidate must be policies", hint="use Policy.load(path)")
    from gatekeeper._review.accepted import AcceptedFile

    accepted = None if accept is None else AcceptedFile(fspath(accept))
    return Comparer(baseline, candidate, diff_of(baseline, candidate), accepted).compare(
        events, show_values=show_values
    )


class Comparer:
    def __init__(self, baseline: Policy, candidate: Policy, diff: PolicyDiff, accepted: "AcceptedFile | None") -> None:
        self._policies, self._diff, self._accepted = {"baseline": baseline, "candidate": candidate}, diff, accepted
        self._made = [edit for edit in diff.edits if accepted and accepted.accepts_edit(diff.key_of(edit))]

    def compare(self, events: Iterable[Event] | None, *, show_values: bool, source: object = None) -> PolicyComparison:
        """`source` is the capture behind the events."""
        diff = self._diff
        try:
            loosens, tightens = self._answer(events, show_values)
        except TooManyKinds:
            reason = "the tool globs tell too many kinds of name apart"
            loosens = tightens = Possibility([], [Undecided(None, "baseline", [], reason, diff.edits)])
        stale = self._accepted.stale_edits() if self._accepted else []
        envelope = policy_envelope(source or events, **self._policies)
        assumptions = assumptions_for(diff.old, diff.new)
        return PolicyComparison(loosens, tightens, assumptions, diff.edits, self._made, stale, envelope)

    def keys_to_accept(self) -> list[EditKey]:
        """The edits that are accepted already, and enough others for a proof that the rest loosen nothing."""
        made = list(self._made)
        try:
            while not (question := self._loosening(made)).is_proved:
                others = [edit for edit in self._diff.edits if edit not in made]
                made += [edit for edit in question.edits_in_doubt if edit in others] or others
        except TooManyKinds:
            made = self._diff.edits
        return [self._diff.key_of(edit) for edit in self._diff.edits if edit in made]

    def _answer(self, events: Iterable[Event] | None, show_values: bool) -> list[Possibility]:
        diff = self._diff
        questions = [self._loosening(self._made), Question(diff.new, diff.old, diff, {})]
        seeds = Seeds(diff.old, diff.new)
        for question in questions:
            question.search(seeds)

        def wanted(call: ToolCall) -> bool:
            return any(each.concerns(call) for each in questions)

        if events is not None and any(question.is_open for question in questions):
            recorded = recorded_sessions(events, wanted)
            for question in questions:
                question.search_recorded(recorded, seeds, show_values=show_values)
        return [question.possibility() for question in questions]

    def _loosening(self, made: Collection[Edit]) -> Question:
        baseline, origin = amended(self._diff, made)
        return Question(baseline, self._diff.new, self._diff, origin, made)
