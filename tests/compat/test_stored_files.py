"""A release's policies, accepted lists, contracts, suites, signals and reports mean what they meant."""

import json
import subprocess
import tomllib

import pytest

from tests.compat.listing.reports import run
from tests.compat.stored import cut_to, lasting, with_plugin


def test_policies_pass_all_their_examples(released, cli):
    for policy, expectations in json.loads((released / "expectations.json").read_text()).items():
        summary = cli("test", policy, "--format", "json").json["summary"]
        assert (summary["expectations"], summary["failed"]) == (expectations, 0), policy


@pytest.mark.parametrize(
    ("accepted", "capture", "baseline", "candidate"),
    [
        ("accepted.toml", "captures/support.jsonl", "policies/support.toml", "policies/support-proposed.toml"),
        ("live/accepted.toml", "live/plain.jsonl", "inputs/stateful.toml", "inputs/shadow.toml"),
    ],
)
def test_an_accepted_list_accepts_every_row(released, cli, accepted, capture, baseline, candidate):
    change = ["replay", capture, "--baseline", baseline, "--candidate", candidate, "--format", "json"]

    review = cli(*change, "--fail-on", "any,unknown=100%,gaps=100%", "--accept", accepted).json["review"]

    entries = tomllib.loads((released / accepted).read_text())["accepted"]
    assert (review["passed"], review["accepted"], review["stale"]) == (True, len(entries), [])


def test_reports_and_signal_files_give_the_released_scores(released, cli):
    for file, then in lasting(json.loads((released / "scores.json").read_text())).items():
        assert cut_to(then, lasting(cli("trust", file, "--format", "json").json)) == then, file


def test_contracts_and_suites_give_the_released_reports(released):
    for file, command in json.loads((released / "reports/commands.json").read_text()).items():
        if command.startswith(("contract", "suite")):
            then = lasting(json.loads((released / file).read_text()))
            assert cut_to(then, lasting(json.loads(run(f"{command} --format json")[1]))) == then, command


def test_the_example_plugin_reads_and_judges(released, programs):
    (released / "short.toml").write_text('[[gate]]\ntype = "max_length"\narg = "text"\nmax = 3\n')
    records = [{"ticket": 7, "operation": "say", "params": {"text": text}, "ok": True} for text in ("abc", "abcd")]
    (released / "audit.jsonl").write_text("\n".join(map(json.dumps, records)))

    ran = subprocess.run(
        [programs / "gatekeeper", "check", "audit.jsonl", "--policy", "short.toml", "--all", "--format", "json"],
        env=with_plugin(released / "plugins/example", "gatekeeper_example"),
        capture_output=True,
        text=True,
    )

    assert ran.returncode == 1, ran.stderr
    verdicts = [(row["ref"], row["verdict"]["action"]) for row in json.loads(ran.stdout)["verdicts"]]
    assert verdicts == [("ticket-7#1", "allow"), ("ticket-7#2", "block")]
