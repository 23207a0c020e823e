"""What a comparison of two policies finds."""

from dataclasses import dataclass, field
from typing import Any, Literal

from gatekeeper._model.verdict import Verdict
from gatekeeper._review.edits import Edit


@dataclass(frozen=True)
class Witness:
    """A session on whose last call, or its result, the engine gave these two verdicts."""

    tool: str
    baseline: Verdict
    candidate: Verdict
    records: list[dict[str, Any]] | None
    """Native records. None if they would show captured values, and those were not asked for."""
    session: str | None
    """The recorded session that it was made from, if any."""
    edits: list[Edit]
    """Those that may account for it."""
    certain: bool = False
    """Whether `edits` were shown to give these actions, and none of them can be left out."""

    def to_dict(self, positions: dict[Edit, int]) -> dict[str, Any]:
        verdicts = {"baseline": self.baseline, "candidate": self.candidate}
        return {
            "tool": self.tool,
            "stage": self.baseline.stage,
            **{side: verdict.to_dict(show_values=self.records is not None) for side, verdict in verdicts.items()},
            "records": self.records,
            "session": self.session,
            "edits": [positions[edit] for edit in self.edits],
            "certain": self.certain,
        }


@dataclass(frozen=True)
class Undecided:
    """A gate whose objections were neither proved to be kept nor shown to be lost."""

    gate: str | None
    side: Literal["baseline", "candidate"]
    tools: list[str]
    """One name for each kind of tool concerned."""
    reason: str
    edits: list[Edit]

    def to_dict(self, positions: dict[Edit, int]) -> dict[str, Any]:
        return vars(self) | {"edits": [positions[edit] for edit in self.edits]}


@dataclass(frozen=True)
class Possibility:
    """Whether the candidate can loosen, or whether it can tighten."""

    witnesses: list[Witness] = field(default_factory=list)
    undecided: list[Undecided] = field(default_factory=list)

    @property
    def answer(self) -> Literal["yes", "no", "unknown"]:
        """`no` is a proof, under the comparison's assumptions."""
        return "yes" if self.witnesses else "unknown" if self.undecided else "no"

    def to_dict(self, positions: dict[Edit, int]) -> dict[str, Any]:
        return {
            "answer": self.answer,
            "witnesses": [each.to_dict(positions) for each in self.witnesses],
            "undecided": [each.to_dict(positions) for each in self.undecided],
        }


@dataclass(frozen=True)
class PolicyComparison:
    """Two policies compared over every possible session."""

    loosens: Possibility
    """Apart from what the `accepted` edits do."""
    tightens: Possibility
    assumptions: list[str]
    edits: list[Edit]
    accepted: list[Edit]
    stale: list[dict[str, Any]]
    """Accepted edits that the candidate does not make."""
    envelope: dict[str, Any]

    def records(self) -> list[dict[str, Any]]:
        """The witnesses as native records, each in a session of its own."""
        return [
            record | {"session": f"{name}-{number}-{record.get('session', '')}".rstrip("-")}
            for name, possibility in (("loosens", self.loosens), ("tightens", self.tightens))
            for number, witness in enumerate(possibility.witnesses, 1)
            for record in witness.records or ()
        ]

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper compare --format json` prints."""
        positions = {edit: position for position, edit in enumerate(self.edits)}
        return {
            "schema": "gatekeeper.compare/1",
            "envelope": self.envelope,
            "loosens": self.loosens.to_dict(positions),
            "tightens": self.tightens.to_dict(positions),
            "assumptions": self.assumptions,
            "edits": [edit.to_dict() for edit in self.edits],
            "accepted": [positions[edit] for edit in self.accepted],
            "stale": self.stale,
        }
