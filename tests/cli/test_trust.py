import io
import json

import pytest

from tests.helpers import ROOT, write_lines

SIGNALS = ROOT / "captures/support-signals.json"


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ([], 0),
        (["--min-score", 88, "--min-low", 62, "--min-coverage", 0.7], 0),
        (["--min-score", 89], 1),
        (["--min-low", 62.01], 1),
        (["--min-coverage", 0.71], 1),
        (["--min-score", 80, "--strategy", "min"], 1),
        (["--min-score", 0.8], 2),
        (["--min-low", 1], 2),
        (["--min-score", 0, "--min-low", 1.5], 0),
        (["--min-coverage", 70], 2),
        (["--min-score", "nan"], 2),
    ],
)
def test_exit_codes(cli, options, code):
    assert cli("trust", SIGNALS, *options).code == code


def test_nothing_measured_is_null_and_exits_with_3(cli, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b'[{"name": "a", "label": "skipped"}]')))
    ran = cli("trust", "-", "--format", "json", "--min-score", 0)
    assert (ran.code, ran.json["score"], ran.json["gates"]["passed"]) == (3, None, False)


def test_other_commands_reports_weigh_one_each(cli, tmp_path):
    run, chat = ROOT / "captures/refund-run.jsonl", ROOT / "captures/refund-chat.jsonl"
    commands = {
        "fidelity": ["--agent-trace", run, "--chat-trace", chat],
        "contract": [run, "--contract", ROOT / "captures/refund-contract.toml"],
    }
    for name, arguments in commands.items():
        (tmp_path / name).write_text(cli(name, *arguments, "--format", "json").out)
    report = cli("trust", *tmp_path.iterdir(), "--format", "json").json
    assert (report["schema"], report["score"], report["coverage"]) == ("gatekeeper.trust/1", 94.5, 1)


def test_a_name_stays_text(cli, tmp_path):
    (path := tmp_path / "s.json").write_text('[{"name": "[red]\\u001b[2J", "score": 1}]')
    out = cli("trust", path).out
    assert "[red]" in out
    assert "\x1b" not in out


@pytest.mark.parametrize(
    ("part", "key", "words"),
    [("envelope", "skipped_files", "2 in no known format"), ("summary", "stray_results", "answer no call: 2")],
)
@pytest.mark.parametrize("command", ["check", "replay"])
def test_what_a_report_passed_over_is_shown_and_lowers_the_coverage(cli, tmp_path, command, part, key, words):
    policy = ROOT / "policies/support.toml"
    options = ["--policy", policy] if command == "check" else ["--baseline", policy, "--candidate", policy]
    report = cli(command, ROOT / "captures/support.jsonl", *options, "--format", "json").json
    (path := tmp_path / "r.json").write_text(json.dumps(report))
    whole = cli("trust", path, "--format", "json").json
    report[part][key] = 2
    path.write_text(json.dumps(report))
    result, calls = cli("trust", path, "--format", "json").json, report["summary"]["calls"]
    assert (result["score"], result["coverage"]) == (whole["score"], pytest.approx(calls / (calls + 2)))
    assert words in result["excluded"][0]["note"]


@pytest.mark.parametrize(
    ("missing", "options", "shown"),
    [(5, [], "16.7%"), (5, ["--min-coverage", 0.167], "16.6%"), (0.0001, [], "99.9%")],
)
def test_coverage_is_rounded_but_never_up_to_a_threshold(cli, tmp_path, missing, options, shown):
    signals = [{"name": "a", "score": 1}, {"name": "b", "score": 0, "weight": missing, "label": "skipped"}]
    assert f"Coverage {shown}" in cli("trust", write_lines(tmp_path / "s.json", signals), *options).out


def test_unnoticed_mutations_lower_the_score(cli, tmp_path):
    contract = ROOT / "captures/support-contract.toml"
    ran = cli("contract", ROOT / "captures/refund-run.jsonl", "--contract", contract, "--mutate", "--format", "json")
    assert "Trust 11.11 of 100" in cli("trust", write_lines(tmp_path / "m.json", ran.out)).out


def test_a_suites_coverage_counts_unsupported_records_and_skipped_files(cli, tmp_path):
    (tmp_path / "runs").mkdir()
    write_lines(tmp_path / "runs/a.jsonl", {"tool": "a", "result": "ok"}, {"type": "unsupported", "kind": "odd"})
    write_lines(tmp_path / "runs/b.json", {"colour": "red"})
    write_lines(tmp_path / "c.toml", "max_calls = 1")
    suite = write_lines(tmp_path / "s.toml", 'captures = ["runs"]', "[[stage]]", 'type = "contract"', 'file = "c.toml"')
    assert "coverage 33.3%" in cli("suite", suite).out
