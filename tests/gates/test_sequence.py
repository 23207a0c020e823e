import pytest

from gatekeeper import Approval, PolicyError, ToolCall, ToolResult
from gatekeeper.plugin import Gap
from gatekeeper_gates.sequence import Sequence
from tests.gates.chains import earlier_calls
from tests.helpers import actions, call, policy, returned, verdicts

LOOKUP_FIRST = {"type": "sequence", "tools": "refund", "requires": ["lookup"], "same": "order"}
NOT_SHIPPED = {"type": "sequence", "tools": "cancel", "not_after": ["ship"], "same": "order"}
LOOKUP, REFUND = call("lookup", order=7), call("refund", order=7)
SHIP, CANCEL = call("ship", order=7), call("cancel", order=7)


@pytest.mark.parametrize(
    ("earlier", "action"),
    [
        ([], "block"),
        ([LOOKUP, returned("ok")], "allow"),
        ([call("LookUp", order="7"), returned("ok")], "allow"),
        ([call("lookup", order="[6, 7]"), returned("ok")], "allow"),
        ([LOOKUP, ToolResult()], "allow"),
        ([call("lookup", order=8), returned("ok")], "block"),
        ([LOOKUP, returned("no", error=True)], "block"),
        ([LOOKUP, returned("ok"), LOOKUP, returned("no", error=True)], "allow"),
        ([LOOKUP], "unknown"),
        ([call("lookup", order=8)], "block"),
        ([LOOKUP, call("other"), returned("ok"), returned("ok")], "allow"),
        ([LOOKUP, call("other"), returned("ok"), returned("no", error=True)], "block"),
        ([ToolCall("lookup"), returned("ok")], "unknown"),
        ([ToolCall("lookup"), returned("no", error=True)], "block"),
        ([Gap()], "unknown"),
        ([LOOKUP, returned("ok"), Gap()], "allow"),
    ],
)
def test_requires(earlier, action):
    assert actions(policy(LOOKUP_FIRST), *earlier, REFUND)[-1] == action


@pytest.mark.parametrize(
    ("earlier", "action"),
    [
        ([], "allow"),
        ([SHIP], "block"),
        ([SHIP, returned("timed out", error=True)], "block"),
        ([call("ship", order=8)], "allow"),
        ([ToolCall("ship")], "unknown"),
        ([Gap(calls=1)], "unknown"),
        ([Gap(calls=0)], "allow"),
        ([SHIP, Gap()], "block"),
    ],
)
def test_not_after(earlier, action):
    assert actions(policy(NOT_SHIPPED), *earlier, CANCEL)[-1] == action


def test_a_blocked_or_denied_call_has_not_run():
    assert actions(policy({"type": "forbidden_tool", "tools": "ship"}, NOT_SHIPPED), SHIP, CANCEL)[-1] == "allow"
    asking = policy({"type": "forbidden_tool", "tools": "ship", "action": "ask"}, NOT_SHIPPED)
    assert actions(asking, SHIP, Approval(False), CANCEL)[-1] == "allow"
    assert actions(asking, SHIP, Approval(True), CANCEL)[-1] == "block"


def test_calls_of_one_turn_do_not_see_each_others_results():
    lookup, refund = (ToolCall(tool, {"order": 7}, turn=1) for tool in ("lookup", "refund"))
    assert actions(policy(LOOKUP_FIRST), lookup, returned("ok"), refund, REFUND) == ["allow", "block", "allow"]


def test_every_value_needs_its_own_call_and_the_chain_names_them():
    both = call("refund", order=[7, 8])
    events = [LOOKUP, returned("ok"), both, call("lookup", order=8), returned("ok"), both]
    found = verdicts(policy(LOOKUP_FIRST), *events)
    assert found[1].reason == "lookup must succeed first for this order[1]"
    assert earlier_calls(found[3]) == [1, 3]


def test_an_unrecorded_value_is_unknown_only_where_it_matters():
    assert actions(policy(LOOKUP_FIRST), ToolCall("refund")) == ["block"]
    assert actions(policy(LOOKUP_FIRST), LOOKUP, returned("ok"), ToolCall("refund"))[-1] == "unknown"
    assert actions(policy(NOT_SHIPPED), ToolCall("cancel"), SHIP, ToolCall("cancel")) == ["allow", "allow", "unknown"]


def test_without_the_value_any_earlier_call_counts_unless_it_is_required():
    events = [call("refund"), LOOKUP, returned("ok"), call("refund")]
    assert actions(policy(LOOKUP_FIRST), *events) == ["block", "allow", "allow"]
    assert actions(policy(LOOKUP_FIRST | {"required": True}), *events)[-1] == "block"


def test_the_earlier_call_may_name_the_value_differently():
    loaded = policy(LOOKUP_FIRST | {"same_as": "id"})
    assert actions(loaded, call("lookup", id=7), returned("ok"), REFUND, call("refund", order=8))[1:] == [
        "allow",
        "block",
    ]


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({}, "names no earlier tool"),
        ({"not_after": []}, "names no tool"),
        ({"not_after": "a, b"}, "not a tool name"),
        ({"requires": "a", "same_as": "id"}, "needs 'same'"),
    ],
)
def test_settings_that_make_no_sense(settings, problem):
    with pytest.raises(PolicyError, match=problem):
        policy({"type": "sequence", **settings})


@pytest.mark.parametrize(
    ("first", "second", "met"),
    [
        *((*pair, False) for pair in [("007", "7"), ("007", "0007"), ("12e3", "12000"), ("1.10", "1.1"), ("007", 7)]),
        ({"id": " 7"}, {"id": "7"}, False),
        *((*pair, True) for pair in [(7, "7"), ("7", 7.0), ("007", "007"), (1.5, "1.5"), ({"id": 7}, '{"id": "7"}')]),
    ],
)
def test_a_doubt_about_two_ids_lets_no_call_through(first, second, met):
    looked_up = [call("lookup", order=first), returned("ok"), call("refund", order=second)]
    assert actions(policy(LOOKUP_FIRST), *looked_up)[-1] == ("allow" if met else "block")
    assert actions(policy(NOT_SHIPPED), call("ship", order=first), call("cancel", order=second))[-1] == "block"


def test_it_watches_the_globs_as_written():
    gate = Sequence(requires="Get_*", not_after=["ship", "close?"])
    gate.prepare()
    assert list(gate.watches) == ["Get_*", "ship", "close?"]
