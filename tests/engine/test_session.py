from dataclasses import dataclass, replace

import pytest

from gatekeeper import Approval, GatekeeperError, Message, Policy, ToolCall, ToolResult, check
from gatekeeper.plugin import Answer, Gap, Gate, SessionEnd
from gatekeeper_gates.budget import Budget
from tests.helpers import actions, call, policy, returned, verdicts

ASK_OVER_50 = {"type": "argument_limit", "arg": "amount", "max": 50, "action": "ask"}
TOTAL_100 = {"type": "budget", "arg": "amount", "max_total": 100}
ONE_SUCCESS = {"type": "budget", "max_calls": 1, "count": "succeeded"}


def test_an_ask_reserves_its_charge_and_a_denial_releases_it():
    session = policy(ASK_OVER_50, TOTAL_100).session()
    assert session.check(call(amount=90)).action == "ask"
    assert session.preview(call(amount=20)).action == "block"
    assert session.record_approval(Approval(False)) is None
    assert session.check(call(amount=20)).action == "allow"


def test_an_approved_call_is_charged_once():
    session = policy(ASK_OVER_50, TOTAL_100).session()
    session.check(call(amount=60))
    assert session.record_approval(Approval(True, arguments={"amount": 60})) is None
    assert [session.check(call(amount=amount)).action for amount in (40, 1)] == ["allow", "block"]


@pytest.mark.parametrize(("edited", "action", "left"), [(30, "allow", 70), (500, "block", 100)])
def test_edited_arguments_are_judged_again_and_charged_instead(edited, action, left):
    session = policy(ASK_OVER_50, TOTAL_100).session()
    session.check(call(amount=90))
    assert session.record_approval(Approval(True, arguments={"amount": edited})).action == action
    assert [session.preview(call(amount=amount)).action for amount in (left, left + 1)] == ["ask", "block"]


def test_an_edit_is_judged_under_a_stateless_policy_too():
    session = policy(ASK_OVER_50, {**ASK_OVER_50, "max": 100, "action": "block"}).session()
    session.check(call(amount=1))
    session.check(call(amount=60))
    assert session.record_approval(Approval(True, arguments={"amount": 500})).action == "block"


def test_an_approval_that_answers_nothing_is_an_error():
    with pytest.raises(GatekeeperError, match="waiting for an approval"):
        policy(ASK_OVER_50).session().record_approval(Approval(True, id="c1"))


@pytest.mark.parametrize(
    ("answer", "assume", "action"),
    [
        ([], "approved", "block"),
        ([], "denied", "allow"),
        ([Approval(False)], "approved", "allow"),
        ([Approval(True)], "denied", "block"),
    ],
)
def test_over_a_capture_an_ask_follows_the_recorded_answer(answer, assume, action):
    events = [call(amount=90), *answer, call(amount=20)]
    assert actions(policy(ASK_OVER_50, TOTAL_100), *events, assume_ask=assume) == ["ask", action]


def test_a_lost_record_may_have_been_a_denial():
    events = [call(amount=90), Gap(calls=1), call(amount=20)]
    assert actions(policy(ASK_OVER_50, TOTAL_100), *events) == ["ask", "unknown"]


def test_a_result_answers_the_nearest_unanswered_call_with_its_id():
    loaded = policy({**ONE_SUCCESS, "tools": ["pay"]})
    pay, look = ToolCall("pay", {}, "same", turn=1), ToolCall("look", {}, "same", turn=1)
    results = [returned("no", id="same", error=True), returned("ok", id="same")]
    assert actions(loaded, pay, look, *results, call("pay"))[-1] == "block"
    assert actions(loaded, look, pay, *results, call("pay"))[-1] == "allow"


def test_a_blocked_calls_result_never_enters_history():
    loaded = policy({"type": "argument_limit", "arg": "amount", "max": 5}, ONE_SUCCESS)
    events = [
        replace(call(amount=1), turn=1),
        replace(call(amount=9), turn=1),
        returned("no", error=True),
        returned("ok"),
    ]
    assert actions(loaded, *events, call(amount=1)) == ["allow", "block", "block"]


def test_calls_of_one_turn_do_not_see_each_others_results():
    first, later = ToolCall("pay", {}, turn=1), ToolCall("pay", {}, turn=2)
    assert actions(policy(ONE_SUCCESS), first, returned("no", error=True), first, later) == ["allow", "block", "allow"]


@pytest.mark.parametrize("outcome", [[], [ToolResult(status="denied")]])
def test_a_call_that_never_ran_has_an_unknown_result(outcome):
    assert actions(policy(ONE_SUCCESS), call(), *outcome, call()) == ["allow", "unknown"]


def test_a_call_is_still_running_while_its_sub_agent_works():
    outer, inner = ToolCall("tool", {}, "outer", turn=1), ToolCall("tool", {}, parent="outer", turn=2)
    assert actions(policy(ONE_SUCCESS), outer, inner, call()) == ["allow", "block", "unknown"]


def test_live_a_call_with_no_result_yet_is_still_running():
    session = policy(ONE_SUCCESS).session()
    assert [session.check(call()).action for _ in range(2)] == ["allow", "block"]
    assert session.record_result(returned("no", error=True)).result == "no"
    assert session.check(call()).action == "allow"


def test_live_a_tool_that_changes_its_arguments_does_not_change_what_was_charged():
    session, sent = policy({**ONE_SUCCESS, "per": "to"}).session(), call(to="ann")
    session.check(sent)
    sent.arguments["to"] = "bob"
    session.record_result(returned("no", error=True))
    assert session.check(call(to="ann")).action == "allow"


def test_refs_stay_unique_after_a_session_ends():
    report = check([call(), SessionEnd(), call(), call()], policy({"type": "budget", "max_calls": 1}))
    assert [(row.index, row.verdict.action) for row in report.verdicts] == [(1, "allow"), (2, "allow"), (3, "block")]
    assert [link.call for link in report.verdicts[2].verdict.provenance.contributing[0].contributing] == [2]


@dataclass(kw_only=True)
class Forgetful(Gate):
    type = "forgetful"

    def check(self, call, context):
        if call.tool == "write":
            context.state["key"] = 1
        return Answer("allow", "fine")

    def on_call(self, past, state):
        assert past.call.tool != "crash"

    def on_message(self, message, state):
        raise KeyError(message.text)


def test_a_gate_that_crashes_while_keeping_state_blocks_from_then_on():
    before, after = verdicts(Policy([Forgetful()]), call(), Message("user", "private"), call())
    assert (before.action, after.action, after.error) == ("allow", "block", True)
    assert after.reason == "the gate raised KeyError while keeping its state"


def test_a_crash_while_charging_blocks_the_call_and_charges_nothing():
    loaded = Policy([Budget(max_calls=1), Forgetful(tools="crash")])
    assert [(each.action, each.error) for each in verdicts(loaded, call("crash"), call())] == [
        ("block", True),
        ("allow", False),
    ]


def test_a_gate_cannot_write_state_while_deciding():
    assert verdicts(Policy([Forgetful()]), call("write"))[0].error


def test_a_gate_that_does_not_account_for_gaps_is_unknown_after_one():
    assert actions(Policy([Forgetful()]), call(), Gap(calls=1), call()) == ["allow", "unknown"]
