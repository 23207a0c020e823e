"""What one gate says about one call."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, Literal

from gatekeeper._gate.crashes import note_crash
from gatekeeper._gate.links import LazyLinks
from gatekeeper._model.verdict import Provenance

_NUMBER_OR_NONE = (int, float, type(None))


@dataclass(slots=True)
class Answer:
    """A gate's finding. It goes into reports, so it must hold no captured text.

    `object` takes the gate's configured action. `ask` and `block` hold whatever that is, and `allow` adds
    detail, such as the numbers compared, to what returning None would say.
    """

    action: Literal["allow", "object", "ask", "block", "mutate", "unknown"]
    rule: str
    """The setting or rule that decided, such as `max`. Chains show it after the gate's type."""
    reason: str = ""
    evidence: Sequence[str] = ()
    threshold: float | None = None
    actual: float | None = None
    relied_on: Sequence[int] = ()
    """Indexes of the earlier calls that mattered."""
    parts: Sequence[Provenance] = ()
    arguments: dict[str, Any] | None = None
    """With `mutate`: all of the new arguments."""
    error: bool = False
    more_calls: int = 0
    """How many earlier calls mattered besides those that are named."""

    def with_action(self, action: Literal["ask", "block"]) -> "Answer":
        # Several times as fast as dataclasses.replace.
        answer = Answer(
            action, self.rule, self.reason, self.evidence, self.threshold, self.actual, self.relied_on, self.parts
        )
        answer.more_calls = self.more_calls
        return answer


class MissingEvidence(Exception):
    """Something that a gate needs was not recorded, so it answers `unknown`. The message is the reason."""


class BrokenArguments(MissingEvidence):
    """The model sent arguments that are not a JSON object, so a gate that needs them blocks."""


def answer_for(failure: BaseException) -> Answer:
    """The answer of a gate or condition that raised."""
    if isinstance(failure, BrokenArguments):
        return Answer("block", "broken_arguments", str(failure))
    if isinstance(failure, MissingEvidence):
        return Answer("unknown", "not_recorded", str(failure))
    note_crash(failure)
    # Only the type: an exception's message may quote the call.
    return gate_error(f"raised {type(failure).__name__}", type(failure).__name__)


def gate_error(what: str, *evidence: str) -> Answer:
    """The answer of a gate that did not keep to the plugin contract."""
    return Answer("block", "error", f"the gate {what}", evidence, error=True)


def is_well_formed(answer: object) -> bool:
    """Whether a gate's return value can be acted on and reported."""
    return (
        type(answer) is Answer
        and answer.action in ("allow", "object", "ask", "block", "mutate", "unknown")
        and isinstance(answer.rule, str)
        and answer.rule != ""
        and isinstance(answer.reason, str)
        and _all_of(answer.evidence, str)
        and (answer.relied_on == () or _all_of(answer.relied_on, int))
        and (type(answer.parts) is LazyLinks or answer.parts == () or _all_of(answer.parts, Provenance))
        and isinstance(answer.threshold, _NUMBER_OR_NONE)
        and isinstance(answer.actual, _NUMBER_OR_NONE)
        and (type(answer.arguments) is dict if answer.action == "mutate" else answer.arguments is None)
        and type(answer.more_calls) is int
        and (answer.action == "block" or not answer.error)
    )


def _all_of(items: object, kind: type) -> bool:
    return isinstance(items, (tuple, list)) and (not items or all(map(isinstance, items, repeat(kind))))
