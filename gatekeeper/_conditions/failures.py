"""Why a condition has no value, in words that hold nothing captured."""

from gatekeeper._gate.answer import Answer, answer_for

WRONG_TYPE = "a value is of the wrong type for what is done with it"
REFUSED = "a function refused a value"
NOT_CONVERTIBLE = "a value cannot be converted to the type asked for"
TOO_LARGE = "a number is too large"


class NoValue(Exception):
    """Raised within an evaluation. `answer` stands in for the value, if that turns out to be needed."""

    def __init__(self, answer: Answer) -> None:
        self.answer = answer


class PartAbandoned(NoValue):
    """Ends a whole part of a condition: no `||` or loop within the part can do without the value."""


def failed(cause: str) -> NoValue:
    return NoValue(Answer("block", "error", f"the condition could not be evaluated: {cause}", error=True))


def absent(written: str) -> NoValue:
    return failed(f"{written} is absent; test for it with has()")


def unusable(written: str, kind: str = "number") -> NoValue:
    """Blocks whatever the gate's action: nobody can say what the tool would make of the value."""
    return NoValue(Answer("block", "unusable", f"{written} is not a usable {kind}", error=True))


def objection(rule: str, reason: str) -> NoValue:
    return NoValue(Answer("object", rule, reason))


def answer_instead(failure: Exception) -> Answer:
    """What stands in for a value whose evaluation raised."""
    if isinstance(failure, RecursionError):
        # JSON text within JSON text can nest further than any one value that is read.
        failure = failed("a value is nested too deeply")
    return failure.answer if isinstance(failure, NoValue) else answer_for(failure)
