"""Inputs and options with which the gate must not pass quietly, and what people type at a first try."""

import bz2
import io
import lzma
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from gatekeeper._authoring.sweep_values import round_step
from gatekeeper._report.escaping import escape, shell_words
from tests.helpers import ROOT, policy_text, write_lines

SAME = ["--baseline", "support.toml", "--candidate", "support.toml"]
CHANGE = ["replay", "logs", "--baseline", "support.toml", "--candidate", "support-proposed.toml"]
CALL = {"session": "s", "tool": "read", "id": "1", "arguments": {}}
RESULT = {"type": "result", "session": "s", "id": "1", "result": "text"}


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("logs").mkdir()
    shutil.copy(ROOT / "captures/support.jsonl", "logs")
    for name in ("support.toml", "support-proposed.toml"):
        shutil.copy(ROOT / "policies" / name, name)
    Path("forbid.toml").write_text(policy_text({"type": "forbidden_tool"}))
    ask = '[[gate]]\ntype = "forbidden_tool"\naction = "ask"\n'
    Path("both.toml").write_text(ask + '[[result_gate]]\ntype = "pattern"\npattern = "text"\n')


def zipped(content):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("calls.jsonl", content)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("pack", "advice"),
    [
        (lzma.compress, "xz; unpack"),
        (bz2.compress, "bzip2; unpack"),
        (zipped, "zip; unpack"),
        (lambda _: b"\x28\xb5\x2f\xfd\x20\x00\x01\x00\x00", "zstd; unpack"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "git lfs pull"),
    ],
)
def test_a_file_that_stands_for_a_capture_is_unreadable(cli, pack, advice):
    Path("logs/more").write_bytes(pack(Path("logs/support.jsonl").read_bytes()))
    ran = cli("replay", "logs", *SAME, "--fail-on", "any")
    assert (ran.code, advice in ran.err, "Failed on unreadable." in ran.out) == (1, True, True)
    named = cli("replay", "logs/more", *SAME)
    assert (named.code, advice.split()[-1] in named.err) == (2, True)


@pytest.mark.parametrize("format", ["text", "json", "markdown", "junit", "html"])
def test_every_format_counts_skipped_files(cli, format):
    Path("logs/README").write_text("Notes\n")
    ran = cli("replay", "logs", *SAME, "--fail-on", "any", "--format", format)
    assert (ran.code, bool(re.search('Skipped: 1 file|"skipped_files": 1', ran.out))) == (0, True)


@pytest.mark.parametrize(("rules", "code"), [("any", 1), ("any,stray_results=1", 0)])
def test_a_stray_result_needs_a_budget(cli, rules, code):
    write_lines(Path("calls.jsonl"), CALL, RESULT | {"id": "other"})
    ran = cli("replay", "calls.jsonl", "--baseline", "both.toml", "--candidate", "both.toml", "--fail-on", rules)
    assert ran.code == code


def test_a_time_filter_that_keeps_only_untimed_calls_is_no_pass(cli):
    write_lines(Path("logs/untimed.jsonl"), CALL)
    ran = cli("replay", "logs", *SAME, "--fail-on", "any", "--since", "2090-01-01")
    assert (ran.code, "has a recorded time" in ran.err) == (3, True)


def test_a_call_and_its_result_are_counted_and_accepted_apart(cli):
    write_lines(Path("calls.jsonl"), CALL, RESULT)
    replay = ["replay", "calls.jsonl", "--candidate", "both.toml"]
    assert "1 of 1 call and 1 result change" in cli(*replay, "--write-accepted", "ok.toml").out
    assert cli(*replay, "--accept", "ok.toml", "--fail-on", "any").code == 0
    Path("ok.toml").write_text(Path("ok.toml").read_text().replace('stage = "result"', ""))
    report = cli(*replay, "--accept", "ok.toml", "--format", "json").json
    assert [row.get("accepted") for row in report["divergences"]] == [True, None]


@pytest.mark.parametrize(("text", "code"), [("Notes\n", 2), ('name = "a policy"\n', 2), ("", 0)])
def test_only_a_list_is_replaced_by_a_list(cli, text, code):
    Path("there").write_text(text)
    assert cli(*CHANGE, "--write-accepted", "there").code == code
    assert (Path("there").read_text() == text) == bool(code)


@pytest.mark.parametrize("name", ["::error::x", " ::stop-commands::x", "a ##[error]x", "word " * 14 + "::Error a=b::x"])
def test_captured_text_is_no_command_to_a_ci_runner(cli, name):
    write_lines(Path("calls.jsonl"), CALL | {"session": name, "tool": name})
    assert not re.search(r"(?im)^\s*::|::error|##\[", cli("replay", "calls.jsonl", "--candidate", "forbid.toml").out)
    command = escape(shell_words(["printf", "%s", name]))
    assert subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout == name


def test_ordinary_colons_are_left_alone():
    assert escape("shop::orders::get at [::1]") == "shop::orders::get at [::1]"


def test_long_names_are_cut_but_for_json_and_commands(cli):
    write_lines(Path("calls.jsonl"), CALL | {"session": "S" * 3000, "tool": "T" * 3000})
    replay = ["replay", "calls.jsonl", "--candidate", "forbid.toml"]
    report, command = cli(*replay).out.split("To see why:")
    assert (len(report) < 1500, "S" * 3000 in command) == (True, True)
    assert cli(*replay, "--format", "json").json["divergences"][0]["tool"] == "T" * 3000
    assert ">" + "T" * 300 not in cli(*replay, "--format", "html").out


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        ([*CHANGE, "--fail-on", "loosened|tightened"], 1, "Failed on loosened, tightened."),
        ([*CHANGE, "--by", "a", "--by=b"], 2, "--by can be given only once"),
        ([*CHANGE, "--tool", "issue_refund,change_adress"], 0, "no tool matches 'change_adress'"),
        ([*CHANGE, "--format", "md"], 2, "'--format': 'md' is not one of"),
        ([*CHANGE, "-o", "report.md", "-j", "1"], 0, "5 of 22 calls change"),
        (["replay", "logs", "--candidate", "support.toml", "--fail-on", "loosened"], 2, "without a baseline"),
        (["replay", "logs", "--candidate", "support.toml", "--baseline", ""], 2, "name is empty"),
        (["replay", "logs", "--candidate", "support.toml", "--baseline", "main"], 2, "main:policies/"),
        (["lint", "logs/"], 2, "logs/*.toml"),
        (["test", "logs/"], 2, "logs/*.toml"),
        (["suggest", "logs", "--allowance", "2%"], 0, "Suggested"),
        (["suggest", "logs", "--allowance", "2"], 2, "0.02 or 2%"),
        (
            ["sweep", "logs", "--policy=support.toml", "--gate=refund-cap", "--setting=max", "--from=0", "--to=1000"],
            0,
            "950",
        ),
    ],
)
def test_a_first_guess_works_or_is_put_right(cli, arguments, code, text):
    ran = cli(*arguments)
    assert (ran.code, text in ran.out + ran.err) == (code, True)


@pytest.mark.parametrize(("start", "stop", "step"), [(0, 1000, 50), (1, 5, 1), (0.1, 0.9, 0.05), (3, 3, 1)])
def test_a_round_step(start, stop, step):
    assert round_step(start, stop) == step


def test_explaining_piped_input_needs_it_again(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("logs/support.jsonl").read_bytes())))
    assert "pipe the same input in again" in cli("check", "-", "--policy", "forbid.toml").out
