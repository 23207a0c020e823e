"""A failure slice as one page."""

from collections.abc import Iterator, Sequence

from gatekeeper._evidence.slice.slicing import FailureSlice
from gatekeeper._report.evidence.slice_text import caveats, figures, headline
from gatekeeper._report.html_data import StepperData
from gatekeeper._report.html_page import html_page


def slice_html(found: FailureSlice, *, show_values: bool, notes: Sequence[str] = ()) -> Iterator[str]:
    data = StepperData(show_values=show_values)
    own = {"run": data.run(found.steps, found, found.repeats), "verdict": found.verdict and data.verdict(found.verdict)}
    return html_page(
        "slice",
        data.to_dict() | own,
        headline=headline(found),
        caveats=list(caveats(found)),
        notes=notes,
        figures=list(figures(found)),
        subjects=[found.ref] if found.ref else [each["name"] for each in found.envelope["inputs"]],
        show_values=show_values,
    )
