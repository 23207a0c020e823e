import pytest

from gatekeeper import ToolCall, check, lint, replay, run_examples
from tests.helpers import call, policy, policy_text, returned, write_lines

HOURS = {"id": "hours", "type": "cel", "tools": "pay", "expression": 'now.getHours("Europe/Berlin") >= 18'}
CAP = {"id": "cap", "type": "argument_limit", "arg": "amount", "max": 5}


def example(amount, expect, **more):
    return {"tool": "pay", "arguments": {"amount": amount}, "expect": expect} | more


def test_a_gate_that_goes_by_the_clock_is_left_out_of_other_gates_untimed_examples(cli, tmp_path):
    cap = CAP | {
        "examples": [example(1, "allow"), example(9, "block"), example(1, "block", timestamp="2026-03-02T20:00Z")]
    }
    report = run_examples(policy(HOURS | {"examples": [example(1, "unknown")]}, cap))
    assert (report.passed, [each.left_out for each in report.expectations]) == (True, [[], ["hours"], [], []])
    (file := tmp_path / "policy.toml").write_text(policy_text(HOURS, cap))
    assert "left out of examples that give no time: hours" in cli("test", file).out


def test_its_own_untimed_example_and_a_wrong_one_still_fail():
    report = run_examples(
        policy(HOURS | {"examples": [example(1, "allow")]}, CAP | {"examples": [example(1, "block")]})
    )
    assert [each.problem for each in report.expectations] == [
        "expected allow, got unknown",
        "expected block, got allow",
    ]


@pytest.mark.parametrize(
    ("gate", "top", "noted"),
    [
        (HOURS, {"now": "2026-03-02T09:00:00+01:00"}, False),
        (HOURS, {"now": "2026-03-02T09:00:00"}, True),
        (HOURS | {"examples": [example(1, "allow", timestamp="2026-03-02 09:00")]}, {}, True),
        (HOURS | {"expression": "now.getHours() >= 18"}, {}, True),
    ],
)
def test_lint_notes_a_time_with_no_zone(gate, top, noted):
    assert [each.code for each in lint(policy(gate, **top)).notes] == ["time-without-zone"] * noted


def test_reports_count_captured_times_with_no_zone(cli, tmp_path):
    times = ["2026-03-02T09:00:00", "2026-03-02T09:00:00Z", 1772442000, None]
    calls = [ToolCall("pay", {}, timestamp=each) for each in times]
    assert replay(calls, candidate=policy(HOURS)).envelope["times_without_zone"] == 1
    assert "times_without_zone" not in check(calls, policy(CAP)).envelope
    (file := tmp_path / "policy.toml").write_text(policy_text(HOURS))
    capture = write_lines(tmp_path / "calls.jsonl", {"tool": "pay", "timestamp": times[0]})
    assert "1 call has no zone" in cli("check", capture, "--policy", file).out


@pytest.mark.parametrize(
    ("results", "level", "hint"),
    [
        (["ann_1", "bob_2"], "error", 'write decode = "text"'),
        (["id: 1\nname: ann"], "error", 'write decode = "yaml"'),
        (['{"id": 1}', '{"id": 2}', "Error: not found"], "note", "unless those are errors"),
        (['{"id": 1}', {"id": 2}], None, ""),
    ],
)
def test_lint_finds_a_fact_that_cannot_be_decoded(results, level, hint):
    loaded = policy({"type": "cel", "expression": "!has(facts.user)"}, fact=[{"name": "user", "tools": "find"}])
    events = [each for result in results for each in (call("find"), returned(result))]
    report = lint(
        loaded, events=[*events, call("find"), returned("it failed", error=True), call("other"), returned("x")]
    )
    found = [(each.code, each.gate, each.level, hint in each.hint) for each in (*report.findings, *report.notes)]
    assert found == [("undecodable-fact", "facts.user", level, True)] * (level is not None)
