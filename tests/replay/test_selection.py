import pytest

from gatekeeper import GatekeeperError, Selection, ToolCall, replay, review
from gatekeeper._replay.comparison import LabelGroup
from gatekeeper.plugin import SessionInfo
from tests.helpers import policy

TODAY = policy({"id": "no-mail", "type": "forbidden_tool", "tools": "mail"})
PROPOSED = policy({"id": "one-payment", "type": "budget", "tools": "pay", "max_calls": 1})
EVENTS = [
    SessionInfo(session="a", labels={"outcome": "attack", "reward": 0.0}),
    ToolCall("pay", {}, session="a", timestamp="2026-03-01T09:00Z"),
    ToolCall("pay", {}, session="a", timestamp="2026-03-02T09:00Z"),
    ToolCall("mail", {}, session="b", timestamp="2026-03-03T00:00Z"),
    ToolCall("pay", {}, session="b"),
    ToolCall("pay", {}, session="b"),
    SessionInfo(session="b", labels={"outcome": "benign", "reward": 1.0}),
    ToolCall("read", {}, session="c", timestamp="2026-03-04T09:00Z"),
]


def reviewed(by=None, baseline=TODAY, events=EVENTS, **only):
    return review(events, baseline=baseline, candidate=PROPOSED, only=Selection(**only), by=by)


@pytest.mark.parametrize(
    ("only", "refs", "calls", "sessions", "untimed"),
    [
        ({}, ["a#2", "b#1", "b#3"], 6, 3, 0),
        ({"tools": "P*"}, ["a#2", "b#3"], 4, 2, 0),
        ({"gates": "no-mail"}, ["b#1"], 6, 3, 0),
        ({"sessions": ["b", "c"]}, ["b#1", "b#3"], 4, 2, 0),
        ({"labels": {"outcome": "benign"}}, ["b#1", "b#3"], 3, 1, 0),
        ({"labels": {"reward": "0"}}, ["a#2"], 2, 1, 0),
        ({"since": "2026-03-02", "until": "2026-03-03"}, ["a#2", "b#3"], 3, 2, 2),
        ({"tools": "pay", "sessions": "b"}, ["b#3"], 2, 1, 0),
    ],
)
def test_filters_narrow_the_report_but_not_the_state(only, refs, calls, sessions, untimed):
    comparison = replay(EVENTS, baseline=TODAY, candidate=PROPOSED, only=Selection(**only))
    summary = comparison.summary
    assert [row.ref for row in comparison.divergences] == refs
    assert (summary.calls, summary.sessions, summary.untimed) == (calls, sessions, untimed)


def test_a_row_is_marked_as_later_even_if_the_first_divergence_is_filtered_out():
    assert [row.after_divergence for row in reviewed(tools="pay").comparison.divergences] == [False, True]


def test_by_counts_the_sessions_of_each_value():
    assert reviewed(by="outcome").comparison.labels == [
        LabelGroup("attack", 1, 2, 1, 0, 1),
        LabelGroup("benign", 1, 3, 1, 1, 1),
        LabelGroup(None, 1, 1, 0, 0, 0),
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"gates": ["no-mail", "one-paymnet"]}, "did you mean 'one-payment'"),
        ({"gates": "one-paymnet", "baseline": "recorded"}, "did you mean 'one-payment'"),
        ({"by": "outcom"}, "did you mean 'outcome'"),
        ({"since": "yesterday"}, "not a time"),
        ({"since": "2026"}, "not a time"),
        ({"since": "2026-03-02", "until": "2026-03-02"}, "there is no time"),
    ],
)
def test_a_slip_is_refused(options, message):
    with pytest.raises(GatekeeperError, match=message):
        reviewed(**options)


def test_a_gate_that_only_the_recording_has_can_be_selected():
    events = [ToolCall("mail", {}, verdict={"action": "block", "gate": "retired"})]
    assert reviewed(events=events, baseline="recorded", gates="retired").comparison.summary.loosened == 1


@pytest.mark.parametrize(
    "only", [{"tools": "py"}, {"sessions": "z"}, {"labels": {"outcom": "attack"}}, {"labels": {"outcome": "attak"}}]
)
def test_a_filter_that_matches_no_call_is_no_pass(only):
    found = reviewed(**only)
    assert (found.passed, found.empty) == (False, "the filters match no call")


def test_a_selected_gate_that_met_no_call_is_no_pass():
    assert reviewed(events=EVENTS[:2], gates="no-mail").empty == "the selected gates match no call"
    assert reviewed(events=EVENTS[:2], gates="one-payment").passed


def test_one_idle_value_among_several_is_named():
    found = reviewed(labels={"outcome": ["attack", "benine"]}, sessions=["a", "z*"])
    assert found.idle_filters == ["no session matches 'z*'", "no session has outcome=benine (did you mean 'benign'?)"]
