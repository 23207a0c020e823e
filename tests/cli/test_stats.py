import pytest

from gatekeeper import Approval, GatekeeperError, ToolCall, ToolResult, stats
from tests.helpers import write_lines


@pytest.fixture
def folder(tmp_path):
    write_lines(
        tmp_path / "a.jsonl",
        {"tool": "pay", "id": "x", "arguments": {}, "timestamp": 5, "cwd": "/", "result": None},
        {"tool": "pay", "id": "x", "arguments": "{", "timestamp": "soon"},
        {"tool": "mail", "id": "x", "arguments": {"to": "*"}, "masked": ["to"]},
        {"type": "result", "id": "x", "error": True},
        {"tool": "\x1b[2J", "session": "other", "status": "denied"},
        {"type": "result", "id": "nobody"},
        {"type": "unsupported", "kind": "hologram"},
        '{"tool": "pa',
    )
    (tmp_path / "notes.txt").write_text("not a capture")
    return tmp_path


def test_json(cli, folder):
    ran = cli("stats", folder, "--format", "json")
    report = ran.json
    assert (ran.code, report["schema"], report["formats"]) == (0, "gatekeeper.stats/1", {"native": 1})
    assert report["summary"] == {
        "files": 1, "skipped_files": 1, "sessions": 2, "calls": 4, "executed": 1, "failed": 1, "denied": 1,
        "turns": 0, "messages": 0, "unreadable": 1, "unsupported": 1,
    }  # fmt: skip
    assert report["missing"] == {
        "arguments_unrecorded": 1, "arguments_broken": 1, "arguments_masked": 1, "results_absent": 1,
        "results_unrecorded": 1, "results_masked": 0, "times": 3, "cwd": 3,
    }  # fmt: skip
    assert (report["tools"]["mail"]["failed"], report["tools"]["pay"]["missing"]["results_absent"]) == (1, 1)
    assert (report["other"]["results_without_call"], report["other"]["sessions_with_gaps"]) == (1, 2)
    assert (report["unsupported_by_kind"], report["unreadable"][0]["line"]) == ({"hologram": 1}, 8)


def test_text(cli, folder):
    ran = cli("stats", folder, "--limit", "2")
    assert ran.out.startswith("4 calls in 2 sessions.\nFormats: native (1 file)\nSkipped: 1 file")
    assert "and 1 more" in ran.out
    assert "hologram" in ran.out
    assert "\x1b" not in ran.out
    assert "a.jsonl:8: unreadable record" in ran.err


def test_no_calls_is_nothing_to_evaluate(cli, tmp_path):
    ran = cli("stats", write_lines(tmp_path / "a.jsonl", {"type": "message", "role": "user", "text": "hi"}))
    assert (ran.code, ran.out) == (3, "0 calls in 1 session.\nFormats: native (1 file)\n")


def test_a_call_that_never_ran_lacks_no_result():
    refused = [ToolCall("a", {}, "1"), Approval(False, id="1"), ToolResult(id="1", status="denied")]
    report = stats([*refused, ToolCall("b", {}, verdict={"action": "block"})])
    assert (report.summary.denied, report.missing.results_absent, report.other.results_without_call) == (2, 0, 0)


def test_a_path_is_not_events():
    with pytest.raises(GatekeeperError, match="expected events"):
        stats("capture.jsonl")
