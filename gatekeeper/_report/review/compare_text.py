"""A comparison for the terminal: each answer, and what it rests on."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rich.console import RenderableType

from gatekeeper._report.review import compare_words as words
from gatekeeper._report.text import Unwrapped, indented, line

if TYPE_CHECKING:
    from gatekeeper._review.compare.answers import PolicyComparison, Possibility

_COLOURS = {"yes": "bold yellow", "no": "bold green", "unknown": "bold magenta"}


def compare_text(
    compared: "PolicyComparison", outcome: str | None = None, *, with_sides: bool = True
) -> Iterator[RenderableType]:
    if with_sides:
        yield line((words.answers(compared), "bold"))
        yield line((f"({words.sides(compared.envelope)})", "dim"))
    for number, (question, possibility) in enumerate(words.questions(compared).items()):
        if possibility.answer != "no" or not with_sides:
            yield from [line()] * (with_sides or number > 0)
            yield line((question, "bold"), " ", (f"{possibility.answer.capitalize()}.", _COLOURS[possibility.answer]))
            yield from _grounds(possibility)
    if notes := list(words.acceptance(compared)):
        yield from (line(), *map(line, notes))
    if assumed := words.assumptions(compared):
        yield from (line(), line((words.ASSUMING, "dim")))
        yield from (indented(line((each, "dim"))) for each in assumed)
    if outcome is not None:
        yield from (line(), line((outcome, "bold green" if outcome == words.outcome(()) else "bold red")))


def _grounds(possibility: "Possibility") -> Iterator[RenderableType]:
    for witness in possibility.witnesses[: words.MOST_LISTED]:
        yield indented(line((words.witness_title(witness), "bold")))
        yield from (indented(line(each), 6) for each in words.witness_details(witness))
        yield from (Unwrapped(f"      {each}") for each in words.witness_session(witness))
    for each in possibility.undecided[: words.MOST_LISTED]:
        yield indented(line(words.undecided_title(each)))
        yield from (indented(line(detail), 6) for detail in words.undecided_details(each))
    yield from (indented(line((each, "dim"))) for each in words.left_out(possibility))
