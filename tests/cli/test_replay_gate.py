import io
import json
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from gatekeeper._cli.replaying import reports
from gatekeeper._replay import replaying
from tests.helpers import ROOT, policy_text, write_lines

POLICIES = ["--baseline", "support.toml", "--candidate", "support-proposed.toml"]
SUPPORT = ["replay", "support.jsonl", *POLICIES]
FORMATS = ["text", "json", "markdown", "junit", "html"]
NASTY = [
    "<img src=x onerror=f()></details>",
    "@someone #12 https://example.com [a](b) ![c](d) **e** :smile:",
    "a|b\\|c\\\\|d\\",
    "`a`` ``` `",
    "a\n\n# b\r\x1b[2J\x00\ufffe\ud800]]>&amp;",
]


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    for name in ("captures/support.jsonl", "policies/support.toml", "policies/support-proposed.toml"):
        shutil.copy(ROOT / name, tmp_path)
    (tmp_path / "forbid.toml").write_text(policy_text({"type": "forbidden_tool"}))
    monkeypatch.chdir(tmp_path)


def forbidding(names):
    """The arguments that replay a blocked call for each name, which stands wherever captured text can."""
    sessions = [{"type": "session", "session": name, "labels": {"kind": name}} for name in names]
    calls = [{"session": name, "tool": name, "arguments": {name: name}} for name in names]
    write_lines(Path("calls.jsonl"), *sessions, *calls)
    return ["replay", "calls.jsonl", "--candidate", "forbid.toml", "--by", "kind", "--show-values", "--fail-on", "any"]


@pytest.mark.parametrize(
    ("format", "rule", "cause"),
    [
        ("text", "tightened=10%        3         2  FAILED", "max changed from 1000 to 500 (support-proposed.toml:26)"),
        ("json", '"budget": "10%"', "max changed from 1000 to 500 (support-proposed.toml:26)"),
        ("markdown", "| `tightened=10%` | 3 | 2 | FAILED |", "`max` changed from `1000` to `500`"),
        ("junit", "tightened=10%: 3 found, 2 allowed, FAILED", "max changed from 1000 to 500"),
        ("html", "tightened=10%: 3 found, 2 allowed, FAILED", "max changed from 1000 to 500"),
    ],
)
def test_every_format_has_the_rules_the_causes_and_the_filters(cli, format, rule, cause):
    ran = cli(*SUPPORT, "--fail-on", "tightened=10%", "--session", "ticket-*", "--format", format)
    assert (ran.code, ran.err) == (1, "")
    assert [text for text in (rule, cause, "ticket-*", "unknown_on_both", "unsupported") if text not in ran.out] == []


@pytest.mark.parametrize(
    ("flags", "code"),
    [
        ([], 0),
        (["--fail-on", "loosened=1"], 0),
        (["--fail-on", "loosened"], 1),
        (["--fail-on", "loosened", "--tool", "issue_*"], 0),
        (["--fail-on", "loosened", "--tool", "nothing"], 3),
        (["--until", "2020-01-01"], 3),
    ],
)
def test_junit_fails_exactly_when_the_command_does(cli, flags, code):
    ran = cli(*SUPPORT, *flags, "--format", "junit")
    root = ElementTree.fromstring(ran.out)
    assert (ran.code, len(root.findall(".//failure")), root.get("failures")) == (code, min(code, 1), str(min(code, 1)))


@pytest.mark.parametrize(
    ("flags", "code", "message"),
    [
        (["--gate", "refund-cpa"], 2, "did you mean 'refund-cap'?"),
        (["--by", "synthetik"], 2, "did you mean 'synthetic'?"),
        (["--label", "synthetik=true"], 3, "did you mean 'synthetic'?"),
        (["--label", "synthetic"], 2, "is not NAME=VALUE"),
        (["--fail-on", "losened"], 2, "did you mean 'loosened'?"),
        (["--accept", "absent.toml"], 2, "absent.toml: no such file"),
    ],
)
def test_a_slip_gives_no_report(cli, flags, code, message):
    ran = cli(*SUPPORT, *flags)
    assert (ran.code, ran.out, message in ran.err) == (code, "", True)


def test_text_says_what_it_was_narrowed_to_and_sets_labels_side_by_side(cli):
    arguments = forbidding(["a", "b"])
    with Path("calls.jsonl").open("a") as file:
        file.write('{"session": "a", "tool": "a", "arguments": {}, "timestamp": "2026-02-01"}\n')
    lines = cli(*arguments, "--label", "kind=a", "--since", "2026-01-01").out.splitlines()
    assert lines[2:4] == [
        "Narrowed to label kind=a; since 2026-01-01.",
        "Untimed: 1 call with no recorded time, which the filter by time kept.",
    ]
    assert ["a", "1", "1", "0", "(0.0%)", "1", "(100.0%)"] in [line.split() for line in lines]


def test_rows_that_fail_a_rule_are_listed_before_others(cli):
    out = cli(*SUPPORT, "--limit", "1", "--fail-on", "rewritten").out
    assert ("ticket-84#2  send_coupon" in out, "ticket-81#2" in out) == (True, False)
    assert cli(*SUPPORT, "--limit", "0").out == cli(*SUPPORT).out


def test_accepting_what_was_written_and_refreshing_it(cli):
    gate, file = [*SUPPORT, "--fail-on", "any", "--accept", "ok.toml"], Path("ok.toml")
    assert cli(*SUPPORT, "--write-accepted", "ok.toml").code == 0
    noted = file.read_text() + 'note = "Agreed."\n'
    file.write_text(noted + '[[accepted]]\nref = "gone#1"\ntool = "t"\nbaseline = "ask"\ncandidate = "allow"\n')
    ran = cli(*gate)
    assert (ran.code, "ok.toml:33: gone#1 t ask -> allow" in ran.out) == (0, True)
    assert [row["accepted"] for row in cli(*gate, "--format", "json").json["divergences"]] == [True] * 5
    cli(*gate, "--write-accepted", "ok.toml", "--tool", "issue_refund")
    assert sorted(file.read_text().splitlines()) == sorted(noted.splitlines())


def test_markdown_keeps_captured_text_in_code_spans_and_in_its_cell(cli):
    tokens = MarkdownIt("commonmark").enable("table").parse(cli(*forbidding(NASTY), "--format", "markdown").out)
    inline = [child for token in tokens for child in token.children or ()]
    prose = " ".join(child.content for child in inline if child.type != "code_inline")
    assert {child.type for child in inline} == {"text", "code_inline", "strong_open", "strong_close"}
    assert [mark for mark in "@<`|#\\" if mark in prose] == []
    assert [token.content for token in tokens if token.type == "html_block"] == [
        "<details><summary>Calls that change: 5</summary>\n",
        "</details>\n",
    ]
    assert set(NASTY[:4]) <= {child.content for child in inline if child.type == "code_inline"}


@pytest.mark.parametrize(
    "filler", ["\U0001f600" * 300, "`" * 300, "|" * 300, ""], ids=["wide", "ticks", "pipes", "short"]
)
def test_markdown_fits_a_comment(cli, filler):
    names = [f"{number}{filler}" for number in range(80 if filler else 300)]
    idle = [{"id": name, "type": "forbidden_tool", "tools": "idle"} for name in names]
    observing = {"type": "forbidden_tool", "mode": "observe"}
    Path("forbid.toml").write_text(policy_text(observing, {"type": "forbidden_tool", "action": "ask"}, *idle))
    entry = '[[accepted]]\nref = "{0}#9"\ntool = "{0}"\nbaseline = "ask"\ncandidate = "allow"\n'
    Path("ok.toml").write_text("".join(map(entry.format, names)))
    flags = [word for at, name in enumerate(names) for word in ("--fail-on", f"any={at}", "--session", f"{at}*")]
    ran = cli(*forbidding(names), *flags, "--accept", "ok.toml", "--limit", "0", "--format", "markdown")
    assert 20_000 < len(ran.out.encode()) < 65_536
    assert "**Failed on any.**" in ran.out


def test_junit_is_valid_whatever_was_captured(cli):
    failure = ElementTree.fromstring(cli(*forbidding(NASTY), "--format", "junit").out).find(".//failure")
    assert f"{NASTY[0]}#1" in failure.text


@pytest.mark.parametrize(("format", "name"), list(zip(FORMATS[1:], ["r.json", "r.md", "r.xml", "r.html"], strict=True)))
def test_output_takes_its_format_from_the_suffix_and_prints_the_headline(cli, format, name):
    ran = cli(*SUPPORT, "--fail-on", "loosened", "--output", name)
    assert (ran.code, ran.out) == (1, "5 of 22 calls change, in 5 of 8 sessions.\nFailed on loosened.\n")
    assert Path(name).read_text() == cli(*SUPPORT, "--fail-on", "loosened", "--format", format).out


@pytest.mark.parametrize("format", FORMATS)
def test_an_empty_run_replaces_an_older_report(cli, format):
    ran = cli(*SUPPORT, "--tool", "nothing", "--format", format, "--output", "report")
    assert (ran.code, "the filters match no call" in Path("report").read_text()) == (3, True)


@pytest.mark.parametrize("flag", ["--output", "--write-accepted"])
@pytest.mark.parametrize("name", ["support.jsonl", "./support.toml", "link", "logs/day.jsonl", "logs", "absent/report"])
def test_an_input_is_never_overwritten(cli, flag, name):
    Path("link").symlink_to("support-proposed.toml")
    Path("logs").mkdir()
    shutil.copy("support.jsonl", "logs/day.jsonl")
    before = {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
    ran = cli(*SUPPORT, "logs", flag, name)
    assert (ran.code, ran.out, "cannot write" in ran.err) == (2, "", True)
    assert {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()} == before


@pytest.mark.parametrize(("failure", "code"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 2)])
def test_a_failure_while_writing_keeps_the_older_report(cli, monkeypatch, failure, code):
    def half(report):
        yield "{"
        raise failure

    monkeypatch.setattr(reports, "json_chunks", half)
    Path("r.json").write_text("older")
    before = set(Path().iterdir())
    assert cli(*SUPPORT, "--output", "r.json").code == code
    assert (Path("r.json").read_text(), set(Path().iterdir())) == ("older", before)


def test_the_rows_are_closed_on_an_interrupt(cli, monkeypatch):
    sources, find = [], replaying.divergences

    def interrupt(self, row):
        raise KeyboardInterrupt

    monkeypatch.setattr(replaying, "divergences", lambda *given: sources.append(find(*given)) or sources[0])
    monkeypatch.setattr(reports._Json, "add", interrupt)
    assert (cli(*SUPPORT, "--format", "json").code, list(sources[0])) == (130, [])


def test_html_has_whole_sessions_from_standard_input(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path("support.jsonl").read_bytes())))
    # This tool is called only by steps that do not diverge.
    assert "get_order" in cli("replay", "-", *POLICIES, "--format", "html").out


def test_json_is_the_same_whatever_the_jobs(cli):
    flags = [*SUPPORT, "--format", "json", "--fail-on", "any", "--by", "synthetic", "--show-values"]
    assert cli(*flags, "--jobs", "2") == cli(*flags, "--jobs", "1")


def test_a_recording_as_the_baseline(cli):
    write_lines(Path("live.jsonl"), {"session": "s", "tool": "pay", "arguments": {}, "verdict": {"action": "allow"}})
    ran = cli("replay", "live.jsonl", "--baseline", "recorded", "--candidate", "forbid.toml")
    assert ran.out.splitlines()[1] == "1 tightened  (recorded -> forbid)"


def test_a_plain_json_replay_loads_no_other_renderer():
    program = "import atexit, json, sys; atexit.register(lambda: json.dump(list(sys.modules), sys.stderr))\n"
    program += "from gatekeeper._cli.main import main; main()"
    ran = subprocess.run([sys.executable, "-c", program, *SUPPORT, "--format", "json"], capture_output=True, check=True)
    unwanted = {"rich", "jinja2", "xml.etree", "gatekeeper._cli.revisions", "gatekeeper._review.accepted"}
    assert unwanted & set(json.loads(ran.stderr)) == set()


def test_an_accepted_file_says_when_the_capture_has_another_path(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    use = {"id": "a", "type": "function", "function": {"name": "delete_account", "arguments": "{}"}}
    for name in ("chat.jsonl", "renamed.jsonl"):
        write_lines(tmp_path / name, {"messages": [{"role": "assistant", "tool_calls": [use]}]})
    cli("replay", "chat.jsonl", "--candidate", "@support", "--write-accepted", "ok.toml")
    options = "--candidate", "@support", "--accept", "ok.toml", "--fail-on", "any"
    assert cli("replay", "chat.jsonl", *options).code == 0
    for more in ([], ["--format", "markdown"], ["--format", "junit"], ["--format", "html"], ["--output", "r.json"]):
        ran = cli("replay", tmp_path / "chat.jsonl", *options, *more)
        assert (ran.code, "1 would match but for the capture" in " ".join(ran.out.split())) == (1, True)
    ran = cli("replay", tmp_path / "chat.jsonl", *options, "--format", "json")
    (stale,), (row,) = ran.json["review"]["stale"], ran.json["divergences"]
    assert (stale["moved_to"], f"{stale['ref']} is now {row['ref']}" in ran.err) == (row["ref"], True)
    assert "lacks the session of 1" in cli("replay", "renamed.jsonl", *options, "--output", "r.json").out


@pytest.mark.parametrize("mode", ["enforce", "observe"])
def test_an_absent_argument_is_named_and_is_no_crash(cli, tmp_path, mode):
    gate = {"type": "cel", "id": "big", "expression": "args.amount > 5", "mode": mode}
    (file := tmp_path / "p.toml").write_text(policy_text(gate))
    capture = write_lines(tmp_path / "c.jsonl", {"tool": "pay", "arguments": {}})
    # With the same policy on both sides there is no row to give the reason.
    replay = ["replay", capture, "--baseline", file, "--candidate", file, "--fail-on", "gate_errors=1", "--format"]
    commands = [[*replay, name] for name in ("text", "markdown", "junit", "html")]
    for command in (*commands, *([name, capture, "--policy", file] for name in ("check", "explain"))):
        ran = cli(*command)
        said = " ".join((ran.out + ran.err).split())
        assert ("args.amount is absent" in said, "crash" in said) == (True, False), command
