"""What every format says about a comparison. Words from a capture, a policy or the command line go through `quote`."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from gatekeeper._model.toml import fits_toml
from gatekeeper._model.verdict import STRICTNESS, Verdict
from gatekeeper._report.json_text import to_json
from gatekeeper._report.text import count
from gatekeeper._report.toml_text import example_lines
from gatekeeper._review.edits import Edit

if TYPE_CHECKING:
    from gatekeeper._review.compare.answers import PolicyComparison, Possibility, Undecided, Witness

Quote: TypeAlias = Callable[[str], str]

ASSUMING = "A no is a proof, which assumes:"
MOST_LISTED = 10
_MOST_EDITS = 5
_MOST_TOOLS = 4
_MOST_RECORDS_SHOWN = 30


def sides(envelope: dict[str, Any], quote: Quote = str) -> str:
    policies = (envelope["policies"][side] for side in ("baseline", "candidate"))
    return " -> ".join(quote(each["file"] if each.get("commit") else each["name"]) for each in policies)


def questions(compared: "PolicyComparison") -> dict[str, "Possibility"]:
    beyond = f" beyond {count(len(compared.accepted), 'accepted edit')}" * bool(compared.accepted)
    return {f"Can it loosen{beyond}?": compared.loosens, "Can it tighten?": compared.tightens}


def answers(compared: "PolicyComparison") -> str:
    return " ".join(f"{question} {each.answer.capitalize()}." for question, each in questions(compared).items())


def outcome(failed: Sequence[str]) -> str:
    """Of `--fail-on`, given the questions whose answer is not no."""
    return f"Failed: it may {' and '.join(name.removesuffix('s') for name in failed)}." if failed else "Passed."


def witness_title(witness: "Witness", quote: Quote = str) -> str:
    what = quote(witness.tool) + " (its result)" * (witness.baseline.stage == "result")
    return f"{what}: {witness.baseline.action} -> {witness.candidate.action}"


def witness_details(witness: "Witness", quote: Quote = str) -> Iterator[str]:
    stricter = _stricter(witness)
    yield f"{'Was' if stricter is witness.baseline else 'Now'} {quote(stricter.gate or '-')}: {quote(stricter.reason)}"
    yield from _edits(witness.edits, quote, together=witness.certain)
    if witness.records is None:
        yield f"Session {quote(witness.session or '')} shows it. Its values are left out without --show-values."
    elif witness.session is not None:
        yield f"Made from session {quote(witness.session)}."


def witness_session(witness: "Witness") -> list[str]:
    """An example that expects the stricter action. Where a policy could not have that one, its native records."""
    records, stricter = witness.records or [], _stricter(witness)
    if len(records) > _MOST_RECORDS_SHOWN:
        return [f"# {count(len(records), 'record')}, which --write-witnesses saves. The last:", to_json(records[-1])]
    if not records or stricter.error or not fits_toml(records):
        return list(map(to_json, records))
    calls = [{key: value for key, value in each.items() if (key, value) != ("type", "call")} for each in records]
    calls[-1]["expect" if stricter.stage == "call" else "expect_result"] = stricter.action
    return [each.removeprefix("  ") for each in example_lines(calls[0] if len(calls) == 1 else {"calls": calls})]


def undecided_title(each: "Undecided", quote: Quote = str) -> str:
    if each.gate is None:
        return f"Undecided: {each.reason}."
    tools = ", ".join(map(quote, each.tools[:_MOST_TOOLS])) + ", ..." * (len(each.tools) > _MOST_TOOLS)
    return f"Undecided: {quote(each.gate)} of the {each.side}, on {tools}: {quote(each.reason)}."


def undecided_details(each: "Undecided", quote: Quote = str) -> Iterator[str]:
    return _edits(each.edits, quote)


def left_out(possibility: "Possibility") -> Iterator[str]:
    if more := sum(max(0, len(each) - MOST_LISTED) for each in (possibility.witnesses, possibility.undecided)):
        yield f"... and {more:,} more, which --format json lists."


def acceptance(compared: "PolicyComparison", quote: Quote = str) -> Iterator[str]:
    yield from (f"Accepted: {edit.describe(quote)}." for edit in compared.accepted[:MOST_LISTED])
    for entry in compared.stale[:MOST_LISTED]:
        yield f"Stale: {quote(entry['source'])} accepts an edit that was not made: {quote(entry['edit'])}."


def assumptions(compared: "PolicyComparison") -> list[str]:
    return compared.assumptions if "no" in (compared.loosens.answer, compared.tightens.answer) else []


def sentences(compared: "PolicyComparison") -> Iterator[str]:
    """All of it, for a format that has no place of its own for each part."""
    for question, possibility in questions(compared).items():
        yield f"{question} {possibility.answer.capitalize()}."
        for witness in possibility.witnesses[:MOST_LISTED]:
            yield " ".join(
                [f"{witness_title(witness)}.", *witness_details(witness), *map(str.strip, witness_session(witness))]
            )
        for each in possibility.undecided[:MOST_LISTED]:
            yield " ".join([undecided_title(each), *undecided_details(each)])
        yield from left_out(possibility)
    yield from acceptance(compared)
    if assumed := assumptions(compared):
        yield " ".join([ASSUMING, *assumed])


def _stricter(witness: "Witness") -> Verdict:
    return max(witness.baseline, witness.candidate, key=lambda verdict: STRICTNESS[verdict.action])


def _edits(edits: Sequence[Edit], quote: Quote, *, together: bool = False) -> Iterator[str]:
    listed = "; ".join(edit.describe(quote) for edit in edits[:_MOST_EDITS])
    more = f"; and {len(edits) - _MOST_EDITS:,} more" * (len(edits) > _MOST_EDITS)
    if edits:
        yield f"{'Edit' if len(edits) == 1 else 'Edits, together' if together else 'One or more of'}: {listed}{more}."
