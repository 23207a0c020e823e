"""A policy's coverage for the terminal."""

from collections.abc import Iterator

from rich.console import RenderableType

from gatekeeper._authoring.coverage import Cover, CoverageReport, GateCoverage
from gatekeeper._report.text import count, indented, line, table
from gatekeeper._report.verdicts import blind_spots, time_caveats

_GAPS: dict[Cover, str] = {
    "none": "No gate covers",
    "catch_all": "Only a gate on every tool covers",
    "observed": "Only gates that observe cover",
    "results": "Only result gates cover",
}


def coverage_text(report: CoverageReport, limit: int) -> Iterator[RenderableType]:
    """`limit` is the most tools in a list; 0 shows all."""
    reading, gates = report.reading, report.gates
    fired = f"{len(gates) - len(report.never_fired):,} of {count(len(gates), 'gate')}"
    yield line((f"{fired} fired on {count(reading.calls, 'call')} in {count(reading.sessions, 'session')}.", "bold"))
    bare = report.tools_with("none")
    if bare:
        calls = count(sum(tool.calls for tool in bare), "call")
        yield line((f"No gate covers {len(bare):,} of {count(len(report.tools), 'tool')}, with {calls}.", "bold"))
    spots = blind_spots(gate_errors=0, unreadable=reading.unreadable, unsupported=reading.unsupported)
    for spot in (*spots, *time_caveats(report.envelope)):
        yield line((spot, "yellow"))
    if gates:
        yield line()
        yield from _gates(gates)
    if quiet := [gate for gate in gates if not gate.objected]:
        yield line()
        yield line((f"{count(len(quiet), 'gate')} never fired:", "yellow"))
        yield indented(table(["", ""], [((gate.id, "bold"), _why_quiet(gate)) for gate in quiet]))
    for cover, heading in _GAPS.items():
        if tools := report.tools_with(cover):
            yield line()
            yield line((f"{heading} {count(len(tools), 'tool')}:", "yellow" if cover == "none" else ""))
            shown = tools[: limit or None]
            yield indented(table(["", ""], [(tool.tool, count(tool.calls, "call")) for tool in shown], right=[1]))
            if len(shown) < len(tools):
                yield indented(line((f"... and {len(tools) - len(shown):,} more; --limit 0 shows all.", "dim")))


def _gates(gates: list[GateCoverage]) -> Iterator[RenderableType]:
    columns = ["applied", "objected", "decided", "only"]
    columns += [name for name in ("unknown", "crashed") if any(getattr(gate, name) for gate in gates)]
    rows = [[_title(gate), *(_cell(name, getattr(gate, name)) for name in columns)] for gate in gates]
    # `crashed` also counts conditions that met an absent argument.
    headers = ["gate", *("errors" if name == "crashed" else name for name in columns)]
    yield indented(table(headers, rows, right=range(1, len(columns) + 1)))
    yield indented(line(("objected: or would have, if reached. only: no other gate would have.", "dim")))


def _title(gate: GateCoverage) -> str:
    marks = ["results"] * (gate.stage == "result") + ["observes"] * gate.observes
    return f"{gate.id} ({', '.join(marks)})" if marks else gate.id


def _cell(column: str, number: int) -> tuple[str, str]:
    return f"{number:,}", {"unknown": "magenta", "crashed": "bold red"}.get(column, "") if number else "dim"


def _why_quiet(gate: GateCoverage) -> str:
    if not gate.matched:
        return "saw no result of its tools" if gate.stage == "result" else "none of its tools was called"
    if not gate.applied:
        return f"its 'when' was false for {count(gate.matched, gate.stage)}"
    if undecided := min(gate.unknown + gate.crashed, gate.applied):
        return f"could not judge {undecided:,} of {count(gate.applied, gate.stage)}"
    return f"passed {count(gate.applied, gate.stage)}"
