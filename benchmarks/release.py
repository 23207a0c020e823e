"""This checkout beside the first release, in turns within one run: release.py [--traffic FOLDER] [PART...]"""

import argparse
import compileall
import gzip
import json
import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import synthetic
from hook import CALLS, event
from measuring import JSON_LOOP, best_of, cost, report

from gatekeeper import convert, read_capture

ROOT = Path(__file__).parent.parent
RELEASE = "5c4621a"
_LIVE_CHECKS = """
import sys, time
from gatekeeper import Policy, ToolCall
policy = Policy.load(sys.argv[1])
calls = [ToolCall("pay", {"amount": 1 + number % 90, "order": f"A{number}"}, f"c{number}") for number in range(20)]
start = time.process_time()
for _ in range(500):
    session = policy.session()
    assert all(session.check(call).action == "allow" for call in calls)
print((time.process_time() - start) / 10_000)
"""
_HOOK = "from gatekeeper._cli.hook import main; main()"
_LIVE_GATES = {
    "budget": 'type = "budget"\ntools = ["pay"]\narg = "amount"\nmax_total = 5000',
    "cel": 'type = "cel"\ntools = ["pay"]\nexpression = \'args.amount > 100 && args.order.startsWith("A")\'',
}


class BothVersions:
    def __init__(self, scratch, traffic):
        self.scratch, self.traffic = scratch, traffic
        (release := scratch / RELEASE).mkdir(exist_ok=True)
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
        if archive.returncode:
            raise SystemExit(f"this clone lacks the commit {RELEASE}")
        subprocess.run(["tar", "-x", "-C", release], input=archive.stdout, check=True)
        for root in (release, ROOT):
            for package in ("gatekeeper", "plugins"):
                compileall.compile_dir(root / package, quiet=1)
        self.pythons = [
            ["env", f"PYTHONPATH={root}{os.pathsep}{root / 'plugins'}", sys.executable, "-P"]
            for root in (release, ROOT)
        ]

    def replay(self, capture, pair, target, rounds=3, todays_pair=None):
        runs = [_replaying(python, capture, *pair) for python in self.pythons]
        runs.append(partial(cost, sys.executable, "-c", JSON_LOOP, capture))
        runs += [_replaying(self.pythons[1], capture, *todays_pair)] if todays_pair else []
        old, new, floor, *today = best_of(rounds, *runs, key=lambda used: used.cpu)
        rows = [[_outcome(row) for row in json.loads(each.output)["divergences"]] for each in (old, new)]
        if rows[0] != rows[1] or not rows[0]:
            raise SystemExit(f"the release finds {len(rows[0])} changes, and this checkout {len(rows[1])} or others")
        calls = json.loads(new.output)["summary"]["calls"]
        report(
            f"{calls:,} calls, of which the same {len(rows[0]):,} change", f"{new.cpu:.2f} s", f"was {old.cpu:.2f} s"
        )
        report("times as fast as the release", f"{old.cpu / new.cpu:.2f}", target)
        report("CPU against a json.loads loop", f"{new.cpu / floor.cpu:.1f}", f"was {old.cpu / floor.cpu:.1f}")
        report("peak memory", f"{new.peak_mb:.0f} MB", f"was {old.peak_mb:.0f} MB")
        for each in today:
            report("with today's policy: times as fast as the release", f"{old.cpu / each.cpu:.2f}", target)
            report("with today's policy: CPU against a json.loads loop", f"{each.cpu / floor.cpu:.1f}", "")

    def replay_edit(self, records, copies, policy, edit, target, rounds=3):
        """Each copy has sessions of its own. Both versions run the release's policy, and this one its own as well."""
        capture = self.scratch / f"{Path(policy).stem}.jsonl"
        shutil.copytree(ROOT / "policies", self.scratch / "today/policies", dirs_exist_ok=True)
        with capture.open("w") as file:
            for copy in range(copies):
                own = (each | {"session": f"{copy} {each['session']}"} for each in records if "session" in each)
                file.writelines(json.dumps(each) + "\n" for each in own)
        released, todays = (_with_edit(self.scratch / root / "policies" / policy, edit) for root in (RELEASE, "today"))
        self.replay(capture, released, target, rounds, todays)


def _with_edit(baseline, edit):
    (candidate := baseline.with_stem(f"{baseline.stem}-edited")).write_text(baseline.read_text().replace(*edit, 1))
    return baseline, candidate


def _replaying(python, capture, baseline, candidate):
    words = ["-m", "gatekeeper", "replay", capture, "--baseline", baseline, "--candidate", candidate]
    return partial(cost, *python, *words, "--jobs", 1, "--format", "json")


def _outcome(row):
    return row["ref"], row["change"], [(row[side]["action"], row[side]["gate"]) for side in ("baseline", "candidate")]


def stateless(both):
    """200,000 synthetic calls under 20 stateless gates, of which three are changed"""
    synthetic.write(folder := both.scratch / "synthetic", 200_000)
    both.replay(folder / "calls.jsonl", (folder / "baseline.toml", folder / "candidate.toml"), "at least 1", 5)


def live(both):
    """Session.check under one gate, as a share of the release's cost"""
    for name, settings in _LIVE_GATES.items():
        (policy := both.scratch / f"{name}.toml").write_text(f"[[gate]]\n{settings}\n")
        runs = (partial(cost, *python, "-c", _LIVE_CHECKS, policy) for python in both.pythons)
        old, new = (float(each.output) for each in best_of(7, *runs, key=lambda used: float(used.output)))
        report(f"{name}: {new * 1e6:.1f} µs against {old * 1e6:.1f} µs", f"{new / old:.2f}", "at most 0.5; aim 0.25")


def hook(both):
    """One run of the hook under each version's own coding policy, as a share of the release's cost"""
    for tool in CALLS:
        runs = []
        for python, root in zip(both.pythons, (both.scratch / RELEASE, ROOT), strict=True):
            state = mkdtemp(dir=both.scratch)
            flags = ["--host", "claude-code", "--policy", root / "policies/coding-agent.toml", "--state", state]
            sent = event("PreToolUse", "s", tool, 1, str(both.scratch))
            runs.append(partial(cost, *python, "-c", _HOOK, *flags, given=sent))
        old, new = best_of(31, *runs, key=lambda used: used.cpu)
        report(
            f"{tool}: {new.cpu * 1e3:.0f} ms against {old.cpu * 1e3:.0f} ms", f"{new.cpu / old.cpu:.2f}", "at most 1"
        )


def airline(both):
    """policies/airline.toml against a one-line edit, over tau-bench's runs repeated 20 times"""
    records = list(map(json.loads, convert(read_capture(both.traffic / "corpus/tau-bench/gpt-4o-airline.json"))))
    both.replay_edit(
        records,
        20,
        "airline.toml",
        ("size(decoded(args.passengers)) > 5", "size(decoded(args.passengers)) > 1"),
        "2.5; aim 5",
    )


def workspace(both):
    """policies/agentdojo/workspace.toml against a one-line edit, over AgentDojo's runs repeated 10 times"""
    records = list(map(json.loads, (both.traffic / "bench/agentdojo/workspace.jsonl").read_bytes().splitlines()))
    edit = '"delete_file", "delete_email", ', '"delete_email", '
    both.replay_edit(records, 10, "agentdojo/workspace.toml", edit, "8; aim 20", rounds=2)


def coding(both):
    """policies/coding-agent.toml against a one-line edit, over mini-swe-agent's commands"""
    lines = gzip.decompress((both.traffic / "bench/commands/swe-bench.jsonl.gz").read_bytes()).splitlines()
    both.replay_edit(list(map(json.loads, lines)), 1, "coding-agent.toml", ("\nask = [", '\nask = ["pip",'), "2; aim 4")


SYNTHETIC, REAL = (stateless, live, hook), (airline, workspace, coding)


def main():
    parts = {part.__name__: part for part in (*SYNTHETIC, *REAL)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}")
    parser.add_argument(
        "--traffic", type=Path, help="a folder with the public traffic: see docs/reference/performance.md"
    )
    parser.add_argument("--scratch", type=Path, help="keep the generated files in this folder")
    options = parser.parse_args()
    possible = [part.__name__ for part in (*SYNTHETIC, *(REAL if options.traffic else ()))]
    if unknown := set(options.parts) - set(possible):
        parser.error(f"no such part, or it needs --traffic: {', '.join(unknown)}")
    with TemporaryDirectory() as temporary:
        both = BothVersions(options.scratch or Path(temporary), options.traffic)
        for name in options.parts or possible:
            print(parts[name].__doc__, flush=True)
            parts[name](both)


if __name__ == "__main__":
    main()
