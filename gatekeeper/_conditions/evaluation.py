"""What the closures of a compiled condition share while they evaluate it once.

A closure that has no value raises. Its siblings are evaluated all the same, because one of them may lack evidence,
and then the answer is `unknown` and not an error.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from gatekeeper._conditions.carrying import carry
from gatekeeper._conditions.failures import NoValue, PartAbandoned, answer_instead
from gatekeeper._conditions.membership import SearchedList
from gatekeeper._conditions.metering import Meter
from gatekeeper._conditions.operators import Numbers, as_container
from gatekeeper._conditions.scope import Subject
from gatekeeper._gate.answer import Answer, MissingEvidence
from gatekeeper._model.lazy import lazy

Closure: TypeAlias = Callable[["Evaluation"], Any]

JSON_CHARACTERS_A_STEP = 10


class Evaluation(Meter):
    """Whatever the commonest conditions do not need stands on the class, or is made when it is first used."""

    numbers: Numbers = None
    """From the latest comparison."""
    missing: Answer | None = None
    """The first lack of evidence in the part that is running."""
    relied_on: set[int] | None = None

    def __init__(self, subject: Subject) -> None:
        self.call, self.result, self.state_of = subject

    @lazy
    def locals(self) -> dict[int, Any]:
        """The value of each name that a loop or `cel.bind` gives, by the number that the compiler gave it."""
        return {}

    @lazy
    def searched(self) -> dict[tuple[int, int], SearchedList]:
        return {}

    @lazy
    def _carried(self) -> dict[int, tuple[Any, int, Any]]:
        return {}

    @lazy
    def _containers(self) -> dict[str, Any]:
        return {}

    def note(self, failure: Exception) -> None:
        """Call it before going on without a value."""
        if isinstance(failure, PartAbandoned):
            raise failure
        if self.missing is None and isinstance(failure, MissingEvidence):
            answer = answer_instead(failure)
            self.missing = answer if answer.action == "unknown" else None

    def go_on(self, failure: Exception, siblings: Iterable[Closure]) -> None:
        self.note(failure)
        for sibling in siblings:
            try:
                sibling(self)
            except Exception as other:
                self.note(other)

    def each(self, closures: Sequence[Closure]) -> list[Any]:
        """Their values, or else the first failure."""
        values = []
        try:
            for closure in closures:
                values.append(closure(self))
        except Exception as failure:
            self.go_on(failure, closures[len(values) + 1 :])
            raise
        return values

    def answer_for_part(self, failure: Exception) -> Answer:
        """Whichever failure ended the part, a value that is missing might have made it irrelevant."""
        return self.missing or answer_instead(failure)

    def carried(self, value: Any) -> Any:
        """A loop may read one list at every step. It is charged each time, and converted once."""
        if (known := self._carried.get(id(value))) is not None:
            self.spend(known[1])
            return known[0]
        before = self.values_read
        carried = carry(self, value)
        # The original is held, so that no other value gets its id.
        self._carried[id(value)] = carried, self.values_read - before, value
        return carried

    def opened(self, text: str) -> Any:
        """The list or object that it is the JSON of, or else the text."""
        if text not in self._containers:
            self.spend(0)
            try:
                self._containers[text] = as_container(text)
            except NoValue:
                self.values_read += len(text) // JSON_CHARACTERS_A_STEP
                raise
        return self._containers[text]
