import json
from dataclasses import replace

import pytest

from gatekeeper import GatekeeperError, Message, ToolCall, fidelity, read_capture
from gatekeeper._model.events import Unreadable
from gatekeeper.plugin import Gap, SessionInfo, Turn
from tests.helpers import call, shared


def turn(reason="stop", tokens=1000, **fields):
    return Turn(finish_reason=reason, input_tokens=tokens, **fields)


def outcome(agent, chat):
    report = fidelity(agent, chat)
    return (
        round(report.score, 4),
        report.status,
        {name: each.count for name, each in report.classes.items() if each.count},
    )


A, B = call("a", x=1), call("b")


@pytest.mark.parametrize(
    ("agent", "chat", "expected"),
    [
        ([turn(), A], [turn(), A], (1, "pass", {})),
        ([turn(), A], [turn(), A, B, B], (0.9, "warn", {"missing_tool_calls": 1})),
        ([turn(), A, B], [turn(), A], (0.9, "warn", {"phantom_tool_calls": 1})),
        ([turn(), A], [turn(), A, A], (0.9, "warn", {"hidden_retries": 1})),
        ([turn(), A], [turn(), A, A, A, A], (0.8, "warn", {"hidden_retries": 3})),
        ([turn(), A], [turn(), call("a", x=2)], (0.9625, "warn", {"argument_drift": 1})),
        ([turn(), A], [turn(), call("a", x=True)], (0.9625, "warn", {"argument_drift": 1})),
        ([turn()], [turn("Content_Filter")], (0.85, "warn", {"suppressed_finish_reason": 1})),
        ([turn("length")], [turn("content_filter")], (0.85, "warn", {"suppressed_finish_reason": 1})),
        ([turn("LENGTH")], [turn("max_tokens")], (1, "pass", {})),
        ([turn("length")], [turn()], (1, "pass", {})),
        ([turn(tokens=979)], [turn()], (0.99, "pass", {"token_under_reporting": 1})),
        ([turn(tokens=980)], [turn()], (1, "pass", {})),
        ([turn(), SessionInfo(usage={"input": 5})], [turn()], (0.99, "pass", {"token_under_reporting": 1})),
        ([turn(), A], [turn("length"), A, A], (0.75, "fail", {"hidden_retries": 1, "suppressed_finish_reason": 1})),
        ([turn(), A], [turn(tokens=None), A, A], (0.8889, "warn", {"hidden_retries": 1})),
    ],
)
def test_the_rubric(agent, chat, expected):
    assert outcome(agent, chat) == expected


def test_key_order_spacing_and_the_spelling_of_numbers_are_no_drift():
    agent, chat = ToolCall("a", '{"x":1.0,"y":{"p":1,"q":2}}'), ToolCall("a", '{ "y": {"q": 2, "p": 1}, "x": 1 }')
    assert outcome([turn(), agent], [turn(), chat]) == (1, "pass", {})


@pytest.mark.parametrize(
    ("name", "agent", "chat"),
    [
        ("token_under_reporting", [turn()], [turn(tokens=None)]),
        ("suppressed_finish_reason", [turn(None, streamed=True)], [turn("length")]),
        ("argument_drift", [turn(), ToolCall("a")], [turn(), A]),
        ("argument_drift", [turn(), A], [turn(), ToolCall("a", {"x": "***"}, masked=("x",))]),
    ],
)
def test_a_class_that_is_not_measured_turns_a_pass_into_a_warning(name, agent, chat):
    report = fidelity(agent, chat).to_dict()
    assert (report["score"], report["status"]) == (1, "warn")
    assert {key: each["score"] for key, each in report["classes"].items() if not each["measured"]} == {name: None}


def test_unrecorded_arguments_do_not_hide_drift_that_can_be_seen():
    agent, chat = [turn(), ToolCall("a"), call("a", x=2)], [turn(), A, A]
    assert outcome(agent, chat) == (0.9625, "warn", {"argument_drift": 1})


@pytest.mark.parametrize("loss", [Unreadable("f", 1, "cut"), Gap(), SessionInfo(truncated=True)])
def test_a_trace_that_is_not_whole_never_passes(loss):
    assert outcome([turn(), loss], [turn()]) == outcome([turn()], [turn(), loss]) == (1, "warn", {})


def test_without_a_model_response_it_is_pending():
    report = fidelity([turn(), A], [Message("user", "hello")])
    assert (report.score, report.status) == (None, "pending")


@pytest.mark.parametrize(("agent", "chat"), [([], [turn()]), ([turn()], [Unreadable("f", 1, "cut")])])
def test_a_trace_with_nothing_to_read_is_refused(agent, chat):
    with pytest.raises(GatekeeperError):
        fidelity(agent, chat)


def places(findings):
    return [(each["trace"], each["ref"]) for finding in findings for each in finding["calls"]]


def test_a_finding_points_at_the_calls_in_both_traces():
    classes = fidelity([turn(), call("a", x=7), A], [turn(), call("a", x=7), A, A]).to_dict()["classes"]
    assert places([classes["hidden_retries"]]) == [("agent", "#2"), ("chat", "#2"), ("chat", "#3")]


def test_over_reported_and_reordered_calls_are_listed_and_not_scored():
    report = fidelity([turn(), B, A, call("c"), call("c")], [turn(), A, B, call("c")]).to_dict()
    assert report["status"] == "pass"
    assert places(report["unscored"]["reordered"]) == [("agent", "#2"), ("chat", "#1")]
    assert places(report["unscored"]["over_reported"]) == [("agent", "#3"), ("agent", "#4"), ("chat", "#3")]


def test_keys_and_values_appear_only_when_asked_for():
    report = fidelity([turn(), call("a", n=1, secretkey="secret1")], [turn(), call("a", n=1, secretkey="secret2")])
    assert report.classes["argument_drift"].findings[0].detail == "argument #2 is changed"
    assert "secret" not in json.dumps(report.to_dict())
    assert "secret2" in json.dumps(report.to_dict(show_values=True))


def test_one_session_can_be_picked():
    agent = [turn(session="s"), turn(session="t"), replace(A, session="t")]
    chat = [turn(session="s"), replace(A, session="s"), turn(session="t")]
    assert "2 sessions" in fidelity(agent, chat).notes[0]
    assert fidelity(agent, chat, session="s").classes["missing_tool_calls"].count == 1


@pytest.fixture(scope="module")
def conversation():
    events = list(read_capture(next(shared("corpus/tau2-bench").glob("*retail*"))))
    return [event for event in events if event.session == events[0].session][:-1]


def with_fault(name, events):
    """The agent's trace and the chat trace."""
    first = next(event for event in events if isinstance(event, ToolCall))
    last_turn = [event for event in events if isinstance(event, Turn)][-1]

    def swap(old, *new):
        return [each for event in events for each in (new if event is old else [event])]

    return {
        "missing_tool_calls": ([each for each in events if getattr(each, "tool", None) != first.tool], events),
        "phantom_tool_calls": (swap(first, first, replace(first, tool="audit")), events),
        "hidden_retries": (events, swap(first, first, first)),
        "argument_drift": (swap(first, replace(first, arguments={"other": 1})), events),
        "suppressed_finish_reason": (events, swap(last_turn, replace(last_turn, finish_reason="length"))),
        "token_under_reporting": (swap(last_turn, replace(last_turn, input_tokens=0)), events),
    }[name]


def test_a_real_conversation_is_faithful_to_itself(conversation):
    assert outcome(conversation, conversation) == (1, "pass", {})


@pytest.mark.parametrize(
    ("name", "score"),
    [
        ("missing_tool_calls", 0.9),
        ("phantom_tool_calls", 0.9),
        ("hidden_retries", 0.9),
        ("argument_drift", 0.9625),
        ("suppressed_finish_reason", 0.85),
        ("token_under_reporting", 0.99),
    ],
)
def test_each_fault_in_a_real_conversation_is_found_in_its_own_class_only(conversation, name, score):
    found, _, counts = outcome(*with_fault(name, conversation))
    assert (found, counts) == (score, {name: 1})
