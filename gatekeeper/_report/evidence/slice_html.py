"""A failure slice as one page."""

from collections.abc import Iterator, Sequence

from gatekeeper._evidence.slice.slicing import FailureSlice
from gatekeeper._report.evidence.slice_text import caveats, figures, headline
from gatekeeper._report.html_data import StepperData
from gatekeeper._report.html_page import html_page

_MEANINGS = {
    "window": "from the path's first step to the divergence",
    "path": "the steps whose values lead to the divergence",
    "last input": "the latest step on the path",
    "bystanders": "the steps in the window that play no part",
    "context": "values from step 1 or used all over",
    "repeated calls": "steps with the tool and arguments of an earlier one",
    "tokens to failure": "from step 1 through the divergence",
}
_FACT_NAMES = "; NAME@3 first appeared in step 3, and NAME@3.2 is a second one"


def slice_html(found: FailureSlice, *, show_values: bool, notes: Sequence[str] = ()) -> Iterator[str]:
    data = StepperData(show_values=show_values)
    own = {
        "run": data.run(found.steps, found, found.repeats) | {"inferred": found.inferred},
        "verdict": found.verdict and data.verdict(found.verdict),
    }
    return html_page(
        "slice",
        data.to_dict() | own,
        headline=headline(found),
        caveats=list(caveats(found)),
        notes=notes,
        figures=list(_explained_figures(found)),
        subjects=[found.ref] if found.ref else [each["name"] for each in found.envelope["inputs"]],
        show_values=show_values,
    )


def _explained_figures(found: FailureSlice) -> Iterator[tuple[str, str, str]]:
    for name, text in figures(found):
        # A bare "5" would read as a count.
        steps = {"path": found.path, "bystanders": found.bystanders}.get(name)
        shown = f"step{'s' * (len(steps) > 1)} {text}" if steps else text
        yield name, shown, _MEANINGS.get(name, "") + _FACT_NAMES * (name == "context" and found.inferred)
