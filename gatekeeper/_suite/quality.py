"""The stage in which a judge, or a function, scores each answer."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from statistics import fmean
from typing import Any, ClassVar

from gatekeeper._model.settings import SettingError
from gatekeeper._suite.checks import NO_ANSWER, awaited
from gatekeeper._suite.judge.calibration import require_repeats
from gatekeeper._suite.judge.endpoint import read_key, require_client
from gatekeeper._suite.judge.scoring import Judge, require_share
from gatekeeper._suite.plugins import CheckResult, SuiteItem, SuiteStage, crashed


@dataclass(kw_only=True)
class QualityStage(SuiteStage):
    type: ClassVar[str] = "quality"

    judge: Judge | Callable[[SuiteItem], Any]
    min_score: float
    repeats: int = 1
    counts: Counter[str] = field(init=False, default_factory=Counter)
    """Judgements and time-outs, and the items that were `repeated` and `disagreed` on, for the instrument's health."""

    def prepare(self) -> None:
        require_share("min_score", self.min_score)
        require_repeats(self.repeats)
        if not (isinstance(self.judge, Judge) or callable(self.judge)):
            raise SettingError("judge", "quality needs a Judge, or a function from an item to a score")

    def run(self, items: Sequence[SuiteItem]) -> Iterator[list[CheckResult]]:
        self.counts = Counter()
        if isinstance(self.judge, Judge):
            require_client()
            read_key(self.judge.key_env)
        return map(self._results, items)

    def describe(self) -> dict[str, Any]:
        return {"judge": self.judge.describe()} if isinstance(self.judge, Judge) else {}

    def _results(self, item: SuiteItem) -> list[CheckResult]:
        if not (item.answer or "").strip():
            return [NO_ANSWER] if item.answer is None else []
        asked = [self._ask(item) for _ in range(self.repeats)]
        scores = [each.score for each in asked if each.score is not None]
        unscored = list(dict.fromkeys(each for each in asked if each.score is None))
        self.counts["judgements"] += self.repeats
        if len(scores) > 1:
            self.counts["repeated"] += 1
            self.counts["disagreed"] += min(scores) < self.min_score <= max(scores)
        if not scores:
            return unscored
        mean = round(fmean(scores), 9)
        passed = mean >= round(self.min_score, 9)
        reason = f"the score {mean:g} {'meets' if passed else 'is below'} the minimum of {self.min_score:g}"
        detail = next((each.detail for each in asked if each.score == min(scores)), None)
        return [CheckResult("pass" if passed else "fail", reason, score=mean, detail=detail), *unscored]

    def _ask(self, item: SuiteItem) -> CheckResult:
        """A bare score, still to be compared, or the reason why there is none."""
        if isinstance(self.judge, Judge):
            result = self.judge.score(item.answer or "", item.query)
            self.counts["timeouts"] += result.error_kind == "timeout"
            if result.error_kind == "input":
                return CheckResult("not_evaluable", result.error or "")
            if result.error:
                return CheckResult("evaluator_error", f"the judge is inconclusive: {result.error}")
            return CheckResult("pass", score=result.score, detail=result.explanation)
        try:
            score = awaited(self.judge(item))
        except BaseException as failure:
            return crashed("the scorer", failure)
        if score is None:
            return CheckResult("not_evaluable", "the scorer gave no score")
        if isinstance(score, bool) or not isinstance(score, Real) or not 0 <= float(score) <= 1:
            return CheckResult("evaluator_error", "the score is not a number from 0 to 1")
        return CheckResult("pass", score=float(score))
