"""A failure slice for the terminal: the answer, the run as a strip, then the window's steps."""

from collections.abc import Iterator, Sequence

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from gatekeeper._evidence.slice.reproduction import Reproduction
from gatekeeper._evidence.slice.slicing import FailureSlice
from gatekeeper._report.text import Unwrapped, count, indented, line, styled, table, value
from gatekeeper._report.verdicts import blind_spots, reason_of

_MARKS = {
    "divergence": ("X", "bold red"),
    "path": ("#", "bold blue"),
    "bystander": ("o", "yellow"),
    "outside": (".", "dim"),
}
_MOST_LISTED = 12
_MOST_ROWS = 30
_MOST_STRIP_LINES = 4
_VALUE_SHOWN = 200


def slice_text(found: FailureSlice, *, show_values: bool) -> Iterator[RenderableType]:
    yield line((headline(found), "bold"))
    if found.ref is not None:
        yield Unwrapped(f"  {found.ref}")
    if found.verdict is not None:
        yield indented(line(styled(found.verdict.action), "  ", reason_of(found.verdict)))
    for caveat in caveats(found):
        yield line((caveat, "yellow"))
    if found.window is not None:
        yield line()
        yield indented(_Strip(found, *found.window))
        yield line()
        yield indented(_steps(found, *found.window, show_values))
    if rows := list(figures(found)):
        yield line()
        yield indented(table(["", ""], [((name, "dim"), text) for name, text in rows]))


def headline(found: FailureSlice) -> str:
    """The answer in one sentence."""
    if found.divergence is None or found.basis is None:
        if not found.inferred:
            steps = count(len(found.steps), "step")
            return f"No divergence in {steps}: none failed, missed its expectation or is blamed."
        stopped = "the policy stops none, and " if found.envelope["policies"] else ""
        return f"No divergence in {count(found.reading.calls, 'call')}: {stopped}none is recorded as failed."
    title = found.steps[found.divergence - 1].title
    happened = {
        "failed": "failed",
        "mismatch": "observed something unexpected",
        "blamed": "is blamed",
        "chosen": "is the chosen call",
        "stopped": "is stopped",
    }[found.basis]
    return f"Step {found.divergence:,} of {len(found.steps):,} {happened}{f': {title}' if title else ''}."


def caveats(found: FailureSlice) -> Iterator[str]:
    """What qualifies the answer."""
    if found.earlier_mismatch:
        yield f"Earlier, step {found.earlier_mismatch:,} already observed something other than it expected."
    unobserved = [
        at for at, step in enumerate(found.steps, 1) if step.expected is not None and not step.has_observation
    ]
    if unobserved and found.basis != "failed":
        yield f"These steps expect something and have no 'observed', so they were not compared: {_some(unobserved)}."
    if found.blame and found.blame != found.divergence:
        yield f"The trace blames step {found.blame:,}, which is not the divergence."
    traced = [found.divergence, *found.path] if found.divergence else []
    uses = [use for number in traced for use in found.uses[number - 1]]
    if unsourced := sorted({use.fact for use in uses if use.origin is None and not use.context}):
        yield f"No earlier step produces {_some(unsourced)}, so the path may be incomplete."
    if found.inferred and found.divergence:
        yield "Facts are inferred from where each argument's value first appeared."
        if found.steps[found.divergence - 1].arguments is None:
            yield "The call's arguments were not recorded, so its values cannot be traced."
        if blank := sum(step.observed is None for step in found.steps[: found.divergence - 1]):
            yield f"No result or text is recorded for {count(blank, 'earlier step')}."
    if found.incomplete:
        yield "Part of this session may be missing from the capture."
    yield from blind_spots(gate_errors=0, unreadable=found.reading.unreadable, unsupported=found.reading.unsupported)


def figures(found: FailureSlice) -> Iterator[tuple[str, str]]:
    """The slice's numbers, each with its name."""
    if found.window is not None:
        first, last = found.window
        yield "window", f"steps {first} to {last}" if first < last else f"step {last}"
        yield "path", _some(found.path) or "empty: no earlier step leads here"
        if found.path:
            yield "last input", f"step {found.last_input}"
            yield "bystanders", _some(found.bystanders) or "none"
        if found.context:
            yield "context", f"{_some(found.context)} (not followed)"
    if found.repeats:
        yield "repeated calls", _some([f"{number} repeats {first}" for number, first in found.repeats.items()])
    if found.tokens_to_failure is not None:
        yield "tokens to failure", f"{found.tokens_to_failure:,}"


def written_notes(found: FailureSlice, written: Reproduction, file: str) -> list[str]:
    size = f"Wrote {len(written.steps):,} of {count(len(found.steps), 'step')} to {file}"
    added = f", {len(written.added):,} of them off the path" if written.added else ""
    outcome = {
        "verdict": f"Checked: {written.ref} there gets the same verdict.",
        "divergence": "Checked: it diverges the same way.",
        None: "No verdict was checked; --policy does that.",
    }
    return [f"{size}{added}.", outcome[written.checked]]


def _some(items: Sequence[object]) -> str:
    rest = len(items) - _MOST_LISTED
    return ", ".join(map(str, items[:_MOST_LISTED])) + (f" and {rest:,} more" if rest > 0 else "")


def _roles(found: FailureSlice) -> dict[int, str]:
    roles = dict.fromkeys(found.bystanders, "bystander") | dict.fromkeys(found.path, "path")
    return roles | {found.divergence or 0: "divergence"}


def _steps(found: FailureSlice, first: int, last: int, show_values: bool) -> RenderableType:
    roles = _roles(found)
    numbers = [*found.path, last] if last - first >= _MOST_LISTED else list(range(first, last + 1))
    rows: list[list[object]] = []
    for position, number in enumerate(numbers):
        if position < _MOST_ROWS // 2 or len(numbers) - position <= _MOST_ROWS // 2:
            step = found.steps[number - 1]
            details = [] if roles[number] == "bystander" else list(_details(found, number, show_values))
            title = line(step.title, (f" #{step.call}" if step.call else "", "dim"))
            rows.append([_MARKS[roles[number]], number, title, Text("\n").join(details)])
        elif position == _MOST_ROWS // 2:
            rows.append(["", "", (f"... {len(numbers) - _MOST_ROWS:,} more", "dim"), ("--format json has all", "dim")])
    return table([""] * 4, rows, right=[1])


def _details(found: FailureSlice, number: int, show_values: bool) -> Iterator[Text]:
    step = found.steps[number - 1]
    by_origin: dict[int, list[str]] = {}
    for use in found.uses[number - 1]:
        if use.origin is not None and not use.context:
            shown = f" = {value(found.values[use.fact], 60)}" if show_values and found.inferred else ""
            by_origin.setdefault(use.origin, []).append(use.fact + shown)
    for origin, facts in sorted(by_origin.items())[-_MOST_LISTED:]:
        yield line(("uses ", "dim"), _some(facts), (f" from step {origin}", "dim"))
    if len(by_origin) > _MOST_LISTED:
        yield line((f"and facts from {count(len(by_origin) - _MOST_LISTED, 'earlier step')}", "dim"))
    if number == found.divergence and found.relied_on:
        yield line((f"the gate relies on step{'s' * (len(found.relied_on) > 1)} ", "dim"), _some(found.relied_on))
    if not by_origin and step.produces and number != found.divergence:
        yield line(("produces ", "dim"), _some(step.produces))
    if show_values and number == found.divergence:
        for name in ("arguments", "expected", "observed"):
            if (content := getattr(step, name)) is not None or (name == "observed" and step.observed_null):
                yield line((f"{name} ", "dim"), value(content, _VALUE_SHOWN))


class _Strip:
    """A mark for each step, or for each few in a long run, with a rule under the window."""

    def __init__(self, found: FailureSlice, first: int, last: int) -> None:
        self._roles, self._total, self._window = _roles(found), len(found.steps), range(first, last + 1)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = max(len(str(self._total)) + 1, 3)
        across = max(options.max_width // width, 1)
        each = -(-self._total // (across * _MOST_STRIP_LINES))
        cells = [range(start, min(start + each, self._total + 1)) for start in range(1, self._total + 1, each)]
        for start in range(0, len(cells), across):
            row = cells[start : start + across]
            yield line(("".join(str(cell[0]).rjust(width) for cell in row), "dim"))
            yield line(*((mark.rjust(width), style) for mark, style in map(self._mark, row)))
            rule = "".join(self._rule(cell, width) for cell in row)
            if rule.strip():
                yield line((rule, "blue"))
        legend = "X divergence  # path  o bystander  . outside  [=] window"
        yield line((legend + (f"  ({each:,} steps a mark)" if each > 1 else ""), "dim"))

    def _mark(self, cell: range) -> tuple[str, str]:
        roles = {self._roles.get(number, "outside") for number in cell}
        return next(mark for role, mark in _MARKS.items() if role in roles)

    def _rule(self, cell: range, width: int) -> str:
        opens, closes = self._window[0] in cell, self._window[-1] in cell
        if opens:
            return ("^" if closes else "[").rjust(width)
        return ("]" if closes else "=").rjust(width, "=") if cell[0] in self._window else " " * width
