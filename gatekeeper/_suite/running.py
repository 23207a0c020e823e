"""Taking items through stages, so that no stage's fault can pass an item or silence another stage."""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from secrets import token_hex
from typing import Any

from gatekeeper._capture.reading import envelope
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.native import NATIVE_VERSION
from gatekeeper._model.version import VERSION
from gatekeeper._suite.checks import LocalChecks
from gatekeeper._suite.items import GatheredItems
from gatekeeper._suite.plugins import (
    CheckResult,
    SuiteCheck,
    SuiteStage,
    crashed,
    installed_checks,
    installed_stages,
    name_of,
)
from gatekeeper._suite.quality import QualityStage
from gatekeeper._suite.report import Rate, StageItem, StageReport, SuiteReport
from gatekeeper._suite.stages import FidelityStage

_UNSCORED = CheckResult("not_evaluable", "nothing was checked for this item")
_STAGE_FAILED = CheckResult("evaluator_error", "the stage could not run")


def run_stages(
    name: str,
    gathered: GatheredItems,
    stages: Sequence[SuiteStage],
    tolerance: Mapping[str, float],
    made_from: dict[str, Any],
) -> SuiteReport:
    """`made_from` is the envelope so far."""
    # A run works on copies, so that nothing a stage notes reaches the next run.
    stages, reports, used = [copy(stage) for stage in stages], [], Counter[str]()
    for stage in stages:
        stage.notes = []
        report, described = _run(stage, gathered)
        used[report.name] += 1
        report.name += f"-{used[report.name]}" * (used[report.name] > 1)
        report.tolerate(tolerance)
        reports.append(report)
        made_from["stages"][report.name] = {"type": report.type, "evaluator": _version(stage), **described}
        if isinstance(stage, LocalChecks):
            made_from["stages"][report.name]["checks"] = {name_of(check): _version(check) for check in stage.checks}
    sources = [gathered, *(stage.source for stage in stages if isinstance(stage, FidelityStage))]
    unreadable = [each for source in sources for each in source.reading.first_unreadable]
    health = _health(sources, stages, reports)
    return SuiteReport(name, gathered.items, reports, health, made_from, dict(tolerance), unreadable)


def run_envelope(started: datetime, agent: Mapping[str, Any], capture: object) -> dict[str, Any]:
    """Call it after the capture has been read."""
    made_from, time = envelope(capture), started.astimezone(UTC)
    return {
        "run_id": f"{time:%Y%m%dT%H%M%SZ}-{token_hex(4)}",
        "time": f"{time:%Y-%m-%dT%H:%M:%SZ}",
        "agent": dict(agent),
        # Other formats' files state no version of their own; their readers' versions stand for it.
        "capture_formats": {name: NATIVE_VERSION if name == "native" else None for name in made_from["readers"]},
        **{key: made_from[key] for key in ("product", "readers", "inputs", "skipped_files")},
        "stages": {},
    }


def _run(stage: SuiteStage, gathered: GatheredItems) -> tuple[StageReport, dict[str, Any]]:
    present = [item for item in gathered.items if item.id not in gathered.absent]
    error, described = None, {}
    results = {item.id: [_STAGE_FAILED] for item in present}
    try:
        if present:
            returned = list(islice(stage.run(tuple(present)), len(present) + 1))
            if len(returned) != len(present):
                count = f"only {len(returned):,}" if len(returned) < len(present) else "too many"
                raise GatekeeperError(f"it returned {count} results for {len(present):,} items")
            described = dict(stage.describe())
            results = {item.id: _listed(each) for item, each in zip(present, returned, strict=True)}
    except BaseException as failure:
        error = crashed("it", failure)
    items = [StageItem(item.id, _with_doubts(item.id, results.get(item.id, []), gathered)) for item in gathered.items]
    kind = getattr(stage, "type", type(stage).__name__)
    return StageReport(name_of(stage), kind, stage.weight, items, error, list(map(str, stage.notes))), described


def _listed(returned: object) -> list[CheckResult]:
    results: list[Any] = (
        list(returned) if isinstance(returned, (list, tuple)) else [] if returned is None else [returned]
    )
    if all(isinstance(result, CheckResult) for result in results):
        return results
    return [CheckResult("evaluator_error", "the stage returned something that is not a CheckResult")]


def _with_doubts(id: str, results: list[CheckResult], gathered: GatheredItems) -> list[CheckResult]:
    if id in gathered.absent:
        return [gathered.absent[id]]
    doubt = gathered.doubts.get(id)
    if doubt and not any(each.outcome == "fail" or replace(each, rule=None) == doubt for each in results):
        return [*results, doubt]
    return results or [_UNSCORED]


def _version(part: SuiteStage | SuiteCheck) -> str | None:
    """None for a class of the user's own."""
    if type(part).__module__.startswith(f"{__package__}."):
        return None if hasattr(part, "function") else VERSION
    plugins = installed_stages() if isinstance(part, SuiteStage) else installed_checks()
    return next((each.version for each in plugins.values() if each.provides is type(part)), None)


def _health(
    sources: Sequence[GatheredItems], stages: Sequence[SuiteStage], reports: Sequence[StageReport]
) -> dict[str, Rate]:
    records = sum(source.records for source in sources)
    evaluated = [item for report in reports for item in report.items if item.id not in sources[0].absent]
    judge = sum((stage.counts for stage in stages if isinstance(stage, QualityStage)), Counter[str]())
    return {
        "unreadable_records": Rate(sum(source.reading.unreadable for source in sources), records),
        "unsupported_events": Rate(sum(source.reading.unsupported for source in sources), records),
        "not_evaluable": Rate(sum(item.has("not_evaluable") for item in evaluated), len(evaluated)),
        "evaluator_errors": Rate(sum(item.has("evaluator_error") for item in evaluated), len(evaluated)),
        "judge_timeouts": Rate(judge["timeouts"], judge["judgements"]),
        "judge_disagreement": Rate(judge["disagreed"], judge["repeated"]),
    }
