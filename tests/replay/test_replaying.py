import json
from collections import Counter

import pytest

from gatekeeper import Approval, Policy, ToolCall, ToolResult, check, explain, read_capture, replay
from tests.helpers import call, policy, shared

FORBID = {"type": "forbidden_tool"}
ASK = {**FORBID, "action": "ask"}


def limit(most, **settings):
    return {"type": "argument_limit", "arg": "amount", "max": most, **settings}


def clamp(most):
    return {"type": "clamp", "arg": "amount", "max": most}


def compare(before, after, *events):
    return replay(events, baseline=policy(*before), candidate=policy(*after))


@pytest.mark.parametrize(
    ("before", "after", "change", "arguments_changed"),
    [
        ([], [FORBID], "tightened", False),
        ([], [clamp(5)], "tightened", True),
        ([clamp(5)], [FORBID], "tightened", False),
        ([FORBID], [ASK], "loosened", False),
        ([clamp(5)], [], "loosened", True),
        ([clamp(5)], [clamp(6)], "rewritten", True),
        ([ASK], [ASK, clamp(5)], "rewritten", True),
    ],
)
def test_each_kind_of_change(before, after, change, arguments_changed):
    (row,) = compare(before, after, call(amount=9)).divergences
    assert (row.change, row.arguments_changed, row.stage) == (change, arguments_changed, "call")


def test_the_same_outcome_from_another_gate_is_only_counted():
    comparison = compare([FORBID], [limit(5)], call(amount=9))
    assert (comparison.divergences, comparison.summary.reattributed) == ([], 1)


@pytest.mark.parametrize(
    ("before", "after", "listed"),
    [
        ([], [limit(5)], 1),
        ([limit(5)], [limit(6)], 1),
        ([limit(5)], [limit(5), ASK], 1),
        ([clamp(5)], [clamp(5), FORBID], 1),
        ([limit(5)], [limit(5, id="renamed", message="Too much."), {"type": "allowed_tools", "allow": ["*"]}], 0),
    ],
)
def test_an_unknown_is_listed_only_where_the_gates_that_could_decide_differ(before, after, listed):
    comparison = compare(before, after, ToolCall("tool"))
    summary = comparison.summary
    assert [row.change for row in comparison.divergences] == ["unknown"] * listed
    assert (summary.diverged, summary.unknown, summary.unknown_on_both) == (0, listed, 1 - listed)


def test_rows_after_a_sessions_first_divergence_are_marked():
    calls = [ToolCall("tool", {}, session=session) for session in "aba"]
    rows = compare([], [FORBID], *calls).divergences
    assert [(row.ref, row.after_divergence) for row in rows] == [("a#1", False), ("b#1", False), ("a#2", True)]


def test_changes_in_observing_gates_are_listed_apart():
    comparison = compare([], [limit(5, mode="observe")], call(amount=9))
    assert (comparison.divergences, comparison.summary.observed) == ([], 1)
    assert [(row.change, row.candidate.gate) for row in comparison.observed] == [("tightened", "argument_limit-1")]


def test_an_edit_that_the_policies_judge_differently_is_a_row():
    events = [call(amount=1), Approval(True, arguments={"amount": 9})]
    (row,) = compare([ASK], [ASK, limit(5)], *events).divergences
    assert (row.index, row.edited, row.candidate.action) == (1, True, "block")


def test_gates_that_matched_nothing_are_named():
    gates = [
        {**FORBID, "tools": ["Bash"]},
        limit(5, arg="amonut"),
        limit(5),
        {"type": "set_argument", "arg": "new", "value": 1},
    ]
    unmatched = compare([], gates, call("exec_command"), call("exec_command", amount=1)).unmatched
    assert [(each.gate, each.setting, each.names) for each in unmatched] == [
        ("forbidden_tool-1", "tools", ("Bash",)),
        ("argument_limit-1", "arg", ("amonut",)),
    ]


@pytest.mark.parametrize(
    ("gate", "descriptions"),
    [
        ({**FORBID, "tools": ["pay", "refnud", "Bash"]}, ["no call of refnud (the capture has refund)"]),
        ({**FORBID, "tools": ["wire"]}, ["no call of wire (the capture has mcp__bank__wire)"]),
        (limit(5, tools=["pay", "refund"]), ["no call with the argument amount (in calls of refund)"]),
        (
            limit(5, tools=["pay"], arg=["amount", "feee", "tip"]),
            ["no call with the argument feee (calls have a similar key)"],
        ),
        ({"type": "sequence", "not_after": ["refnd"]}, ["no call of refnd (the capture has refund)"]),
        (limit(5, tools=["mcp__*"]), []),
    ],
)
def test_a_slip_in_one_of_a_gates_names_is_reported(gate, descriptions):
    calls = [call("pay", amount=1, fee=1), call("refund", value=9), ToolCall("mcp__bank__wire")]
    assert [each.description for each in compare([], [gate], *calls).unmatched] == descriptions


def test_an_edit_that_the_policy_would_not_have_asked_for_is_counted():
    events = [call(amount=1), Approval(True, arguments={"amount": 9})]
    assert [compare([], gates, *events).summary.unjudged_edits for gates in ([limit(5)], [ASK])] == [1, 0]


def test_a_result_that_answers_no_call_is_not_a_pass():
    loaded = policy({**FORBID, "tools": ["drop"]}, result_gate=[{"type": "size", "max": 5}])
    report = check([call(), ToolResult("much too long", id="other")], loaded)
    assert (report.summary.stray_results, report.passed) == (1, False)
    assert check([call("drop"), ToolResult("much too long")], loaded).summary.stray_results == 0
    assert check([call(), ToolResult()], loaded).verdicts[1].verdict.reason == "the result was not recorded"


def test_time_that_runs_backwards_is_counted_where_the_order_matters():
    calls = [ToolCall("tool", {}, timestamp=time) for time in (100, 99.5, 10, 20)]
    budget = {"type": "budget", "max_calls": 9}
    assert [compare([], gates, *calls).summary.out_of_order for gates in ([budget], [ASK])] == [1, 0]


def test_gate_errors_are_counted_even_when_both_sides_crash():
    gates = [{**FORBID, "when": "args.absent > 1"}]
    assert compare(gates, gates, call()).summary.gate_errors == 1


@pytest.fixture(scope="module")
def airline():
    expected = json.loads(shared("cases/airline/expected.json").read_text())
    capture = read_capture(shared(expected["capture"]))
    baseline, candidate = (Policy.load(shared(f"cases/airline/{side}.toml")) for side in ("baseline", "candidate"))
    return expected, capture, candidate, replay(capture, baseline=baseline, candidate=candidate)


def test_the_airline_replay(airline):
    expected, _, _, comparison = airline
    rows = comparison.divergences
    assert {key: getattr(comparison.summary, key) for key in expected["summary"]} == expected["summary"]
    assert sum(row.after_divergence for row in rows) == expected["rows_after_divergence"]
    assert Counter(row.candidate.gate or "none" for row in rows) == expected["rows_by_candidate_gate"]


def test_explain_names_the_two_earlier_changes(airline):
    _, capture, candidate, comparison = airline
    row = next(row for row in comparison.divergences if row.candidate.gate == "two-changes")
    earlier = explain(capture, candidate, row.ref).earlier_calls
    assert [(each.session, each.tool) for each in earlier] == [(row.session, "update_reservation_flights")] * 2
    assert earlier[0].index < earlier[1].index < row.index


def test_turning_on_rechecks_is_a_change_though_no_gate_differs():
    gates = [clamp(100), limit(50)]
    comparison = replay([call(amount=900)], baseline=policy(*gates), candidate=policy(*gates, after_mutate="recheck"))
    assert [(row.baseline.action, row.candidate.action) for row in comparison.divergences] == [("mutate", "block")]


def test_a_recording_keeps_what_its_observing_gates_said():
    observing = policy(limit(10, mode="observe"))
    sent = call(amount=900)
    sent.verdict = observing.session().check(sent).to_dict()
    assert replay([sent], baseline="recorded", candidate=observing).observed == []
    assert [row.change for row in replay([sent], baseline="recorded", candidate=policy()).observed] == ["loosened"]
