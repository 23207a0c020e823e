"""A trust score for the terminal."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import RenderableType

from gatekeeper._evidence.trust.score import TrustScore, TrustSignal
from gatekeeper._evidence.trust.unexamined import Unexamined
from gatekeeper._report.rounding import rounded
from gatekeeper._report.text import count, indented, line, shortened, table

STRATEGIES = {"mean": "the weighted mean", "median": "the weighted median", "min": "the lowest", "vote": "a vote"}


def trust_text(
    result: TrustScore,
    failures: Sequence[str],
    unexamined: Sequence[Unexamined],
    *,
    minimums: Mapping[str, float | None],
    limit: int,
) -> Iterator[RenderableType]:
    gated = any(least is not None for least in minimums.values())
    signals = f"{result.measured:,} of {count(result.total, 'signal')}"
    if result.score is None:
        yield line(("No trust score: nothing was measured.", "bold"))
    else:
        vote = f": {result.vote}" if result.vote else ""
        headline = f"Trust {points_of(result.score, minimums['min_score'])} of 100"
        yield line((headline, "bold"), f", {STRATEGIES[result.strategy]} of {signals}{vote}.")
        coverage = f"Coverage {coverage_of(result, minimums)}"
        low = points_of(result.low, minimums["min_low"])
        bounds = f": with the missing signals it could be {low} to {points_of(result.high)}"
        yield line((f"{coverage}{bounds}.", "yellow") if result.coverage < 1 else f"{coverage}.")
    for failure in failures:
        yield line(("fail", "red"), f": {failure}")
    if gated and not failures:
        yield line(("pass", "green"), ": every minimum is met")
    yield from unexamined_section(unexamined, limit)
    pairs = zip(result.signals, result.contributions, strict=True)
    rows = [
        (_name(signal), f"{signal.score:.3g}", f"{signal.weight:.3g}", f"{points:.2f}", (signal.note or "", "dim"))
        for signal, points in pairs
        if points is not None
    ]
    if rows:
        yield line()
        yield indented(table(("signal", "score", "weight", "points", ""), rows[: limit or None], right=(1, 2, 3)))
        yield from more_rows(len(rows), limit)
    if excluded := result.excluded:
        yield line()
        yield indented(table(("left out", "weight", "why"), map(_left_out, excluded[: limit or None]), right=(1,)))
        yield from more_rows(len(excluded), limit)


def unexamined_section(unexamined: Sequence[Unexamined], limit: int) -> Iterator[RenderableType]:
    if unexamined:
        yield line(("Not examined, and in no score:", "yellow"))
    for each in unexamined[: limit or None]:
        yield indented(line((shortened(each.report), "bold"), f": {shortened(each.text, 500)}"))
    yield from more_rows(len(unexamined), limit)


def _left_out(signal: TrustSignal) -> tuple[object, ...]:
    reason = (signal.left_out or "", "red" if signal.label == "error" else "yellow")
    return _name(signal), f"{signal.weight:.3g}", line(reason, f": {signal.note}" if signal.note else "")


def more_rows(rows: int, limit: int) -> Iterator[RenderableType]:
    if 0 < limit < rows:
        yield indented(line((f"... and {rows - limit:,} more; --limit 0 shows all.", "dim")))


def _name(signal: TrustSignal) -> str:
    return f"{signal.name} (required)" if signal.required else signal.name


def coverage_of(result: TrustScore, minimums: Mapping[str, float | None]) -> str:
    return f"{rounded(100 * result.coverage, 1, (100, 100 * (minimums['min_coverage'] or 0))):g}%"


def points_of(number: float, minimum: float | None = None) -> str:
    return f"{rounded(number, 2, (100, minimum or 0)):g}"
