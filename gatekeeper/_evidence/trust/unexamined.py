"""What reports say that they did not look at. It moves no score, and so has to be said beside it."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from gatekeeper._evidence.trust.report_signals import kind_of, signals_from, whole_report
from gatekeeper._evidence.trust.score import TrustSignal
from gatekeeper._replay.selection import filters_in_words
from gatekeeper._replay.unmatched import Unmatched


class Unexamined(NamedTuple):
    report: str
    kind: Literal["unmatched", "filter"]
    text: str


class UnexaminedFinder:
    """Converts reports one by one, and keeps what they left unexamined."""

    def __init__(self) -> None:
        self.found: list[Unexamined] = []

    def signals(self, report: Mapping[str, Any], name: str | None) -> list[TrustSignal]:
        signals = signals_from(report, name)
        with whole_report(report["schema"]):
            self.found += _unexamined(report, name or kind_of(report["schema"]))
        return signals


def _unexamined(report: Mapping[str, Any], name: str) -> Iterator[Unexamined]:
    if filters := filters_in_words(report.get("envelope", {}).get("selection", {})):
        yield Unexamined(name, "filter", f"it is narrowed to {filters}")
    for entry in report.get("unmatched", ()) if kind_of(report["schema"]) in ("check", "replay") else ():
        each = Unmatched(entry["side"], entry["gate"], entry["setting"], entry["names"], None, entry.get("detail", ""))
        gate = each.gate if each.side == "policy" else f"{each.gate} of the {each.side}"
        part = "part of " * bool(entry.get("partial"))
        yield Unexamined(name, "unmatched", f"{part}the gate {gate} matched nothing: {each.description}")
