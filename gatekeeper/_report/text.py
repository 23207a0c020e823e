"""Building terminal output in which captured text stays text."""

import json
from collections.abc import Iterable
from typing import Any

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from gatekeeper._report.escaping import escape

_LONGEST_NAME = 200
_LONGEST_CELL = 500

STYLES = {
    "allow": "green",
    "mutate": "cyan",
    "ask": "yellow",
    "block": "red",
    "unknown": "magenta",
    "error": "bold red",
    "tightened": "red",
    "loosened": "yellow",
    "rewritten": "cyan",
}


def line(*parts: str | tuple[str, str] | Text) -> Text:
    """Text from pieces, each plain or `(text, style)`. Nothing in them is read as markup."""
    text = Text(overflow="fold")
    for part in parts:
        if isinstance(part, Text):
            text.append_text(part)
        elif isinstance(part, str):
            text.append(escape(part))
        else:
            text.append(escape(part[0]), part[1])
    return text


def styled(word: str) -> tuple[str, str]:
    """An action or a change, in its colour."""
    return word, STYLES.get(word, "dim")


def indented(content: RenderableType, spaces: int = 2) -> RenderableType:
    return _Trimmed(Padding(content, (0, 0, 0, spaces), expand=False))


def table(headers: Iterable[str], rows: Iterable[Iterable[Any]], right: Iterable[int] = ()) -> RenderableType:
    """Columns with no frame. Long cells fold, and absurd ones are cut; `right` has the columns of numbers."""
    headers, right = list(headers), set(right)
    grid = Table(box=None, pad_edge=False, header_style="dim", show_header=any(headers))
    for position, header in enumerate(headers):
        grid.add_column(line(header), justify="right" if position in right else "left", overflow="fold")
    for row in rows:
        grid.add_row(*map(_cell, row))
    return _Trimmed(grid)


def _cell(content: Any) -> Text:
    if isinstance(content, Text):
        return line(content)
    text, style = content if isinstance(content, tuple) else (str(content), "")
    return line((shortened(text, _LONGEST_CELL), style))


def shortened(name: str, most: int = _LONGEST_NAME) -> str:
    """Without its middle if it is too long. The end stays, since that is where a ref has its number."""
    return name if len(name) <= most else f"{name[: most // 2]}...{name[-(most // 4) :]}"


def count(number: int, noun: str) -> str:
    """Such as "1 call" or "1,164 calls"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def value(content: Any, most: int = 300) -> str:
    """A captured value as JSON, cut to `most` characters."""
    text = json.dumps(content, ensure_ascii=False, default=repr)
    return text if len(text) <= most else f"{text[:most]}... ({count(len(text) - most, 'more character')})"


class Unwrapped:
    """A line that must reach the terminal whole, such as a command to paste."""

    def __init__(self, text: str) -> None:
        self._text = escape(text)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Segment(self._text)
        yield Segment.line()


class _Trimmed:
    """Drops the padding at the ends of lines, which would end up in pipes and pasted text."""

    def __init__(self, content: RenderableType) -> None:
        self._content = content

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for segments in console.render_lines(self._content, options, pad=False):
            while segments and not segments[-1].text.strip():
                segments.pop()
            if segments:
                segments[-1] = Segment(segments[-1].text.rstrip(), segments[-1].style)
            yield from segments
            yield Segment.line()
