import json
import shlex

import pytest

from tests.helpers import ROOT, policy_text, write_lines

SUPPORT = [
    "captures/support.jsonl",
    "--baseline",
    "policies/support.toml",
    "--candidate",
    "policies/support-proposed.toml",
]
CHECK = ["captures/support.jsonl", "--policy", "policies/support-proposed.toml"]
POLICY_FLAGS = {"replay": "--candidate", "check": "--policy", "explain": "--policy"}


@pytest.fixture(autouse=True)
def in_checkout(monkeypatch):
    monkeypatch.chdir(ROOT)


@pytest.fixture
def forbid(tmp_path):
    (tmp_path / "forbid.toml").write_text(policy_text({"type": "forbidden_tool", "tools": ["drop*"]}))
    return tmp_path / "forbid.toml"


def test_replay_opens_with_the_answer_and_fits_80_columns(cli):
    ran = cli("replay", *SUPPORT)
    lines = ran.out.splitlines()
    assert (ran.code, ran.err, lines[0]) == (0, "", "5 of 22 calls change, in 5 of 8 sessions.")
    assert [line for line in lines if len(line) > 80 and "gatekeeper explain" not in line] == []


def test_replay_as_json_has_the_documented_fields_and_the_same_bytes_each_time(cli):
    ran = cli("replay", *SUPPORT, "--format", "json")
    row = ran.json["divergences"][0]
    assert ran.out == cli("replay", *SUPPORT, "--format", "json").out
    assert (ran.json["schema"], ran.json["envelope"]["inputs"][0]["format"]) == ("gatekeeper.replay/1", "native")
    assert {key: value for key, value in row.items() if key not in ("baseline", "candidate")} == {
        "ref": "ticket-81#2",
        "session": "ticket-81",
        "index": 2,
        "id": "c2",
        "tool": "issue_refund",
        "stage": "call",
        "change": "tightened",
        "arguments_changed": False,
        "after_divergence": False,
    }


@pytest.mark.parametrize("output_format", ["text", "json"])
@pytest.mark.parametrize("command", [["replay", *SUPPORT], ["check", *CHECK]], ids=["replay", "check"])
def test_values_appear_only_when_asked_for(cli, command, output_format):
    assert "lena@example.net" not in cli(*command, "--format", output_format).out
    assert "lena@example.net" in cli(*command, "--format", output_format, "--show-values").out


def test_rows_are_capped(cli):
    out = cli("replay", *SUPPORT, "--limit", 1).out
    assert "the first 1 of 5" in out
    assert "ticket-83#4" not in out


def test_the_printed_command_explains_the_row(cli, tmp_path, forbid):
    capture = write_lines(tmp_path / "my calls.jsonl", {"session": "it's #1; $(x)", "tool": "drop"})
    words = shlex.split(cli("replay", capture, "--candidate", forbid).out.splitlines()[-1])
    assert cli(*words[1:]).out.startswith("it's #1; $(x)#1  drop  block")


def test_explain_shows_gates_not_reached_and_can_hide_values(cli):
    shown, hidden = cli("explain", *CHECK).out, cli("explain", *CHECK, "--no-show-values").out
    assert "refund-budget  not reached  support-proposed.toml:32" in shown
    assert ("A-1041" in shown, "A-1041" in hidden) == (True, False)


@pytest.mark.parametrize(
    ("ref", "message"),
    [
        ("ticket-81#9", "has no call 9: its last is 3"),
        ("tiket-81#1", "did you mean 'ticket-81'?"),
        ("3", "SESSION#INDEX"),
    ],
)
def test_explain_says_what_is_wrong_with_a_ref(cli, ref, message):
    ran = cli("explain", *CHECK, "--call", ref)
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


@pytest.mark.parametrize("command", POLICY_FLAGS)
def test_captured_text_stays_text_in_the_terminal(cli, tmp_path, forbid, command):
    text = "drop\x1b[2J[bold]:smile:\u202e\ud800\n"
    capture = write_lines(tmp_path / "a.jsonl", {"session": text, "tool": text, "arguments": {text: text}})
    out = cli(command, capture, POLICY_FLAGS[command], forbid, "--show-values").out
    assert "drop\\x1b[2J[bold]:smile:\\u202e\\ud800\\n#1" in out
    assert not {"\x1b", "\u202e"} & set(out)


def test_json_stays_valid_whatever_was_captured(cli, tmp_path, forbid):
    capture = write_lines(tmp_path / "a.jsonl", '{"tool": "drop", "arguments": {"a": NaN, "b": "\\ud800"}}')
    out = cli("check", capture, "--policy", forbid, "--format", "json", "--show-values").out
    assert json.loads(out, parse_constant=pytest.fail)["verdicts"][0]["arguments"] == {"a": "NaN", "b": "\ud800"}


@pytest.mark.parametrize(("command", "unreadable_code"), [("replay", 0), ("check", 1), ("explain", 0)])
def test_bad_input_gets_one_message_and_its_exit_code(cli, tmp_path, forbid, command, unreadable_code):
    good = write_lines(tmp_path / "good.jsonl", {"tool": "read"})
    cut = write_lines(tmp_path / "cut.jsonl", {"tool": "read"}, '{"tool": "dr')
    empty, bad = write_lines(tmp_path / "empty.jsonl"), write_lines(tmp_path / "bad.toml", "nam = 1")
    for capture, policy, code, message in [
        (good, forbid, 0, ""),
        (tmp_path / "absent", forbid, 2, f"error: {tmp_path / 'absent'}: no such file or directory\n"),
        (good, bad, 2, f"error: {bad}:1: unknown key 'nam'\nhint: did you mean 'name'?\n"),
        (empty, forbid, 3, f"error: nothing to evaluate: there are no tool calls in {empty}\n"),
        (cut, forbid, unreadable_code, f"warning: {cut}:2: unreadable record: not valid JSON: it is cut off\n"),
    ]:
        ran = cli(command, capture, POLICY_FLAGS[command], policy)
        assert (ran.code, ran.err) == (code, message)


def test_check_fails_when_a_call_is_stopped(cli):
    ran = cli("check", *CHECK, "--format", "json")
    assert (ran.code, len(ran.json["verdicts"]), ran.json["summary"]["block"]) == (1, 22, 4)


def test_test_reports_failures_and_gates_without_examples(cli, tmp_path, forbid):
    example = {"tool": "pay", "arguments": {"amount": 5}, "expect": "block"}
    gates = [
        {"type": "argument_limit", "arg": "amount", "max": 5, "examples": [example]},
        {"type": "budget", "max_calls": 9},
    ]
    ran = cli("test", write_lines(tmp_path / "wrong.toml", policy_text(*gates)))
    assert ran.code == 1
    assert "expected block, got allow" in " ".join(ran.out.split())
    assert "gates with no examples: budget-1" in ran.out
    assert cli("test", forbid).code == 3


def test_a_conversion_gives_the_same_verdicts(cli, tmp_path):
    converted = write_lines(tmp_path / "native.jsonl", cli("convert", CHECK[0]).out)
    original, again = (cli("check", capture, *CHECK[1:], "--format", "json").json for capture in (CHECK[0], converted))
    assert again["verdicts"] == original["verdicts"]


def test_gates_and_formats_list_what_is_installed(cli):
    (budget,) = cli("gates", "budget", "--format", "json").json["gates"]
    assert "max_total" in [setting["name"] for setting in budget["settings"]]
    assert "tau-bench" in cli("formats").out
    assert "did you mean 'budget'?" in cli("gates", "budgte").err


def test_a_second_policy_is_refused_and_not_dropped(cli):
    ran = cli("check", *CHECK, "--policy=policies/support.toml")
    assert (ran.code, ran.out, ran.err.splitlines()[0]) == (2, "", "error: --policy can be given only once")


@pytest.mark.parametrize("name", ["export.csv", "export.txt"])
def test_a_table_of_calls_in_a_folder_is_not_a_pass(cli, tmp_path, forbid, name):
    write_lines(tmp_path / "a.jsonl", {"tool": "read"})
    write_lines(tmp_path / "notes.txt", "The tool, its arguments and the rest")
    assert cli("check", tmp_path, "--policy", forbid).code == 0
    write_lines(tmp_path / name, "session,tool,arguments", "s,drop,{}")
    assert cli("check", tmp_path, "--policy", forbid).code == 1


def test_a_failing_example_is_called_by_its_name(cli, tmp_path):
    examples = [{"name": "ticket-4#2", "tool": "rm", "expect": "allow"}]
    (file := tmp_path / "p.toml").write_text(
        policy_text({"type": "forbidden_tool", "tools": "rm", "examples": examples})
    )
    assert "example 1 (ticket-4#2)" in " ".join(cli("test", file).out.split())


def test_calls_of_an_unknown_format_in_a_folder_are_not_a_pass(cli, tmp_path, forbid):
    write_lines(tmp_path / "a.jsonl", {"tool": "read"})
    assert cli("check", tmp_path, "--policy", forbid).code == 0
    write_lines(tmp_path / "b.jsonl", {"function": "drop", "args": {}})
    ran = cli("check", tmp_path, "--policy", forbid)
    assert (ran.code, "b.jsonl:1: unreadable record: it looks like a tool call" in ran.err) == (1, True)
