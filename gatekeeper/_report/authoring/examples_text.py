"""The outcome of policies' examples, for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from gatekeeper._authoring.example_runs import ExampleReport
from gatekeeper._report.text import count, indented, line
from gatekeeper._report.verdicts import reason_of


def examples_text(report: ExampleReport) -> Iterator[RenderableType]:
    total, failed = len(report.expectations), len(report.failures)
    if not total:
        outcome = ("no examples", "yellow")
    elif failed:
        outcome = (f"{failed:,} of {count(total, 'expectation')} failed", "red")
    else:
        outcome = (f"{count(total, 'expectation')} passed", "green")
    yield line((report.policy, "bold"), ": ", outcome)
    for each in report.failures:
        name = f" ({each.name})" if each.name else ""
        where = f" ({each.source}) example {each.example}{name}, expectation {each.step}: "
        yield indented(line((each.gate, "bold"), where, (each.problem or "", "red")))
        if each.verdict is not None:
            yield indented(reason_of(each.verdict), 6)
    if left_out := sorted({gate for each in report.expectations for gate in each.left_out}):
        yield indented(line(("gates left out of examples that give no time: ", "yellow"), ", ".join(left_out)))
    if report.gates_without_examples:
        yield indented(line(("gates with no examples: ", "yellow"), ", ".join(report.gates_without_examples)))
    if report.gates_never_deciding:
        yield indented(line(("gates that decide no example: ", "yellow"), ", ".join(report.gates_never_deciding)))
