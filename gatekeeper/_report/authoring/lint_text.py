"""A lint for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from gatekeeper._authoring.lint.findings import LintFinding
from gatekeeper._authoring.lint.linting import LintReport
from gatekeeper._model.hosts import HOSTS
from gatekeeper._report.text import Unwrapped, count, indented, line
from gatekeeper._report.verdicts import blind_spots


def lint_text(report: LintReport) -> Iterator[RenderableType]:
    findings = count(len(report.findings), "finding") if report.findings else "No findings"
    notes = f"{' and' if report.findings else ', and'} {count(len(report.notes), 'note')}" if report.notes else ""
    where = report.policies[0] if len(report.policies) == 1 else f"{len(report.policies):,} policies"
    yield indented(line((f"{findings}{notes} in {where}.", "bold")), 0)
    against = [count(report.reading.calls, "captured call")] if report.reading else []
    against += [HOSTS[report.host].title] if report.host else []
    if against:
        yield line((f"Names were checked against {' and '.join(against)}.", "dim"))
    else:
        yield line(("Tool and argument names were not checked: give a capture or --host.", "dim"))
    if reading := report.reading:
        for spot in blind_spots(gate_errors=0, unreadable=reading.unreadable, unsupported=reading.unsupported):
            yield line((spot, "yellow"))
    for finding in (*report.findings, *report.notes):
        yield line()
        yield from _finding(finding)


def _finding(finding: LintFinding) -> Iterator[RenderableType]:
    place = ":".join(str(part) for part in (finding.file, finding.line) if part is not None)
    # Editors and CI logs make a link of the place, if it is on one line.
    yield Unwrapped(f"{place}: {finding.level}: {finding.code}".removeprefix(": "))
    yield indented(line((finding.gate, "bold red" if finding.level == "error" else "bold"), f" {finding.message}."))
    yield indented(line((f"hint: {finding.hint}", "dim")))
