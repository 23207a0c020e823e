import io

import pytest

from tests.helpers import ROOT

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
