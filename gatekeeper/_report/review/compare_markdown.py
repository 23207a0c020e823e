"""A comparison as a pull request comment, or as a part of a replay's."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from gatekeeper._report.markdown import bullets, code, code_block
from gatekeeper._report.review import compare_words as words

if TYPE_CHECKING:
    from gatekeeper._review.compare.answers import PolicyComparison, Possibility

_ROOM = 56_000
"""Bytes. A GitHub comment holds 65,536 characters."""


def compare_markdown(compared: "PolicyComparison", outcome: str | None) -> str:
    top = [f"### {words.answers(compared)}", f"({words.sides(compared.envelope, code)})", outcome and f"**{outcome}**"]
    return "\n\n".join(filter(None, [*top, *compare_blocks(compared, _ROOM)])) + "\n"


def compare_blocks(compared: "PolicyComparison", room: int) -> Iterator[str]:
    for question, possibility in words.questions(compared).items():
        yield f"**{question} {possibility.answer.capitalize()}.**"
        yield bullets(list(_grounds(possibility, room // 8)), room * 2 // 5)
    yield bullets(list(words.acceptance(compared, code)), room // 10)
    if assumed := words.assumptions(compared):
        yield from (f"<details><summary>{words.ASSUMING}</summary>", bullets(assumed, room), "</details>")


def _grounds(possibility: "Possibility", longest_session: int) -> Iterator[str]:
    for witness in possibility.witnesses:
        item = " ".join([f"{words.witness_title(witness, code)}.", *words.witness_details(witness, code)])
        session = words.witness_session(witness)
        fits = 0 < sum(map(len, session)) <= longest_session
        yield f"{item}\n\n{code_block(session, indent=2)}" if fits else item
    for each in possibility.undecided:
        yield " ".join([words.undecided_title(each, code), *words.undecided_details(each, code)])
