"""A sweep for the terminal: a table in which the columns that change have bars."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil

from rich.console import Console, ConsoleOptions, RenderableType, RenderResult

from gatekeeper._authoring.sweep import SweepReport
from gatekeeper._report.text import STYLES, count, indented, line, table, value
from gatekeeper._report.verdicts import blind_spots, time_caveats, unmatched_section

_WIDEST_BAR, _NARROWEST_BAR = 20, 3
_GAP = 2
_CURRENT = "current"


@dataclass(frozen=True)
class _Column:
    title: str
    numbers: list[int]
    style: str
    charted: bool = True

    @property
    def varies(self) -> bool:
        return len(set(self.numbers)) > 1


def sweep_text(report: SweepReport) -> Iterator[RenderableType]:
    columns, reading = _columns(report), report.reading
    for sentence in _answer(report, columns):
        yield indented(line((sentence, "bold")), 0)
    size = f"{count(reading.calls, 'call')} in {count(reading.sessions, 'session')}"
    yield line(f"Counts are for the whole policy, over {size}.")
    if not any(point.current for point in report.points):
        yield line(f"Now, {report.setting} is {'not set' if report.current is None else value(report.current)}.")
    if report.observes:
        yield line("The gate only observes; this is what it would do if it were enforced.")
    errors = max(point.gate_errors for point in report.points)
    spots = blind_spots(gate_errors=errors, unreadable=reading.unreadable, unsupported=reading.unsupported)
    for spot in (*spots, *time_caveats(report.envelope)):
        yield line((spot, "yellow"))
    yield from unmatched_section(report.unmatched)
    yield line()
    yield indented(_Chart(report, columns))
    yield indented(line((f"stopped: blocked or asked about. by gate: decided by {report.gate}.", "dim")))


def _columns(report: SweepReport) -> list[_Column]:
    points = report.points
    counts = [point.results if report.stage == "result" else vars(point) for point in points]

    def total(*actions: str) -> list[int]:
        return [sum(each.get(action, 0) for action in actions) for each in counts]

    optional = [
        _Column("rewritten", total("mutate"), STYLES["mutate"]),
        _Column("unknown", total("unknown"), STYLES["unknown"], charted=False),
    ]
    return [
        _Column("stopped", total("ask", "block"), STYLES["block"]),
        _Column("sessions", [point.sessions_stopped for point in points], STYLES["ask"]),
        *(column for column in optional if any(column.numbers)),
        _Column("by gate", [point.by_gate for point in points], "", charted=False),
    ]


def _answer(report: SweepReport, columns: list[_Column]) -> Iterator[str]:
    first, last = report.points[0].value, report.points[-1].value
    yield f"{report.gate}: {report.setting} " + (f"from {first} to {last}" if first != last else f"at {first}")
    noun = f"{report.stage}s"
    names = {"stopped": f"{noun} stopped", "sessions": "sessions stopped", "rewritten": f"{noun} rewritten"}
    changes = [
        f"{names[column.title]} {'' if position else 'go '}from {column.numbers[0]:,} to {column.numbers[-1]:,}"
        for position, column in enumerate(each for each in columns if each.varies and each.charted)
    ]
    if changes:
        yield f"{', '.join(changes).capitalize()}."
    unknown = max((max(column.numbers) for column in columns if column.title == "unknown"), default=0)
    if unknown:
        yield f"Up to {count(unknown, report.stage)} could not be judged, and might be stopped too."
    elif first != last and not changes:
        yield f"The same number of {noun} is stopped or rewritten at every value."


def _bar(cells: float, ascii_only: bool) -> str:
    if ascii_only:
        return "#" * ceil(cells)
    whole, eighths = divmod(ceil(cells * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths].strip()


@dataclass(frozen=True)
class _Chart:
    report: SweepReport
    columns: list[_Column]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        points = self.report.points
        cells: list[list[str | tuple[str, str]]] = [
            [(str(point.value), "bold" if point.current else "")] for point in points
        ]
        headers, right = [self.report.setting], [0]
        width = self._bar_width(options.max_width)
        for column in self.columns:
            has_bar = column.charted and column.varies and width >= _NARROWEST_BAR
            right.append(len(headers))
            headers += [column.title, *[""] * has_bar]
            most = max(column.numbers)
            for row, number in zip(cells, column.numbers, strict=True):
                row.append(f"{number:,}")
                if has_bar:
                    row.append((_bar(width * number / most, options.ascii_only), column.style))
        for row, point in zip(cells, points, strict=True):
            row.append((_CURRENT if point.current else "", "bold"))
        yield table([*headers, ""], cells, right)

    def _bar_width(self, room: int) -> int:
        room -= max(len(self.report.setting), *(len(str(point.value)) for point in self.report.points))
        room -= _GAP + len(_CURRENT)
        room -= sum(_GAP + max(len(column.title), len(f"{max(column.numbers):,}")) for column in self.columns)
        bars = sum(column.charted and column.varies for column in self.columns)
        return min(_WIDEST_BAR, room // max(bars, 1) - _GAP)
