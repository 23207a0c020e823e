"""The table of `--by`."""

from collections.abc import Callable, Iterator, Sequence

from rich.console import RenderableType

from gatekeeper._replay.labels import Counts
from gatekeeper._report.text import count, indented, line, shortened, table

NO_LABEL = "(no label)"
_MOST_VALUES = 30


def largest_of(groups: Sequence[Counts], most: int) -> list[Counts]:
    """The values with the most sessions, in their own order."""
    largest = {each.value for each in sorted(groups, key=lambda each: -each.sessions)[:most]}
    return [each for each in groups if each.value in largest]


def share_of(number: int, sessions: int) -> str:
    return f"{number:,} ({number / sessions:.1%})"


def label_section(
    by: str | None, groups: Sequence[Counts], columns: Sequence[str], cells: Callable[[Counts], list[str]]
) -> Iterator[RenderableType]:
    if by is None:
        return
    yield line()
    yield line((f"Sessions by {by}", "bold"))
    shown = largest_of(groups, _MOST_VALUES)
    rows = [(NO_LABEL if each.value is None else shortened(each.value), *cells(each)) for each in shown]
    yield indented(table(["", *columns], rows, right=range(1, len(columns) + 1)))
    if left_out := len(groups) - len(shown):
        yield line((f"... and {count(left_out, 'rarer value')}, which --format json lists.", "dim"))
