"""A trust score for the terminal."""

from collections.abc import Iterator, Sequence
from math import floor

from rich.console import RenderableType

from gatekeeper._evidence.trust import TrustScore, TrustSignal
from gatekeeper._report.text import count, indented, line, table

_STRATEGIES = {"mean": "the weighted mean", "median": "the weighted median", "min": "the lowest", "vote": "a vote"}


def trust_text(result: TrustScore, failures: Sequence[str], *, gated: bool, limit: int) -> Iterator[RenderableType]:
    signals = f"{result.measured:,} of {count(result.total, 'signal')}"
    if result.score is None:
        yield line(("No trust score: nothing was measured.", "bold"))
    else:
        vote = f": {result.vote}" if result.vote else ""
        headline = f"Trust {_points(result.score)} of 100"
        yield line((headline, "bold"), f", {_STRATEGIES[result.strategy]} of {signals}{vote}.")
        # Rounded down, so that only full coverage reads as 100%.
        coverage = f"Coverage {floor(round(result.coverage * 1000, 7)) / 10:g}%"
        bounds = f": with the missing signals it could be {_points(result.low)} to {_points(result.high)}"
        yield line((f"{coverage}{bounds}.", "yellow") if result.coverage < 1 else f"{coverage}.")
    for failure in failures:
        yield line(("fail", "red"), f": {failure}")
    if gated and not failures:
        yield line(("pass", "green"), ": every minimum is met")
    pairs = zip(result.signals, result.contributions, strict=True)
    rows = [
        (_name(signal), f"{signal.score:.3g}", f"{signal.weight:.3g}", f"{points:.2f}", (signal.note or "", "dim"))
        for signal, points in pairs
        if points is not None
    ]
    if rows:
        yield line()
        yield indented(table(("signal", "score", "weight", "points", ""), rows[: limit or None], right=(1, 2, 3)))
        yield from _more(len(rows), limit)
    if excluded := result.excluded:
        yield line()
        yield indented(table(("left out", "weight", "why"), map(_left_out, excluded[: limit or None]), right=(1,)))
        yield from _more(len(excluded), limit)


def _left_out(signal: TrustSignal) -> tuple[object, ...]:
    reason = (signal.left_out or "", "red" if signal.label == "error" else "yellow")
    return _name(signal), f"{signal.weight:.3g}", line(reason, f": {signal.note}" if signal.note else "")


def _more(rows: int, limit: int) -> Iterator[RenderableType]:
    if 0 < limit < rows:
        yield indented(line((f"... and {rows - limit:,} more; --limit 0 shows all.", "dim")))


def _name(signal: TrustSignal) -> str:
    return f"{signal.name} (required)" if signal.required else signal.name


def _points(number: float) -> str:
    return f"{round(number, 2):g}"
