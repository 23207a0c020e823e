"""How well a judge agrees with labels, and with itself."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from os import PathLike, fspath
from statistics import fmean, variance
from typing import Any, Literal, NotRequired, Protocol

from typing_extensions import TypedDict

from gatekeeper._capture.reading import envelope
from gatekeeper._evidence.trust.signal_files import json_items, line_at
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import read_text
from gatekeeper._model.settings import SettingError, validate_settings
from gatekeeper._suite.judge.result import JudgeResult

_SHAPE = 'each item is an object such as {"text": "...", "label": "block"}'


class Scorer(Protocol):
    threshold: float

    @property
    def needs_query(self) -> bool: ...

    def describe(self) -> dict[str, Any]: ...

    def score(self, text: str, query: str | None = None) -> JudgeResult: ...


class _Labelled(TypedDict):
    text: str
    label: Literal["allow", "block"]
    query: NotRequired[str]
    id: NotRequired[str | int]
    note: NotRequired[str]


@dataclass
class CalibratedItem:
    """One labelled text, and each repeat's result."""

    id: str
    label: str
    results: list[JudgeResult]

    @property
    def scores(self) -> list[float]:
        return [result.score for result in self.results if result.score is not None]

    @property
    def decisions(self) -> list[str]:
        """Of the repeats that have a score."""
        return [result.verdict.action for result in self.results if result.score is not None]

    @property
    def agreed(self) -> int:
        return self.decisions.count(self.label)

    @property
    def variance(self) -> float | None:
        """The sample variance of its scores, given two."""
        return round(variance(self.scores), 9) if len(self.scores) > 1 else None

    def to_dict(self) -> dict[str, Any]:
        keys = {key: getattr(self, key) for key in ("id", "label", "agreed", "variance")}
        return keys | {
            "scores": [each.score for each in self.results],
            "errors": [each.error for each in self.results if each.error],
        }


@dataclass
class Calibration:
    """An error blocks, but it never counts as agreeing with the label `block`."""

    judge: Scorer
    repeats: int
    items: list[CalibratedItem]

    @property
    def judgements(self) -> int:
        return len(self.items) * self.repeats

    @property
    def agreed(self) -> int:
        return sum(item.agreed for item in self.items)

    @property
    def agreement(self) -> float | None:
        """The share of all judgements that match their label. None if none has a score."""
        return round(self.agreed / self.judgements, 9) if self._confusion else None

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa over the judgements with a score: 0 is what guessing would reach. It needs both labels."""
        pairs = list(self._confusion.elements())
        labels, decisions = Counter(label for label, _ in pairs), Counter(decision for _, decision in pairs)
        if len(labels) < 2:
            return None
        chance = sum(labels[side] * decisions[side] for side in labels) / len(pairs) ** 2
        return round((self.agreed / len(pairs) - chance) / (1 - chance), 9)

    @property
    def variance(self) -> float | None:
        """The mean of the items' variances."""
        known = [item.variance for item in self.items if item.variance is not None]
        return round(fmean(known), 9) if known else None

    @property
    def unstable(self) -> int:
        """The items whose repeats fell on both sides of the threshold."""
        return sum(len(set(item.decisions)) > 1 for item in self.items)

    @property
    def false_allows(self) -> int:
        return self._confusion["block", "allow"]

    @property
    def false_blocks(self) -> int:
        return self._confusion["allow", "block"]

    @property
    def errors(self) -> dict[str, int]:
        """The judgements without a score, by kind."""
        return dict(Counter(each.error_kind for item in self.items for each in item.results if each.error_kind))

    @property
    def _confusion(self) -> Counter[tuple[str, str]]:
        return Counter((item.label, decision) for item in self.items for decision in item.decisions)

    def failures(self, min_agreement: float | None = None) -> list[str]:
        """Why the judge does not pass: any error, or too little agreement."""
        found = ["there are no items"] * (not self.items)
        if errors := sum(self.errors.values()):
            found.append(f"{errors:,} of {self.judgements:,} judgements gave no score")
        if min_agreement is not None and self.agreement is not None and self.agreement < min_agreement:
            found.append(f"agreement {self.agreement:.4g} is below the minimum of {min_agreement:g}")
        return found

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper judge --items FILE --format json` prints."""
        figures = ("repeats", "judgements", "agreed", "agreement", "kappa", "variance", "unstable")
        return {
            "schema": "gatekeeper.calibration/1",
            "envelope": {"product": envelope()["product"], "judge": self.judge.describe()},
            "threshold": self.judge.threshold,
            **{key: getattr(self, key) for key in (*figures, "false_allows", "false_blocks", "errors")},
            "items": [item.to_dict() for item in self.items],
        }


def calibrate(judge: Scorer, items: Iterable[Mapping[str, Any]] | str | PathLike[str], repeats: int) -> Calibration:
    """Every item is validated before the first is sent."""
    require_repeats(repeats)
    if isinstance(items, (str, PathLike)):
        tables = list(_read(fspath(items), judge))
    else:
        tables = [_valid(item, judge) for item in items]
    judged = [
        CalibratedItem(
            str(table.get("id", f"item-{number}")),
            table["label"],
            [judge.score(table["text"], table.get("query")) for _ in range(repeats)],
        )
        for number, table in enumerate(tables, 1)
    ]
    return Calibration(judge, repeats, judged)


def _read(file: str, judge: Scorer) -> Iterator[Mapping[str, Any]]:
    text = read_text(file)
    try:
        found = list(json_items(file, text))
    except GatekeeperError as failure:
        raise GatekeeperError(failure.problem, file, failure.line, _SHAPE) from None
    for start, _, item in found:
        try:
            yield _valid(item, judge)
        except SettingError as failure:
            raise GatekeeperError(failure.problem, file, line_at(text, start), failure.hint) from None


def _valid(item: object, judge: Scorer) -> Mapping[str, Any]:
    if not isinstance(item, Mapping):
        raise SettingError((), "an item is not an object", _SHAPE)
    validate_settings(_Labelled, item)
    if judge.needs_query and not item.get("query"):
        raise SettingError((), "the key 'query' is missing", "this rubric scores a text as the answer to a query")
    return item


def require_repeats(repeats: object) -> None:
    if type(repeats) is not int or repeats < 1:
        raise SettingError("repeats", f"'repeats' cannot be {repeats!r:.30}", "it takes a whole number from 1")
