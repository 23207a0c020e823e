from dataclasses import replace

import pytest

from gatekeeper import Approval, Guard, Message, ToolCall, compare
from gatekeeper.plugin import Gap
from tests.helpers import actions, call, policy, returned

ONE_YES = {
    "type": "cel",
    "tools": "write_*",
    "expression": 'calls_since_user_message.exists(t, t.startsWith("write_"))',
}
ASK = {"type": "argument_limit", "arg": "n", "max": 1, "action": "ask"}
YES = Message("user", "yes")


def said(text):
    return Message("assistant", text)


def test_one_yes_is_good_for_one_write():
    events = [call("write_a"), YES, call("read"), call("write_a"), call("write_b"), YES, call("write_b")]
    assert actions(policy(ONE_YES), *events[1:]) == ["allow", "allow", "block", "allow"]
    assert actions(policy(ONE_YES), events[0]) == ["unknown"]


def test_only_a_human_gives_a_new_yes_and_a_denied_call_uses_none():
    denied = [ToolCall("write_a", {"n": 2}, "a"), Approval(False, id="a")]
    events = [YES, *denied, call("write_a"), replace(YES, source="agent"), said("yes"), call("write_a")]
    assert actions(policy(ONE_YES, ASK), *events) == ["ask", "allow", "block"]


def test_a_late_denial_does_not_free_a_later_yes():
    events = [YES, ToolCall("write_a", {"n": 2}, "a"), YES, call("write_a"), Approval(False, id="a"), call("write_a")]
    assert actions(policy(ONE_YES, ASK), *events) == ["ask", "allow", "block"]


def test_a_gap_leaves_it_unknown_until_the_next_message():
    found = actions(policy(ONE_YES), YES, Gap(), call("write_a"), YES, call("write_a"), every_route=False)
    assert found == ["unknown", "allow"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("last_assistant_message", ["unknown", "allow", "block", "allow", "unknown"]),
        ("answered_message", ["unknown", "unknown", "block", "block", "block"]),
    ],
)
def test_the_assistants_messages(name, expected):
    loaded = policy({"type": "cel", "expression": f'!{name}.contains("refund")'})
    events = [
        call(),
        said("a refund?"),
        call(),
        said("anything else?"),
        said(""),
        YES,
        call(),
        said("a refund!"),
        call(),
    ]
    assert actions(loaded, *events, replace(said("x"), masked=True), call(), every_route=False) == expected


def test_a_guard_is_told_what_the_assistant_said():
    guard = Guard(policy({"type": "cel", "expression": '!answered_message.contains("40")'}), on_block="return")
    refund = guard.tool(lambda: "done", name="refund")
    guard.assistant_message("Shall I refund 40?")
    assert refund().startswith("Blocked")
    guard.user_message("yes")
    assert refund() == "done"


def test_a_released_definition_keeps_its_name():
    loaded = policy({"type": "cel", "expression": "answered_message"}, define={"answered_message": "args.n > 1"})
    assert actions(loaded, call(n=1), call(n=2)) == ["allow", "block"]


@pytest.mark.parametrize("gate", [ONE_YES, {"type": "cel", "expression": '!answered_message.contains("refund")'}])
def test_compare_shows_what_removing_such_a_gate_lets_through(gate):
    compared = compare(baseline=policy(gate), candidate=policy())
    assert (compared.loosens.answer, compared.tightens.answer) == ("yes", "no")


def first_id(**changes):
    fact = {"name": "id", "tools": "find", "decode": "text", "keep": "first"} | changes
    return policy({"type": "cel", "tools": "use", "expression": "args.id != facts.id"}, fact=[fact])


def found(id, name, **fields):
    return [ToolCall("find", {}, id), returned(name, id=id, **fields)]


USES = [call("use", id="ann"), call("use", id="bob")]


@pytest.mark.parametrize(
    ("history", "expected"),
    [
        ([*found("a", "ann"), *found("b", "bob")], ["allow", "block"]),
        ([*found("a", "ann", error=True), *found("b", "bob")], ["block", "allow"]),
        ([*found("a", "ann"), Gap(), *found("b", "bob")], ["allow", "block"]),
        ([Gap(), *found("b", "bob")], ["unknown", "unknown"]),
        ([ToolCall("find", {}, "a"), *found("b", "bob")], ["unknown", "unknown"]),
        ([ToolCall("find", {}, "a"), *found("b", "bob"), returned("ann", id="a")], ["allow", "block"]),
        ([ToolCall("find", {}, "a"), *found("b", "bob"), returned("no", id="a", error=True)], ["block", "allow"]),
    ],
)
def test_a_fact_can_keep_its_first_value(history, expected):
    assert actions(first_id(), *history, *USES, every_route=False)[-2:] == expected


def test_a_first_value_is_the_same_on_every_route_and_in_a_comparison():
    assert actions(first_id(), *found("a", "ann"), *found("b", "bob"), *USES)[-2:] == ["allow", "block"]
    assert compare(baseline=first_id(), candidate=first_id(keep="latest")).loosens.answer != "no"
