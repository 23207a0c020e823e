"""Building GitHub-flavoured Markdown of a bounded size, in which captured text stays text."""

import re
from collections.abc import Iterable, Iterator, Sequence

from gatekeeper._report.escaping import escape

_LONGEST_CODE = 200


def code(text: str, most: int = _LONGEST_CODE) -> str:
    """A code span. Only there are mentions, issue numbers and addresses left alone; a backslash does not stop them."""
    shown = escape(text[: most + 1])
    shown = shown if len(shown) <= most else f"{shown[:most]}..."
    fence = "`" * (1 + max(map(len, re.findall("`+", shown)), default=0))
    padding = " " if "`" in shown or not shown or shown != shown.strip() else ""
    return f"{fence}{padding}{shown}{padding}{fence}"


def code_block(lines: Sequence[str], indent: int = 0) -> str:
    shown = list(map(escape, lines))
    fence = "`" * (3 + max(map(len, re.findall("`+", "".join(shown))), default=0))
    return "\n".join(" " * indent + each for each in (fence, *shown, fence))


def table(
    headers: Sequence[str], rows: Iterable[Sequence[str]], total: int, room: int, right: Iterable[int] = ()
) -> str:
    """As many of `total` rows as fit in `room` bytes. Cells are Markdown; `right` has the columns of numbers."""
    right = set(right)
    rule = ["---:" if position in right else "---" for position in range(len(headers))]
    return "\n".join([_row(headers), _row(rule), *_fitting(map(_row, rows), total, room)])


def bullets(items: Sequence[str], room: int) -> str:
    """As many as fit in `room` bytes."""
    return "\n".join(_fitting((f"- {item}" for item in items), len(items), room))


def _row(cells: Sequence[str]) -> str:
    # A pipe ends a cell even within a code span. GitHub takes away just the one backslash before it.
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _fitting(lines: Iterable[str], total: int, room: int) -> Iterator[str]:
    for line in lines:
        room -= len(line.encode()) + 1
        if room < 0:
            break
        total -= 1
        yield line
    if total:
        yield f"\n... and {total:,} more, which `--format json` lists."
