"""Everything behind the verdict on one call."""

from dataclasses import asdict, dataclass, field
from typing import Any

from gatekeeper._engine.watching import Grounds
from gatekeeper._model.events import Status, Unreadable
from gatekeeper._model.verdict import Provenance
from gatekeeper._replay.checking import CheckedCall
from gatekeeper._replay.rows import Row


@dataclass(slots=True)
class ExplainedCall(CheckedCall):
    """A verdict, with the gates that it did not reach and what the deciding gate read."""

    not_reached: tuple[Provenance, ...]
    grounds: Grounds = field(default_factory=Grounds)
    observed_grounds: Grounds = field(default_factory=Grounds)
    """Those of `verdict.observed`."""

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        data = CheckedCall.to_dict(self, show_values=show_values)
        data["not_reached"] = [{"gate": link.gate, "source": link.source} for link in self.not_reached]
        if show_values:
            data["read"] = [each.to_dict() for each in self.grounds.inputs]
        if show_values and self.verdict.observed is not None:
            data["observed_read"] = [each.to_dict() for each in self.observed_grounds.inputs]
        return data


@dataclass(slots=True)
class EarlierCall(Row):
    """A call that a chain relies on, and what the capture says became of it."""

    status: Status | None = None

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        return Row.to_dict(self, show_values=show_values) | {"status": self.status}


@dataclass
class HistoryCaveats:
    """The counts of a check's summary that bear on one call's history, or with no call, on any.

    A record that was not read may be of any session, so those are counted over the whole capture.
    """

    unreadable: int = 0
    unsupported: int = 0
    stray_results: int = 0
    out_of_order: int = 0
    unjudged_edits: int = 0
    unexplained_gaps: int = 0


@dataclass
class Explanation:
    """`verdicts` has the call's own, then any on an edit and on its result. It is empty if no call was stopped."""

    verdicts: list[ExplainedCall] = field(default_factory=list)
    earlier_calls: list[EarlierCall] = field(default_factory=list)
    """Those that the chains rely on."""
    calls_read: int = 0
    unreadable: list[Unreadable] = field(default_factory=list)
    envelope: dict[str, Any] = field(default_factory=dict)
    caveats: HistoryCaveats = field(default_factory=HistoryCaveats)

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper explain --format json` prints."""
        own, *later = [row.to_dict(show_values=show_values) for row in self.verdicts] or [
            {"ref": None, "verdict": None}
        ]
        return {
            "schema": "gatekeeper.explain/1",
            "envelope": self.envelope,
            **own,
            "later": later,
            "earlier_calls": [row.to_dict(show_values=show_values) for row in self.earlier_calls],
            "unreadable": [asdict(each) for each in self.unreadable],
            "caveats": asdict(self.caveats),
        }
