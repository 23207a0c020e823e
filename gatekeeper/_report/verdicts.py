"""The pieces of text that several reports use for verdicts and for what a run could not see."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from rich.console import RenderableType
from rich.text import Text

from gatekeeper._model.verdict import Provenance, Verdict
from gatekeeper._replay.checking import CheckSummary
from gatekeeper._replay.comparison import ReplaySummary
from gatekeeper._replay.explanation import HistoryCaveats
from gatekeeper._replay.rows import Row
from gatekeeper._replay.unmatched import Unmatched
from gatekeeper._report.text import count, indented, line, shortened, value
from gatekeeper._store.address import is_store_url

_MOST_CAUSES = 3


def comparison_of(link: Provenance) -> str:
    """Threshold against actual, or nothing where no number was compared."""
    parts = [
        f"{name} {number}"
        for name, number in (("limit", link.threshold), ("actual", link.actual))
        if number is not None
    ]
    return ", ".join(parts)


def reason_of(verdict: Verdict, prefix: str = "") -> Text:
    """The deciding gate and its reason, on one line."""
    numbers = comparison_of(verdict.provenance)
    gate = "" if verdict.gate is None else f"{shortened(verdict.gate)}: "
    return line((prefix, "dim"), (gate, "bold"), verdict.reason, (f" ({numbers})" if numbers else "", "dim"))


def title_of(row: Row) -> Text:
    """A row's ref and tool."""
    stage = " (its result)" if row.stage == "result" else " (as edited)" if row.edited else ""
    return line((shortened(row.ref), "bold"), "  ", shortened(row.tool), stage)


def arguments_of(row: Row, most: int = 300) -> str:
    arguments = row.call.arguments
    return "(not recorded)" if arguments is None else value(arguments, most)


def values_of(row: Row, **verdicts: Verdict) -> Iterator[Text]:
    """What was sent, and what each rewriting verdict makes of it."""
    yield line(("sent: ", "dim"), arguments_of(row))
    for label, verdict in verdicts.items():
        if verdict.changed:
            yield line((f"{label}: ", "dim"), value(verdict.result if row.stage == "result" else verdict.arguments))


def unmatched_section(unmatched: Sequence[Unmatched]) -> Iterator[RenderableType]:
    if not unmatched:
        return
    yield line()
    yield line(("Matched nothing, and so went untested:", "yellow"))
    for each in unmatched:
        where = ", ".join(filter(None, ("" if each.side == "policy" else each.side, each.source)))
        yield indented(
            line("part of " * each.partial, (each.gate, "bold"), (f" ({where})", "dim"), ": ", each.description)
        )


def unjudged(summary: CheckSummary | ReplaySummary | HistoryCaveats) -> Iterator[str]:
    """What was read, but did not come before the gates as it happened."""
    if summary.stray_results:
        yield f"Not judged: {count(summary.stray_results, 'result')} that no call of the capture asked for."
    if edits := summary.unjudged_edits:
        yield f"Judged as first sent, as the policy does not ask: {count(edits, 'call')} edited on approval."
    if gaps := summary.unexplained_gaps:
        yield f"The capture says that records are missing in {count(gaps, 'place')}, so calls may be."
    if summary.out_of_order:
        yield (
            f"Time runs backwards at {count(summary.out_of_order, 'call')}. Stateful gates go by the order read, "
            "so name a session's files oldest first."
        )


def time_caveats(envelope: Mapping[str, Any]) -> Iterator[str]:
    if untold := envelope.get("times_without_zone"):
        yield f"The time of {count(untold, 'call')} has no zone, and conditions took it for UTC."
    for gate, calls in envelope.get("in_first_window", {}).items():
        yield (
            f"The capture starts inside the window of the shared budget {gate}: "
            f"for {count(calls, 'call')}, what was spent before the capture is not counted."
        )


def skipped_files(envelope: Mapping[str, Any]) -> Iterator[str]:
    if skipped := envelope.get("skipped_files"):
        yield f"Skipped: {count(skipped, 'file')} in no known format."


def why_title(envelope: Mapping[str, Any]) -> str:
    """What stands above an `explain` command."""
    piped = any(each["size"] is None and not is_store_url(each["name"]) for each in envelope["inputs"])
    return "To see why, pipe the same input in again:" if piped else "To see why:"


def blind_spots(
    *,
    gate_errors: int,
    unreadable: int,
    unsupported: int,
    causes: Sequence[str] = (),
    quote: Callable[[str], str] = str,
) -> Iterator[str]:
    """What a run could not judge. `causes` are those of the errors, and go through `quote`."""
    if gate_errors:
        yield f"A gate could not be evaluated for {count(gate_errors, 'call')}, which counts as a block."
        yield from (f"Cause: {quote(cause)}" for cause in causes[:_MOST_CAUSES])
        if len(causes) > _MOST_CAUSES:
            yield f"... and {count(len(causes) - _MOST_CAUSES, 'rarer cause')}."
    if unreadable:
        yield f"{count(unreadable, 'record')} could not be read, so calls may be missing."
    if unsupported:
        yield f"Left out: {count(unsupported, 'record')} of a kind that the reader does not know."
