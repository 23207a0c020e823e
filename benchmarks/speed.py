"""Decisions, replays, scaling and start-up, each as a ratio within this run: speed.py [PART...]"""

import argparse
import compileall
import json
import subprocess
import sys
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

import peers
import synthetic
from measuring import GATEKEEPER, JSON_LOOP, best_of, cost, report

ROOT = Path(__file__).parent.parent
MSGSPEC_LOOP = "import msgspec, sys\nfor line in open(sys.argv[1], 'rb'): msgspec.json.decode(line)"


class Bench:
    def __init__(self, scratch):
        self.scratch = scratch

    def workload(self, calls):
        folder = self.scratch / str(calls)
        if not (folder / "expected.json").exists():
            synthetic.write(folder, calls)
        return folder

    def calls(self, count):
        with (self.workload(200_000) / "calls.jsonl").open(encoding="utf-8") as lines:
            return [json.loads(line) for line in islice(lines, count)]

    def replay(self, calls, jobs):
        folder = self.workload(calls)
        policies = ["--baseline", folder / "baseline.toml", "--candidate", folder / "candidate.toml"]
        used = cost(GATEKEEPER, "replay", folder / "calls.jsonl", *policies, "--jobs", jobs, "--format", "json")
        summary, expected = json.loads(used.output)["summary"], json.loads((folder / "expected.json").read_text())
        if any(summary[key] != expected[key] for key in ("calls", "tightened", "loosened")):
            raise SystemExit(f"wrong answer: {summary}, where {expected} is right")
        return used


def decisions(bench):
    """Session.check beside its peers, on the same 20 rules"""
    calls, runs = bench.calls(20_000), {}
    for name, engine in peers.ENGINES.items():
        try:
            runs[name] = engine(bench.workload(200_000) / "baseline.toml", calls)
        except ImportError as missing:
            report(name, "not measured", f"({missing})")
    results = dict(zip(runs, best_of(5, *runs.values(), key=lambda result: result[1]), strict=True))
    ours, our_seconds = results["gatekeeper"]
    if differing := [name for name, (blocked, _) in results.items() if blocked != ours]:
        raise SystemExit(f"other decisions than Gatekeeper's: {differing}")
    report(f"the same decisions from {len(results)} engines", f"{sum(ours):,} blocks")
    for name, (_, seconds) in results.items():
        report(
            name,
            f"{len(calls) / seconds:,.0f} /s",
            "" if name == "gatekeeper" else f"we are {seconds / our_seconds:.1f}x",
        )


def gates(bench):
    """1,000 gates over 500 tools against 20 gates"""
    small, large, calls = bench.workload(200_000) / "baseline.toml", bench.scratch / "large.toml", bench.calls(20_000)
    # The same traffic and the same 20 gates, beside 980 on other tools. Then traffic spread over all 500 tools.
    others = [f"tool_{number}" for number in range(484)]
    limit = '\n[[gate]]\ntype = "argument_limit"\ntools = ["{}"]\narg = "amount"\nmax = {}\n'
    large.write_text(small.read_text() + "".join(limit.format(others[at % len(others)], 500 + at) for at in range(980)))
    spread = [{"tool": others[at % len(others)], "arguments": {"amount": at % 550}} for at in range(len(calls))]
    runs = peers.gatekeeper(small, calls), peers.gatekeeper(large, calls), peers.gatekeeper(large, spread)
    few, many, everywhere = (seconds for _, seconds in best_of(7, *runs, key=lambda result: result[1]))
    report("the same calls", f"{many / few:.2f}x", "target: at most 2")
    report("calls spread over the other tools, two gates each", f"{everywhere / few:.2f}x")


def replay(bench):
    """CPU of a whole replay with one job, against decoding alone"""
    for calls in (200_000, 1_000_000):
        file = bench.workload(calls) / "calls.jsonl"
        floors = [partial(cost, sys.executable, "-c", loop, file) for loop in (JSON_LOOP, MSGSPEC_LOOP)]
        loads, msgspec, ours = best_of(3, *floors, partial(bench.replay, calls, 1), key=lambda used: used.cpu)
        report(f"{calls:,} calls: json.loads loop", f"{loads.cpu:.2f} s")
        report(f"{calls:,} calls: msgspec loop", f"{msgspec.cpu / loads.cpu:.2f}x")
        report(f"{calls:,} calls: replay ({ours.cpu:.2f} s)", f"{ours.cpu / loads.cpu:.2f}x", "target: at most 2.5")


def jobs(bench):
    """Two jobs against one, on a million calls"""
    loop = [sys.executable, "-c", JSON_LOOP, bench.workload(500_000) / "calls.jsonl"]
    runs = [partial(bench.replay, 1_000_000, jobs) for jobs in (1, 2)]
    runs += [partial(cost, *loop), partial(cost, "sh", "-c", '"$@" & "$@"; wait', "sh", *loop)]
    one, two, alone, together = best_of(5, *runs, key=lambda used: used.wall)
    report("for comparison, two json.loads loops at once", f"{2 * alone.wall / together.wall:.2f}x")
    if one.output != two.output:
        raise SystemExit("the reports differ")
    report(
        f"{one.wall:.2f} s against {two.wall:.2f} s, the same bytes",
        f"{one.wall / two.wall:.2f}x",
        "target: at least 1.5",
    )


def growth(bench):
    """From 500,000 to 5 million calls"""
    for count in (1, 2):
        small, large = best_of(
            2, *(partial(bench.replay, calls, count) for calls in (500_000, 5_000_000)), key=lambda used: used.wall
        )
        report(
            f"--jobs {count}: {small.wall:.1f} s to {large.wall:.1f} s",
            f"{large.wall / small.wall:.1f}x",
            "target: at most 11",
        )
        report(
            f"--jobs {count}: peak memory, from {small.peak_mb:.0f} MB", f"{large.peak_mb:.0f} MB", "target: under 300"
        )


def startup(bench):
    """gatekeeper --help against python -c pass"""

    def wall(*command):
        start = perf_counter()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        return perf_counter() - start

    bare, ours = best_of(20, partial(wall, sys.executable, "-c", "pass"), partial(wall, GATEKEEPER, "--help"))
    report(f"{ours * 1000:.0f} ms against {bare * 1000:.0f} ms", f"{ours / bare:.1f}x", "target: at most 15")


PARTS = {part.__name__: part for part in (decisions, gates, replay, jobs, growth, startup)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
    parser.add_argument("--scratch", type=Path, help="keep the generated files, 3 GB in all, in this folder")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    # An installed package has its bytecode compiled, which a checkout may not.
    for package in ("gatekeeper", "plugins"):
        compileall.compile_dir(ROOT / package, quiet=1)
    with TemporaryDirectory() as temporary:
        bench = Bench(options.scratch or Path(temporary))
        for name in options.parts or PARTS:
            print(PARTS[name].__doc__, flush=True)
            PARTS[name](bench)


if __name__ == "__main__":
    main()
