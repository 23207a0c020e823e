import os
import subprocess
import sys

import pytest

from tests.helpers import policy_text, write_lines

CAP = {"id": "cap", "type": "argument_limit", "tools": "pay", "arg": "n", "min": 0, "max": 5}
SWEEP = ("sweep", "calls.jsonl", "--policy", "p.toml", "--gate", "cap", "--setting", "max")
COMMANDS = [
    ("lint", "p.toml", "calls.jsonl"),
    ("coverage", "calls.jsonl", "--policy", "p.toml"),
    (*SWEEP, "--values", "1"),
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.toml").write_text(policy_text(CAP, {"id": "few", "type": "budget", "tools": "pay", "max_calls": 9}))
    (tmp_path / "bad.toml").write_text(policy_text(CAP | {"tools": "pai"}))
    (tmp_path / "noted.toml").write_text(policy_text(CAP | {"tools": ["pay", "Bash"]}))
    calls = [{"tool": "pay", "arguments": {"n": n}, "session": f"s{n}"} for n in (2, 4, 6, 8)]
    write_lines(tmp_path / "calls.jsonl", *calls, {"tool": "[red]\x1b[2J", "arguments": {}, "session": "s2"})


@pytest.mark.parametrize("capture", [("calls.jsonl",), ("--capture", "calls.jsonl")])
def test_lint_fails_on_findings_and_not_on_notes(cli, capture):
    ran = cli("lint", "p.toml", "bad.toml", *capture)
    assert (ran.code, ran.out.splitlines()[0]) == (1, "1 finding in 2 policies.")
    assert "bad.toml:1: error: unknown-tool\n" in ran.out
    assert "hint: did you mean 'pay'?" in ran.out
    ran = cli("lint", "noted.toml", *capture)
    assert (ran.code, ran.out.splitlines()[0]) == (0, "No findings, and 1 note in noted.toml.")


def test_schema_is_json(cli):
    assert "gate.budget" in cli("schema").json["definitions"]


def test_coverage_keeps_tool_names_as_text(cli):
    ran = cli(*COMMANDS[1])
    assert ran.out.startswith(
        "1 of 2 gates fired on 5 calls in 4 sessions.\nNo gate covers 1 of 2 tools, with 1 call.\n"
    )
    assert "  few  passed 4 calls\n" in ran.out
    assert "  [red]\\x1b[2J  1 call\n" in ran.out


def test_sweep_does_not_call_unknowns_no_change(cli, tmp_path):
    write_lines(tmp_path / "calls.jsonl", {"tool": "pay"})
    assert cli(*SWEEP, "--values", "1").out.splitlines()[1].startswith("Up to 1 call could not be judged")


def test_sweep_reads_a_pipe_and_draws_in_ascii_where_it_must(tmp_path):
    ran = subprocess.run(
        [sys.executable, "-m", "gatekeeper", "sweep", "-", *SWEEP[2:], "--from", "1", "--to", "9", "--step", "8"],
        input=(tmp_path / "calls.jsonl").read_text(),
        capture_output=True,
        text=True,
        env=os.environ | {"PYTHONIOENCODING": "ascii", "COLUMNS": "80"},
    )
    assert [row.split() for row in ran.stdout.splitlines()[5:8]] == [
        ["1", "4", "#" * 17, "4", "#" * 17, "4"],
        ["5", "2", "#" * 9, "2", "#" * 9, "2", "current"],
        ["9", "0", "0", "0"],
    ]


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ((), "give either --from and --to, or --values"),
        (("--values", "1", "--step", "1"), "give either"),
        (("--values", "1,000"), "'000' is not a usable number"),
        (("--values", "nan"), "'nan' is not a usable number"),
        (("--values", ","), "no values"),
        (("--values", "-1"), "'min' (0) is above 'max' (-1)"),
        (("--from", "2", "--to", "1"), "above its end"),
        (("--from", "1", "--to", "2", "--step", "0"), "the step cannot be 0"),
        (("--from", "1", "--to", "1e99", "--step", "1"), "at most 250 values"),
        (("--values", "1", "--gate", "cab"), "did you mean 'cap'?"),
        (("--values", "1", "--setting", "arg"), "no numeric setting 'arg'"),
        (("--values", "1.5", "--gate", "few", "--setting", "max_calls"), "a whole number"),
    ],
)
def test_sweep_refuses(cli, more, problem):
    ran = cli(*SWEEP, *more)
    assert (ran.code, ran.out) == (2, "")
    assert problem in ran.err


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_lost_records_and_no_calls(cli, tmp_path, command):
    write_lines(tmp_path / "calls.jsonl", {"tool": "pay", "arguments": {"n": 1}}, "{oops")
    ran = cli(*command, "--format", "json")
    assert (ran.json["schema"], ran.json["summary"]["unreadable"]) == (f"gatekeeper.{command[0]}/1", 1)
    assert "calls.jsonl:2: unreadable record" in ran.err
    assert "1 record could not be read" in cli(*command).out
    write_lines(tmp_path / "calls.jsonl", {"type": "message", "role": "user", "text": "hello"})
    assert cli(*command)[:2] == (3, "")
