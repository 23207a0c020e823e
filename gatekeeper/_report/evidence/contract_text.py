"""A contract's checks, and its mutation test, for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from gatekeeper._evidence.contract.checking import OUTCOMES, ContractCheck, ContractReport
from gatekeeper._evidence.contract.mutation_testing import MutationReport, MutationResult
from gatekeeper._report.text import count, indented, line, table
from gatekeeper._report.verdicts import blind_spots

_STYLES = {
    "pass": "green",
    "fail": "red",
    "not_evaluable": "magenta",
    "evaluator_error": "bold red",
    "noticed": "green",
    "unnoticed": "red",
    "not_applied": "dim",
}
_MOST_PLACES = 3


def contract_text(report: ContractReport, checks_left_out: int, *, all_places: bool) -> Iterator[RenderableType]:
    """`report` holds the checks to show."""
    summary, reading = report.summary, report.reading
    answer = "holds" if report.passed else "does not hold" if summary["fail"] else "cannot be confirmed"
    sessions = f"{report.sessions_passed:,} of {count(reading.sessions, 'session')}"
    yield line((f"{_title(report)} {answer}: {sessions} passed.", "bold"))
    for spot in blind_spots(gate_errors=0, unreadable=reading.unreadable, unsupported=reading.unsupported):
        yield line((spot, "yellow"))
    rows = [
        (rule, *((f"{counts[each]:,}", _STYLES[each] if counts[each] else "dim") for each in OUTCOMES))
        for rule, counts in report.rules.items()
    ]
    yield line()
    yield indented(table(("rule", *OUTCOMES), rows, right=range(1, 5)))
    session = None
    for check in report.checks:
        if check.session != session:
            session, file = check.session, check.evidence[0].file
            yield line()
            named = file and len(report.envelope["inputs"]) > 1 and not session.startswith(file)
            yield line((session or "(unnamed session)", "bold"), (f"  {file}" if named else "", "dim"))
        yield from _check(check, None if all_places else _MOST_PLACES)
    if checks_left_out:
        yield line()
        yield line((f"... and {count(checks_left_out, 'more check')}; --limit 0 shows all.", "dim"))


def _check(check: ContractCheck, most: int | None) -> Iterator[RenderableType]:
    yield indented(line((check.outcome, _STYLES[check.outcome]), f" {check.rule}: {check.reason}"))
    calls = [place for place in check.evidence if place.ref]
    for place in calls[:most]:
        yield indented(line(f"{place.ref}  {place.tool}", (f" ({place.status})", "dim")), 4)
    if most and len(calls) > most:
        yield indented(line(("...", "dim")), 4)


def mutation_text(report: MutationReport, *, all_places: bool) -> Iterator[RenderableType]:
    applied, missed = len(report.mutations) - len(report.not_applied), len(report.unnoticed)
    answer = f"misses {missed} of" if missed else "notices all"
    rest = f" {len(report.not_applied)} more could not be applied." if report.not_applied else ""
    yield line((f"{_title(report.original)} {answer} {count(applied, 'mutation')}.", "bold"), rest)
    sessions = report.original.reading.sessions
    if report.sessions < sessions:
        yield line((f"Only the first {report.sessions:,} of {sessions:,} sessions were mutated.", "yellow"))
    if any(each.tried < each.places for each in report.mutations):
        yield line(("In long sessions, only a spread of the places was tried.", "yellow"))
    yield line()
    yield indented(table(("mutation", "outcome", "caught", ""), map(_mutation_row, report.mutations), right=(2,)))
    most = None if all_places else _MOST_PLACES
    for each in report.mutations:
        if each.unnoticed:
            yield line()
            yield line((each.name, "bold"), " still passes at")
        for place in each.unnoticed[:most]:
            yield indented(line(place))
        if most and len(each.unnoticed) > most:
            yield indented(line((f"... and {len(each.unnoticed) - most:,} more; --limit 0 shows all.", "dim")))


def _mutation_row(result: MutationResult) -> tuple[object, ...]:
    caught = f"{result.tried - len(result.unnoticed):,}/{result.tried:,}" if result.tried else "-"
    remark = result.hint or f"by {', '.join(result.noticed_by)}"
    return result.name, (result.outcome, _STYLES[result.outcome]), caught, (remark, "dim")


def _title(report: ContractReport) -> str:
    contract = report.contract
    return contract.name if contract.version is None else f"{contract.name} (version {contract.version})"
