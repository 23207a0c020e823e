"""The stages that wrap other parts, the envelope and the instrument's health."""

import json

import pytest

from gatekeeper import Contract, Judge, Suite, ToolCall, read_capture
from gatekeeper._model.version import VERSION
from gatekeeper.plugin import Turn
from tests.helpers import ROOT, call, policy, returned, write_lines
from tests.suite.judge_stub import drip, scored, serving
from tests.suite.test_suite import replying, statuses

RUN, CHAT = ROOT / "captures/refund-run.jsonl", ROOT / "captures/refund-chat.jsonl"
CAP = policy({"type": "argument_limit", "tools": ["pay"], "arg": "amount", "max": 5})
PAYMENTS = [
    ("a", [call("pay", amount=1), returned("ok")]),
    ("a", [call("pay", amount=9), returned("ok")]),
    ("a", [ToolCall("pay"), returned("ok")]),
    ("no calls", []),
    "calls unknown",
]


def test_policy():
    assert statuses(replying(*PAYMENTS).policy(CAP)) == ["pass", "fail", "error", "pass", "error"]
    assert statuses(replying(("no calls", [])).policy(CAP)) == ["error"]
    assert replying(("a", [call("look")])).policy(CAP).run().stages[0].notes == ["untested gates: argument_limit-1"]


def test_replay():
    assert statuses(replying(*PAYMENTS).replay(candidate=CAP)) == ["pass", "fail", "error", "pass", "error"]
    assert statuses(replying(*PAYMENTS[:2]).replay(candidate=CAP, fail_on=["loosened"])) == ["pass", "pass"]
    assert statuses(replying(*PAYMENTS[1:3]).replay(baseline=CAP, candidate=CAP)) == ["pass", "error"]


def test_contract():
    suite = replying(*PAYMENTS).contract(Contract(forbidden_tools=["pay"]))
    assert statuses(suite) == ["fail", "fail", "fail", "pass", "error"]


def test_fidelity():
    turn = Turn(finish_reason="stop", input_tokens=5, output_tokens=5)
    events, no_usage = [turn, call("pay")], [Turn(finish_reason="stop"), call("pay")]
    replies = ("a", events, events), ("a", events, [*events, call("pay")]), ("a", events, no_usage), ("a", events)
    stage = replying(*replies).fidelity().run().stages[0]
    assert [(item.status, item.score) for item in stage.items] == [("pass", 1), ("fail", 0.9), *[("error", None)] * 2]
    assert [Suite().captures(RUN).fidelity(chat).run().status for chat in (RUN, CHAT)] == ["pass", "fail"]


def test_a_session_that_only_the_chat_trace_has_is_an_error():
    report = Suite().captures(RUN).fidelity(read_capture(RUN, ROOT / "captures/support.jsonl")).run()
    assert "no item accounts for: 8" in report.stages[0].error.reason


def test_captures_in_another_format(tmp_path):
    function = {"name": "pay", "arguments": json.dumps({"amount": 9})}
    messages = [
        {"role": "user", "content": "Pay it."},
        {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": "1", "content": "ok"},
        {"role": "assistant", "content": "Paid."},
    ]
    file = write_lines(tmp_path / "chat.jsonl", {"messages": messages})
    report = Suite().captures(file).expected_arguments("pay", {"amount": 9}).policy(CAP).run()
    assert [(item.query, item.answer) for item in report.items] == [("Pay it.", "Paid.")]
    assert [stage.status for stage in report.stages] == ["pass", "fail"]


def test_an_unreadable_record_rules_out_a_pass_and_shows_in_the_health(tmp_path):
    records = {"tool": "pay", "session": "s"}, {"type": "unsupported", "kind": "x"}, {"type": "end", "session": "s"}
    file = write_lines(tmp_path / "run.jsonl", *records, "{broken")
    report = Suite().captures(file).expected_tools("pay").tolerate(not_evaluable=9).run()
    health = report.to_dict()["health"]
    assert health["unreadable_records"] == health["unsupported_events"] == {"count": 1, "of": 4, "rate": 0.25}
    assert (report.passed, report.problems) == (False, ["1 record could not be read"])


def test_the_trust_score_weighs_stages_and_leaves_errors_out():
    scores = {"a": 0.4, "b": None}
    report = replying("a", "b").non_empty().quality(lambda item: scores[item.answer], min_score=0, weight=2).run()
    assert (report.trust.score, round(report.trust.coverage, 3)) == (70, 0.667)
    assert (report.health["not_evaluable"], report.health["evaluator_errors"]) == ((1, 4), (0, 4))


def test_judge_time_outs_and_disagreement_are_the_instruments():
    pytest.importorskip("openai")
    with serving(*map(scored, (1, 1, 1, 0.4, 1)), drip) as server:
        judge = Judge("relevance", endpoint=server.url, model="m", timeout=1.5)
        report = replying("a", "b", "c", "").quality(judge, min_score=0.8, repeats=2).run()
    assert list(report.statuses.values()) == ["pass", "fail", "error", "error"]
    assert (report.health["judge_timeouts"], report.health["judge_disagreement"]) == ((1, 6), (1, 2))
    assert report.envelope["stages"]["quality"]["judge"] == judge.describe()
    assert judge.describe().keys() >= {"model", "prompt"}


def test_the_envelope():
    suite = Suite.load(ROOT / "captures/refund-suite.toml")
    first, second = suite.run().envelope, suite.run().envelope
    assert first["run_id"] != second["run_id"] and first["time"].endswith("Z")
    assert (first["agent"]["version"], first["capture_formats"], list(first["readers"])) == (
        "1.4",
        {"native": 1},
        ["native"],
    )
    contract = first["stages"]["contract"]
    assert (contract["contract"]["version"], contract["evaluator"]) == (1, VERSION)
    assert first["stages"]["policy"]["policies"]["policy"]["fingerprint"]
