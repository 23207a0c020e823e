"""What a suite found: each item in each stage, and apart from that, how well the instrument worked."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from os import PathLike, fspath
from os.path import lexists
from pathlib import Path
from statistics import fmean
from typing import Any, Literal, NamedTuple, TypeAlias

from gatekeeper._evidence.trust.report_signals import share_signals
from gatekeeper._evidence.trust.score import TrustScore, TrustSignal, trust_score
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import Unreadable
from gatekeeper._model.files import describe_os_error
from gatekeeper._suite.plugins import CheckResult, SuiteItem

Status: TypeAlias = Literal["pass", "fail", "error"]

STATUSES: tuple[Status, ...] = ("pass", "fail", "error")


def _worst(statuses: Iterable[str]) -> Status:
    """A failure outranks an error, and nothing at all is an error."""
    found = set(statuses)
    return "fail" if "fail" in found else "pass" if found == {"pass"} else "error"


@dataclass
class StageItem:
    """One item in one stage."""

    id: str
    results: list[CheckResult]
    tolerated: bool = False

    @property
    def status(self) -> Status:
        return _worst(result.outcome for result in self.results)

    @property
    def problems(self) -> list[CheckResult]:
        return [result for result in self.results if result.outcome != "pass"]

    @property
    def score(self) -> float | None:
        if self.status == "error":
            return None
        decided = (each for each in self.results if each.outcome in ("pass", "fail"))
        return min(float(each.outcome == "pass") if each.score is None else each.score for each in decided)

    def has(self, outcome: str) -> bool:
        return any(result.outcome == outcome for result in self.results)

    def to_dict(self, show_values: bool) -> dict[str, Any]:
        results = [
            {key: value for key, value in asdict(each).items() if show_values or key != "detail"}
            for each in self.results
        ]
        return {key: getattr(self, key) for key in ("id", "status", "score", "tolerated")} | {"results": results}


@dataclass
class StageReport:
    """`error` says why the stage could not run. No tolerance covers that."""

    name: str
    type: str
    weight: float
    items: list[StageItem]
    error: CheckResult | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def status(self) -> Status:
        return "error" if self.error else _worst(item.status for item in self.items if not item.tolerated)

    @property
    def summary(self) -> dict[str, int]:
        counts: dict[str, int] = {status: sum(item.status == status for item in self.items) for status in STATUSES}
        return counts | {"tolerated": sum(item.tolerated for item in self.items)}

    def tolerate(self, tolerance: Mapping[str, float]) -> None:
        """Past its tolerance, none of an outcome is tolerated. Nor is any in a stage where nothing passed."""
        if self.error or not self.summary["pass"]:
            return
        errors, within = [item for item in self.items if item.status == "error"], set()
        for outcome, most in tolerance.items():
            if sum(item.has(outcome) for item in errors) <= round(most * (len(self.items) if most < 1 else 1), 9):
                within.add(outcome)
        for item in errors:
            item.tolerated = all(result.outcome in within for result in item.problems)

    def signals(self, unreadable: int, unsupported: int, skipped_files: int) -> list[TrustSignal]:
        if self.error:
            return [TrustSignal(self.name, None, self.weight, "error", note=self.error.reason)]
        scores = [score for item in self.items if (score := item.score) is not None]
        skipped = sum({each.outcome for each in item.problems} == {"not_evaluable"} for item in self.items)
        shares = share_signals(
            self.name,
            round(fmean(scores), 9) if scores else None,
            f"{self.summary['pass']:,} of {len(scores):,} items pass",
            measured=len(scores),
            skipped=skipped + unsupported,
            errors=len(self.items) - len(scores) - skipped + unreadable,
            files=skipped_files,
            why=f"unsupported records: {unsupported:,}" if unsupported else "",
        )
        return [replace(signal, weight=signal.weight * self.weight) for signal in shares]

    def to_dict(self, show_values: bool) -> dict[str, Any]:
        return {
            **{key: getattr(self, key) for key in ("name", "type", "status", "summary", "notes")},
            "error": self.error and describe_result(self.error, show_values),
            "items": [item.to_dict(show_values) for item in self.items],
        }


class Rate(NamedTuple):
    """How often something went wrong, out of how many chances."""

    times: int
    of: int

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.times, "of": self.of, "rate": round(self.times / self.of, 9) if self.of else None}


@dataclass
class SuiteReport:
    """The outcome of a run. Its truth is `passed`, so that a bare `assert report` fails closed too."""

    name: str
    items: Sequence[SuiteItem]
    stages: Sequence[StageReport]
    health: dict[str, Rate]
    envelope: dict[str, Any]
    tolerance: Mapping[str, float]
    unreadable: Sequence[Unreadable]
    """The first thousand."""

    @property
    def status(self) -> Status:
        return _worst([stage.status for stage in self.stages] + ["error"] * len(self.problems))

    @property
    def passed(self) -> bool:
        """Every stage ran, every record was read, and every item passed or is within a tolerance."""
        return self.status == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return f"<SuiteReport {self.name!r}: {self.status}, {self.summary}>"

    @property
    def problems(self) -> list[str]:
        """What rules out a pass, apart from the stages."""
        lost = self.health["unreadable_records"].times
        return [
            *["there are no items"] * (not self.items),
            *["there are no stages"] * (not self.stages),
            *[f"{lost:,} record{'s' * (lost > 1)} could not be read"] * bool(lost),
        ]

    @cached_property
    def statuses(self) -> dict[str, Status]:
        """Each item's status over all stages, by id."""
        return {item.id: _worst(stage.items[at].status for stage in self.stages) for at, item in enumerate(self.items)}

    @property
    def summary(self) -> dict[str, int]:
        statuses = list(self.statuses.values())
        return {"items": len(statuses), **{status: statuses.count(status) for status in STATUSES}}

    @cached_property
    def trust(self) -> TrustScore:
        lost, unsupported = (self.health[key].times for key in ("unreadable_records", "unsupported_events"))
        files = self.envelope.get("skipped_files", 0)
        return trust_score(signal for stage in self.stages for signal in stage.signals(lost, unsupported, files))

    def assert_passed(self, *, show_values: bool = False) -> None:
        """Raise `AssertionError`, naming every item and stage that did not pass."""
        __tracebackhide__ = True
        if self.passed:
            return
        lines = list(self.problems)
        for stage in self.stages:
            if stage.error:
                lines.append(f"the stage {stage.name} could not run: {describe_result(stage.error, show_values)}")
        for at, item in enumerate(self.items):
            for stage in self.stages:
                for result in () if stage.error or stage.items[at].tolerated else stage.items[at].problems:
                    lines.append(f"{item.id}: {result.outcome} in {stage.name}: {describe_result(result, show_values)}")
        shown = (each if each.isprintable() else repr(each)[1:-1] for each in lines)
        counts = f"{self.summary['pass']:,} of {len(self.items):,} items passed"
        raise AssertionError("\n  ".join([f"the suite {self.name} did not pass: {counts}", *shown]))

    def to_dict(self, *, show_values: bool = False) -> dict[str, Any]:
        """What `gatekeeper suite --format json` prints. Queries and answers are left out unless asked for."""
        texts = ("query", "answer") if show_values else ()
        return {
            "schema": "gatekeeper.suite/1",
            **{key: getattr(self, key) for key in ("name", "passed", "status", "summary", "problems", "envelope")},
            "tolerance": dict(self.tolerance),
            "health": {name: rate.to_dict() for name, rate in self.health.items()},
            "trust": {key: value for key, value in self.trust.to_dict().items() if key not in ("schema", "signals")},
            "signals": [signal.to_dict() for signal in self.trust.signals],
            "items": [
                {"id": item.id, "status": self.statuses[item.id], **{key: getattr(item, key) for key in texts}}
                for item in self.items
            ],
            "stages": [stage.to_dict(show_values) for stage in self.stages],
            "unreadable": [asdict(each) for each in self.unreadable],
        }

    def save(self, path: str | PathLike[str], *, show_values: bool = False) -> Path:
        """Write the JSON to a new file, or into a folder under the run's id. An existing file is an error."""
        text = json.dumps(self.to_dict(show_values=show_values), indent=2, default=repr)
        return write_new(path, f"{self.envelope['run_id']}.json", text + "\n")


def describe_result(result: CheckResult, show_values: bool) -> str:
    detail = f" ({result.detail})" if show_values and result.detail else ""
    return ": ".join(filter(None, (result.rule, result.reason))) + detail


def require_new(path: str | PathLike[str]) -> None:
    """Refuse early, before a run spends time and money."""
    if lexists(path) and not Path(path).is_dir():
        raise _taken(path)


def write_new(path: str | PathLike[str], name_in_folder: str, text: str) -> Path:
    file = Path(path)
    if file.is_dir() or fspath(path).endswith("/"):
        file /= name_in_folder
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError as failure:
        raise _taken(failure.filename) from None
    except OSError as failure:
        raise GatekeeperError(describe_os_error(failure), str(file)) from None
    return file


def _taken(path: str | PathLike[str]) -> GatekeeperError:
    hint = "name a new file, or a folder, in which each run gets its own"
    return GatekeeperError("the file exists, and a saved report is never overwritten", fspath(path), hint=hint)
