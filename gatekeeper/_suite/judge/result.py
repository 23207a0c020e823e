"""One judgement of one text."""

from dataclasses import dataclass
from typing import Any

from gatekeeper._capture.reading import envelope
from gatekeeper._model.verdict import Provenance, Verdict

_NEAR_MISS = 0.1


@dataclass(frozen=True)
class JudgeResult:
    """A score from 0 to 1, where 1 is good, or else an `error`. Never both."""

    name: str
    """The rubric's."""
    score: float | None
    threshold: float
    judge: dict[str, Any]
    """The endpoint, the model and the prompt's version."""
    error: str | None = None
    error_kind: str | None = None
    """timeout, refusal, cut_off, malformed, out_of_range, endpoint or input."""
    explanation: str | None = None
    """The model's own words, which may quote the judged text."""

    @property
    def blocked(self) -> bool:
        return self.score is None or self.score <= self.threshold

    @property
    def near_miss(self) -> bool:
        """Allowed, but by 0.1 or less."""
        return self.score is not None and 0 < round(self.score - self.threshold, 9) <= _NEAR_MISS

    @property
    def verdict(self) -> Verdict:
        """The result as a text gate's decision."""
        if self.score is None:
            reason = f"the judge is inconclusive: {self.error}"
        else:
            relation = "at or below" if self.blocked else "only just above" if self.near_miss else "above"
            reason = f"the score {self.score:g} is {relation} the threshold of {self.threshold:g}"
        evidence = (f"model {self.judge['model']}", f"prompt {self.judge['prompt']}")
        chain = Provenance(f"judge.{self.name}", evidence, self.threshold, self.score)
        if self.blocked:
            return Verdict("block", chain, gate=self.name, reason=reason, error=self.score is None)
        return Verdict("allow", chain, reason=reason)

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper judge --format json` prints."""
        return {
            "schema": "gatekeeper.judge/1",
            "envelope": {"product": envelope()["product"], "judge": self.judge},
            **{key: getattr(self, key) for key in ("name", "score", "error", "error_kind", "threshold", "near_miss")},
            "verdict": self.verdict.to_dict(),
            **({"explanation": self.explanation} if show_values else {}),
        }
