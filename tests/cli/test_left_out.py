"""A run says what it did not see."""

import io
import json
import os
import struct
import subprocess
import sys
import tarfile

import pytest

from gatekeeper import ToolCall, ToolResult, check, read_capture, replay
from gatekeeper._replay.parallel import processes
from tests.helpers import policy, policy_text, write_lines

CAP = {"type": "argument_limit", "arg": "amount", "max": 10}
PAY = {"tool": "pay", "arguments": {"amount": 1}}


@pytest.fixture
def logs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "policy.toml").write_text(policy_text(CAP))
    (tmp_path / "logs").mkdir()
    write_lines(tmp_path / "logs/good.jsonl", PAY)
    return tmp_path / "logs"


def review(cli, rules, *more):
    return cli("replay", "logs", "--candidate", "policy.toml", "--fail-on", rules, *more)


def test_a_skipped_file_fails_only_its_own_rule(cli, logs):
    assert "\nPassed.\n" in review(cli, "any,skipped_files").out
    (logs / "notes.txt").write_text("Nothing here.")
    assert [review(cli, rules).code for rules in ("any", "any,skipped_files", "skipped_files=1")] == [0, 1, 0]


@pytest.mark.parametrize("format", ["text", "markdown", "junit", "html"])
def test_passed_names_what_was_left_out(cli, logs, format):
    (logs / "notes.txt").write_text("Nothing here.")
    write_lines(logs / "more.jsonl", PAY, {"type": "unsupported", "kind": "a title"}, {"type": "gap"})
    said = " ".join(review(cli, "any,gaps=1", "--format", format).out.split())
    assert "Passed, leaving out 1 record of an unsupported kind, 1 gap in the recording, 1 file in no known" in said
    assert "Passed." not in said


@pytest.mark.parametrize(("gap", "code"), [({}, 1), ({"calls": 3}, 1), ({"calls": 0}, 0)])
def test_calls_that_are_known_to_be_missing_fail(cli, logs, gap, code):
    write_lines(logs / "more.jsonl", PAY, {"type": "gap", **gap})
    assert cli("check", "logs", "--policy", "policy.toml").code == code
    assert [review(cli, rules).code for rules in ("any", "any,gaps=1")] == [code, 0]


def packed(text):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        member = tarfile.TarInfo("calls.jsonl")
        member.size = len(text)
        archive.addfile(member, io.BytesIO(text.encode()))
    return file.getvalue()


HIDDEN = json.dumps({"step": {"tool_name": "pay", "tool_kwargs": {"amount": 900}}})


@pytest.mark.parametrize(
    ("name", "content", "code"),
    [
        ("calls.tar.gz", packed(HIDDEN), 1),
        ("late.jsonl", ('{"ping": 1}\n' * 600 + HIDDEN).encode(), 1),
        ("agent.log", f"started\n12:00 INFO {HIDDEN}\n".encode(), 1),
        ("container.json", json.dumps({"log": HIDDEN, "stream": "stdout"}).encode(), 1),
        ("calls.csv", b'tool,arguments\npay,"{}"\n', 1),
        ("agent.log.2026-01-01", f"12:00 INFO {HIDDEN} took=3ms\n".encode(), 1),
        ("README.md", b'A call:\n\n```\n{"tool": "pay", "arguments": {"amount": 900}}\n```\n', 0),
        ("python.jsonl", b'{"name": "shop", "levelname": "INFO", "msg": "up", "args": null}\n', 0),
        ("server.log", b'started\n12:00 INFO {"port": 80}\n', 0),
        ("prices.csv", b"name,amount\npen,3\n", 0),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_file_in_no_known_format_is_skipped_only_if_it_shows_no_call(cli, logs, name, content, code):
    (logs / name).write_bytes(content)
    assert cli("check", "logs", "--policy", "policy.toml").code == code


@pytest.mark.parametrize("target", ["gone.jsonl", "link.jsonl"], ids=["to nothing", "to itself"])
def test_a_broken_link_in_a_folder_is_unreadable(cli, logs, target):
    (logs / "link.jsonl").symlink_to(target)
    ran = cli("check", "logs", "--policy", "policy.toml")
    assert ran.code == 1
    assert "logs/link.jsonl:1: unreadable record: it is a link to a file that does not exist" in ran.err
    assert review(cli, "any", "--jobs", "2").code == 1


def protobuf(*fields):
    return b"".join(bytes([number << 3 | 2, len(content)]) + content for number, content in fields)


SPANS = protobuf((1, protobuf((1, protobuf((1, protobuf((1, b"service.name"), (2, protobuf((1, b"sh\xc3op"))))))))))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (SPANS, "binary OTLP"),
        (struct.pack(">I", len(SPANS)) + SPANS, "binary OTLP"),
        (b"PAR1\x15\x04\x15\xa0\x01\0\0PAR1", "a Parquet table"),
    ],
    ids=["otlp", "otlp with lengths", "parquet"],
)
def test_a_binary_export_is_named(cli, logs, content, cause):
    (logs / "export").write_bytes(content)
    named, in_folder = (cli("check", path, "--policy", "policy.toml") for path in ("logs/export", "logs"))
    assert (named.code, in_folder.code) == (2, 1)
    assert all(cause in ran.err and "UTF-8" not in ran.err for ran in (named, in_folder))


def test_workers_stop_where_a_growing_file_ended_when_the_run_began(cli, logs, monkeypatch):
    write_lines(logs / "good.jsonl", *({"session": str(at % 7), **PAY} for at in range(200)))
    size, start = (logs / "good.jsonl").stat().st_size, processes.processes

    def grow_and_start(*given):
        with (logs / "good.jsonl").open("a") as file:
            file.write((json.dumps({"session": "late", **PAY}) + "\n") * 50)
        return start(*given)

    monkeypatch.setattr(processes, "processes", grow_and_start)
    (logs.parent / "policy.toml").write_text(policy_text({"type": "budget", "max_calls": 5}))
    ran = review(cli, "any", "--jobs", "2", "--format", "json")
    assert (ran.json["summary"]["calls"], ran.json["envelope"]["inputs"][0]["size"]) == (200, size)
    assert f"logs/good.jsonl is still growing: its first {size:,} bytes were read" in ran.err


def test_each_reading_of_a_capture_has_its_own_end(logs):
    capture = read_capture(logs)
    events = iter(capture)
    write_lines(logs / "good.jsonl", PAY, PAY)
    assert (len(list(events)), len(list(capture))) == (1, 2)


def test_a_file_that_is_shortened_while_it_is_read_is_a_loss(logs):
    write_lines(logs / "good.jsonl", *[PAY] * 5000)
    events = iter(read_capture(logs))
    next(events)
    os.truncate(logs / "good.jsonl", 0)
    assert "shortened while it was read" in check(events, policy()).unreadable[-1].cause


@pytest.mark.parametrize(("command", "code"), [("convert", 0), ("check --policy policy.toml --format json", 141)])
def test_a_reader_that_stops_early(logs, command, code):
    write_lines(logs / "good.jsonl", *[PAY] * 5000)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-m", "gatekeeper", *command.split(), "logs"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", code)


@pytest.mark.parametrize("gate", [{"type": "cel", "expression": "agent == 'x'"}, CAP | {"when": "agent == 'x'"}])
@pytest.mark.parametrize(("agent", "untested"), [(None, ["agent"]), ("helper", [])])
def test_a_gate_on_the_agent_is_untested_where_none_is_named(gate, agent, untested):
    calls = [ToolCall("pay", {"amount": 1}), ToolCall("pay", None, agent=agent)]
    assert [each.setting for each in check(calls, policy(gate)).unmatched] == untested
    assert [each.setting for each in replay(calls, candidate=policy(gate)).unmatched] == untested


SCRIPT = [ToolCall("script", {}, id="a", hides_calls=True), ToolResult("done", id="a"), ToolCall("pay", {"amount": 1})]


def test_a_wrapper_that_hides_calls_is_unknown_and_so_is_what_depends_on_them():
    report = check(SCRIPT, policy({"type": "budget", "tools": ["pay"], "max_calls": 3}))
    assert [(row.verdict.action, row.verdict.provenance.rule) for row in report.verdicts] == [
        ("unknown", "hidden_calls"),
        ("unknown", "budget.max_calls"),
    ]
    assert check(SCRIPT, policy()).passed
    assert policy(CAP).session().check(SCRIPT[0]).action == "block"


@pytest.mark.parametrize(
    ("candidate", "unknown", "on_both"), [(CAP, 0, 1), (CAP | {"max": 5}, 1, 0), (CAP | {"tools": ["pay"]}, 1, 0)]
)
def test_any_edit_may_change_the_calls_that_a_wrapper_hides(candidate, unknown, on_both):
    summary = replay(SCRIPT, baseline=policy(CAP), candidate=policy(candidate)).summary
    assert (summary.unknown, summary.unknown_on_both, summary.diverged) == (unknown, on_both, 0)


@pytest.mark.parametrize("format", ["text", "markdown", "junit", "html"])
def test_every_report_shows_a_wrapper(cli, logs, format):
    write_lines(logs / "good.jsonl", {"session": "s", "tool": "script", "hides_calls": True})
    ran = review(cli, "any", "--format", format)
    assert (ran.code, "does not show the calls that ran inside" in " ".join(ran.out.split())) == (1, True)
    assert "does not show the calls" in cli("explain", "logs", "--policy", "policy.toml").out
