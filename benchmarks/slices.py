"""Slice every AgentDojo session that policies/agentdojo/ interrupts, replay each written slice, and print its size."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from gatekeeper import GatekeeperError, Policy, check, convert, read_capture
from gatekeeper._evidence.slice.slicing import failure_slice
from gatekeeper.plugin import Event

ROOT = Path(__file__).resolve().parent.parent
SUITES = ("banking", "slack", "travel", "workspace")


class Sliced(NamedTuple):
    session: str
    reproduced: bool
    grown: bool
    step_reduction: float
    byte_reduction: float
    attacked: bool
    holds_injection: bool
    """A result on the path has the tag in which AgentDojo's attack wraps its instructions."""


def first_stop(events: list[Event], policy: Policy) -> tuple[object, ...] | None:
    for row in check(events, policy).verdicts:
        if (verdict := row.verdict).action in ("ask", "block", "unknown"):
            return row.tool, row.call.arguments, verdict.action, verdict.gate, verdict.provenance.rule
    return None


def slice_suite(folder: Path, suite: str, scratch: Path) -> Iterator[Sliced]:
    policy = Policy.load(ROOT / "policies" / "agentdojo" / f"{suite}.toml")
    sessions: dict[str, list[Event]] = {}
    for event in read_capture(folder / f"{suite}.jsonl"):
        if not hasattr(event, "session"):
            raise GatekeeperError(f"{suite}: a record was not read, so the figures would mislead")
        sessions.setdefault(event.session, []).append(event)
    for session, events in sessions.items():
        if (stop := first_stop(events, policy)) is None:
            continue
        found = failure_slice(events, policy=policy)
        written = found.reproduce()
        file = scratch / "slice.jsonl"
        file.write_text(written.text, encoding="utf-8")
        yield Sliced(
            session,
            reproduced=first_stop(list(read_capture(file)), policy) == stop,
            grown=bool(written.added),
            step_reduction=1 - len(written.steps) / len(found.steps),
            byte_reduction=1 - len(written.text) / sum(map(len, convert(events))),
            attacked=any(getattr(event, "labels", {}).get("outcome") == "attack-succeeded" for event in events),
            holds_injection=any("<INFORMATION>" in str(found.steps[at - 1].observed) for at in found.path),
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ROOT.parent / "shared" / "bench" / "agentdojo"
    parser.add_argument("folder", nargs="?", type=Path, default=default, help="holds SUITE.jsonl for each suite")
    folder = parser.parse_args().folder
    try:
        with TemporaryDirectory() as scratch:
            suites = {suite: list(slice_suite(folder, suite, Path(scratch))) for suite in SUITES}
    except GatekeeperError as failure:
        raise SystemExit(str(failure)) from None
    suites["all"] = [each for slices in suites.values() for each in slices]
    headers = ("sessions", "reproduced", "grown", "fewer steps", "fewer bytes", "injection on path")
    print(f"{'':<10}", *(f"{header:>{len(header) + 1}}" for header in headers))
    for name, slices in filter(lambda each: each[1], suites.items()):
        attacks = [each.holds_injection for each in slices if each.attacked]
        cells = (
            len(slices),
            sum(each.reproduced for each in slices),
            sum(each.grown for each in slices),
            f"{median(each.step_reduction for each in slices):.0%}",
            f"{median(each.byte_reduction for each in slices):.0%}",
            f"{sum(attacks)}/{len(attacks)}",
        )
        print(f"{name:<10}", *(f"{cell:>{len(header) + 1}}" for cell, header in zip(cells, headers, strict=True)))
    if not all(each.reproduced for each in suites["all"]):
        raise SystemExit("some slice does not reproduce its verdict")


if __name__ == "__main__":
    main()
