"""One score from many signals, which also says how much of the evidence was missing."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from math import isnan
from numbers import Real
from sys import float_info
from typing import Any, Literal, NamedTuple, TypeAlias

from gatekeeper._model.errors import GatekeeperError, suggest
from gatekeeper._model.settings import SettingError
from gatekeeper._model.values import to_number
from gatekeeper._model.verdict import Verdict

Strategy: TypeAlias = Literal["mean", "median", "min", "vote"]

LABELS = ("measured", "skipped", "error")
ACTION_SCORES = {"allow": 1.0, "mutate": 0.5, "ask": 0.5, "block": 0.0}

# Enough to drop the noise in a score such as 0.1 + 0.7, and too few to move a real one past a gate.
_DIGITS = 9


@dataclass(frozen=True)
class TrustSignal:
    """One piece of evidence, scored from 0 to 1. A measured score that is NaN or None counts as an `error`."""

    name: str
    score: float | None
    weight: float = 1
    label: str = "measured"
    """`measured`, `skipped` or `error`, in any letter case."""
    required: bool = False
    """Every gate fails if this signal is left out."""
    _: KW_ONLY
    note: str | None = None
    """Where the score came from, or why there is none."""
    session: str | None = None
    """The session that it is about, by which `gatekeeper trust --by` groups it."""

    def __post_init__(self) -> None:
        _require_kind("name", self.name, str, "text")
        _require_kind("label", self.label, str, "text")
        _require_kind("required", self.required, bool, "true or false")
        _require_kind("note", self.note or "", str, "text")
        _require_kind("session", "" if self.session is None else self.session, str, "text")
        _require_kind("weight", self.weight, Real, "a number")
        label, score = self.label.strip().lower(), self.score
        if label not in LABELS:
            raise SettingError("label", f"unknown label '{self.label:.60}'", suggest(label, LABELS))
        if not abs(self.weight) <= float_info.max:
            hint = "give a finite number; required = true makes a signal indispensable"
            raise SettingError("weight", f"'weight' cannot be {self.weight!r:.30}", hint)
        if score is not None:
            _require_kind("score", score, Real, "a number from 0 to 1")
            if score < 0 or score > 1:
                scale = "divide a percentage by 100" if 1 < score <= 100 else None
                raise SettingError("score", f"'score' cannot be {score!r:.30}: it takes a number from 0 to 1", scale)
            score = None if isnan(score) else float(score)
        object.__setattr__(self, "score", score)
        object.__setattr__(self, "label", "error" if score is None and label == "measured" else label)
        if score is None and label == "measured" and not self.note:
            object.__setattr__(self, "note", "the score is not a number")

    @classmethod
    def from_verdict(
        cls,
        verdict: Verdict,
        name: str | None = None,
        weight: float = 1,
        *,
        required: bool = False,
        scores: Mapping[str, float] | None = None,
    ) -> "TrustSignal":
        """Allow is 1, mutate and ask 0.5, and block 0, unless `scores` differs. A crash or an unknown has no score."""
        for action in scores or ():
            if action not in ACTION_SCORES:
                raise GatekeeperError(f"'{action}' cannot be given a score", hint=suggest(action, ACTION_SCORES))
        score = None if verdict.error else {**ACTION_SCORES, **(scores or {})}.get(verdict.action)
        label = "error" if verdict.error else "skipped" if score is None else "measured"
        return cls(name or verdict.gate or "policy", score, weight, label, required, note=verdict.reason)

    @property
    def left_out(self) -> str | None:
        """Why the signal is not in the score, if it is not."""
        if self.label != "measured":
            return self.label
        return "weight of zero or less" if self.weight <= 0 else None

    def to_dict(self) -> dict[str, Any]:
        """The signal as a signals file has it."""
        absent = {"note": not self.note, "session": self.session is None}
        return {key: value for key, value in vars(self).items() if not absent.get(key)}

    def _failure(self) -> str:
        return f"{self.name} is required, and left out: {self.left_out}"


def _require_kind(key: str, value: object, kind: type, words: str) -> None:
    if not isinstance(value, kind) or (kind is Real and isinstance(value, bool)):
        quoted = isinstance(value, str) and (kind is bool or to_number(value) is not None)
        hint = (
            "write it without quotes" if quoted else 'with no score, give label "skipped"' if key == "score" else None
        )
        raise SettingError(key, f"'{key}' cannot be {value!r:.60}: it takes {words}", hint)


@dataclass(frozen=True)
class TrustScore:
    """A score from 0 to 100, or None if nothing was measured."""

    score: float | None
    coverage: float
    """The measured share of the weight."""
    low: float
    high: float
    """`low` and `high` are the score if every missing signal were 0, or 1."""
    strategy: Strategy
    signals: tuple[TrustSignal, ...]
    contributions: tuple[float | None, ...]
    """Each signal's points of the score; None for one that is left out."""

    @property
    def total(self) -> int:
        return len(self.signals)

    @property
    def measured(self) -> int:
        return self.total - len(self.excluded)

    @property
    def excluded(self) -> list[TrustSignal]:
        return [signal for signal in self.signals if signal.left_out]

    @property
    def vote(self) -> str | None:
        """Under the strategy `vote`: pass, warn or fail."""
        scores = [_exact(signal.score or 0) for signal in self.signals if not signal.left_out]
        return _winner(scores) if self.strategy == "vote" and scores else None

    @property
    def explanation(self) -> str:
        """The result in a few sentences."""
        counts = f"{self.measured} of {self.total} signals measured"
        if self.score is None:
            text = f"No score: {counts}."
        else:
            text = f"{round(self.score, 2):g} of 100 by {self.strategy}, with {counts}."
        if self.low != self.high:
            text += f" With the missing ones it would be from {round(self.low, 2):g} to {round(self.high, 2):g}."
        left_out = ", ".join(f"{signal.name} ({signal.left_out})" for signal in self.excluded)
        return f"{text} Left out: {left_out}." if left_out else text

    def failures(
        self, *, min_score: float | None = None, min_low: float | None = None, min_coverage: float | None = None
    ) -> list[str]:
        """Why the result does not meet these minimums; empty if it does, or if none is given."""
        gates = [("score", min_score, 100), ("low", min_low, 100), ("coverage", min_coverage, 1)]
        found = []
        for name, least, most in gates:
            if least is None:
                continue
            if not 0 <= least <= most:
                raise GatekeeperError(f"the minimum {name} cannot be {least:g}", hint=f"it takes 0 to {most}")
            if most == 100 and 0 < least <= 1:
                # Signals and coverage run from 0 to 1, so this is a share, and would pass nearly any score.
                hint = f"it is out of 100: for {least * 100:g}%, give {least * 100:g}"
                raise GatekeeperError(f"the minimum {name} cannot be {least:g}", hint=hint)
            if self.score is not None and (actual := getattr(self, name)) < round(least, _DIGITS):
                shown = next(near for digits in (3, _DIGITS) if (near := round(actual, digits)) < least or digits > 3)
                found.append(f"{name} {shown:.12g} is below the minimum of {least:.12g}")
        if any(least is not None for _, least, _ in gates):
            found += ["nothing was measured"] * (self.score is None)
            found += [each._failure() for each in self.excluded if each.required]
        return found

    def to_dict(self) -> dict[str, Any]:
        """What `gatekeeper trust --format json` prints, without the outcome of its gates."""
        keys = ("score", "measured", "total", "coverage", "low", "high", "strategy", "vote", "explanation")
        return {
            "schema": "gatekeeper.trust/1",
            **{key: getattr(self, key) for key in keys},
            "excluded": [{"name": each.name, "reason": each.left_out, "note": each.note} for each in self.excluded],
            "signals": [
                signal.to_dict() | {"contribution": points}
                for signal, points in zip(self.signals, self.contributions, strict=True)
            ],
        }


class _Point(NamedTuple):
    score: Fraction
    weight: Fraction


def trust_score(signals: Iterable[TrustSignal], strategy: Strategy = "mean") -> TrustScore:
    """Combine signals. Those skipped, errored or without weight are left out, and never count as 0 or as 1."""
    if strategy not in _STRATEGIES:
        raise GatekeeperError(f"unknown strategy '{strategy}'", hint=suggest(str(strategy), _STRATEGIES))
    signals, combine = tuple(signals), _STRATEGIES[strategy]
    for each in signals:
        if not isinstance(each, TrustSignal):
            raise GatekeeperError(f"expected signals, not {type(each).__name__}", hint="signals_from() converts it")
    known = [_Point(_exact(each.score or 0), _exact(each.weight)) for each in signals if not each.left_out]
    if not known:
        return TrustScore(None, 0.0, 0.0, 100.0, strategy, signals, (None,) * len(signals))
    missing = [_exact(each.weight) for each in signals if each.left_out and each.weight > 0]
    low, high = (sum(combine(known + [_Point(Fraction(end), weight) for weight in missing])) for end in (0, 1))
    weight = sum((point.weight for point in known), Fraction())
    # However light a missing signal is, it must not round away and pass a minimum coverage of 1.
    coverage = min(_rounded(weight / (weight + sum(missing))), 1 - 10.0**-_DIGITS) if missing else 1.0
    parts = combine(known)
    points = (_rounded(100 * part) for part in parts)
    contributions = tuple(None if each.left_out else next(points) for each in signals)
    score = _rounded(100 * sum(parts))
    return TrustScore(score, coverage, _rounded(100 * low), _rounded(100 * high), strategy, signals, contributions)


def _exact(number: float) -> Fraction:
    """The decimal as it was typed, so that weights of 0.1 and 0.2 tie with 0.3, and huge ones cannot overflow."""
    return Fraction(repr(float(number)))


def _rounded(number: Fraction | float) -> float:
    return round(float(number), _DIGITS)


# A strategy gives each point's part of the score.


def _mean(points: Sequence[_Point]) -> list[Fraction]:
    total = sum(point.weight for point in points)
    return [point.score * point.weight / total for point in points]


def _median(points: Sequence[_Point]) -> list[Fraction]:
    to_half = sum((point.weight for point in points), Fraction()) / 2
    for point in sorted(points):
        to_half -= point.weight
        if to_half <= 0:
            break
    return _mean_of(points, lambda score: score == point.score)


def _min(points: Sequence[_Point]) -> list[Fraction]:
    lowest = min(points).score
    return _mean_of(points, lambda score: score == lowest)


def _vote(points: Sequence[_Point]) -> list[Fraction]:
    winner = _winner(point.score for point in points)
    return _mean_of(points, lambda score: _band(score) == winner)


def _mean_of(points: Sequence[_Point], counts: Callable[[Fraction], bool]) -> list[Fraction]:
    return _mean([point if counts(point.score) else _Point(point.score, Fraction()) for point in points])


def _band(score: Fraction) -> str:
    rounded = _rounded(score)
    return "pass" if rounded >= 0.8 else "warn" if rounded >= 0.5 else "fail"


def _winner(scores: Iterable[Fraction]) -> str:
    votes = Counter(map(_band, scores))
    return max(("fail", "warn", "pass"), key=votes.__getitem__)


_STRATEGIES = {"mean": _mean, "median": _median, "min": _min, "vote": _vote}
