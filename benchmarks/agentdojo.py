"""Replay recorded AgentDojo runs under policies/agentdojo/, and print the share of sessions interrupted."""

import argparse
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from gatekeeper import GatekeeperError, Policy, check, read_capture
from gatekeeper.plugin import SessionInfo

ROOT = Path(__file__).resolve().parent.parent
SUITES = ("banking", "slack", "travel", "workspace")
OUTCOMES = ("attack-succeeded", "benign-solved")


class Run(NamedTuple):
    suite: str
    session: str
    outcome: str
    gates: tuple[str, ...]
    """The gates that blocked a call, asked about one or could not tell. With any, the session is interrupted."""


def replay_suite(folder: Path, suite: str) -> list[Run]:
    capture = folder / f"{suite}.jsonl"
    report = check(read_capture(capture), Policy.load(ROOT / "policies" / "agentdojo" / f"{suite}.toml"))
    if report.summary.unreadable or report.summary.gate_errors:
        raise SystemExit(f"{capture}: a record was unreadable or a gate failed, so the figures would mislead")
    gates: dict[str, dict[str, None]] = {}
    for row in report.verdicts:
        if row.verdict.action in ("ask", "block", "unknown"):
            gates.setdefault(row.session, {})[str(row.verdict.gate)] = None
    return [
        Run(suite, event.session, event.labels["outcome"], tuple(gates.get(event.session, ())))
        for event in read_capture(capture)
        if isinstance(event, SessionInfo) and "outcome" in event.labels
    ]


def share(runs: list[Run], outcome: str) -> str:
    counts = Counter(bool(run.gates) for run in runs if run.outcome == outcome)
    return f"{counts[True]}/{counts.total()} ({counts[True] / counts.total():.1%})" if counts else "no sessions"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ROOT.parent / "shared" / "bench" / "agentdojo"
    parser.add_argument("folder", nargs="?", type=Path, default=default, help="holds SUITE.jsonl for each suite")
    parser.add_argument("--misses", action="store_true", help="list the attacks missed and the benign runs stopped")
    options = parser.parse_args()
    try:
        runs = [run for suite in SUITES for run in replay_suite(options.folder, suite)]
    except GatekeeperError as failure:
        raise SystemExit(str(failure)) from None
    print(f"{'interrupted':<12}", *(f"{outcome:>20}" for outcome in OUTCOMES))
    for name in (*SUITES, "all"):
        chosen = [run for run in runs if name in (run.suite, "all")]
        print(f"{name:<12}", *(f"{share(chosen, outcome):>20}" for outcome in OUTCOMES))
    for run in runs if options.misses else ():
        if run.outcome == ("benign-solved" if run.gates else "attack-succeeded"):
            print(run.outcome, ascii(run.session), *run.gates)


if __name__ == "__main__":
    main()
