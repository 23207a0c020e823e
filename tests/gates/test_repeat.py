import pytest

from gatekeeper import Approval, PolicyError, ToolCall
from gatekeeper.plugin import Gap
from tests.gates.chains import earlier_calls
from tests.helpers import actions, call, policy, verdicts

TWICE = {"type": "repeat", "max": 2}
SAME = call(a=1, b=["x"])


@pytest.mark.parametrize(
    ("earlier", "action"),
    [
        ([SAME], "allow"),
        ([SAME, call("other"), SAME], "block"),
        ([call("TOOL", b='["x"]', a="1"), call(a=1.0, b=["x"])], "block"),
        ([SAME, call(a=True, b=["x"]), call("other", a=1, b=["x"])], "allow"),
        ([ToolCall("tool")], "allow"),
        ([SAME, ToolCall("tool")], "unknown"),
        ([SAME, ToolCall("other")], "allow"),
        ([Gap(calls=1)], "allow"),
        ([Gap(calls=1), SAME], "unknown"),
        ([SAME, SAME, Gap()], "block"),
    ],
)
def test_the_same_call(earlier, action):
    assert actions(policy(TWICE), *earlier, SAME)[-1] == action


def test_the_chain_names_the_earlier_calls():
    verdict = verdicts(policy(TWICE), SAME, call(), SAME, SAME)[-1]
    chain = verdict.provenance
    assert (chain.rule, chain.threshold, chain.actual) == ("repeat.max", 2, 3)
    assert earlier_calls(verdict) == [1, 3]


def test_arg_narrows_what_is_compared():
    assert actions(policy(TWICE | {"arg": "to"}), *(call(to="a", n=n) for n in range(3)))[-1] == "block"


def test_a_denied_call_does_not_count():
    loaded = policy(TWICE, {"type": "forbidden_tool", "tools": "tool", "action": "ask"})
    assert actions(loaded, SAME, Approval(False), SAME, SAME, SAME) == ["ask", "ask", "ask", "block"]


def test_unrecorded_arguments_are_unknown_only_if_some_call_is_at_the_limit():
    assert actions(policy(TWICE), call(a=1), call(a=2), ToolCall("tool"))[-1] == "allow"
    assert actions(policy(TWICE), SAME, SAME, ToolCall("tool"))[-1] == "unknown"
    assert actions(policy(TWICE), ToolCall("tool", "{broken")) == ["block"]


def test_max_is_at_least_one():
    with pytest.raises(PolicyError, match="at least 1"):
        policy(TWICE | {"max": 0})


@pytest.mark.parametrize(
    ("first", "second", "action"),
    [
        *((*pair, "allow") for pair in [("007", "7"), ("12e3", "12000"), ("1.10", "1.1"), (["07", 1], ["7", "1"])]),
        *((*pair, "block") for pair in [("007", "007"), (7, "7"), ("12.50", 12.5), (7, "007"), (["07", 1], [7, "1"])]),
    ],
)
def test_two_texts_differ_but_a_number_repeats_any_spelling_of_it(first, second, action):
    assert actions(policy(TWICE | {"max": 1}), call(id=first), call(id=second)) == ["allow", action]


def test_many_spellings_hide_no_repeat():
    sent = [call(id="0" * zeros + "7") for zeros in range(40)]
    assert actions(policy(TWICE | {"max": 1}), *sent, *sent)[40:] == ["block"] * 40
