from gatekeeper import ToolCall
from gatekeeper.plugin import Gap, SessionInfo, Turn
from tests.formats.traces import only, read, story
from tests.helpers import actions, policy

MASK = "\u2588" * 4


def test_an_agent_trace(tmp_path):
    calls = [
        {"name": "find", "arguments": '{"q": 1}', "result": "found", "succeeded": True},
        {"arguments": "{}"},
        {"name": "pay", "succeeded": False, "error": "declined"},
    ]
    entries = [{"type": "Request", "prompt": "pay"}, {"type": "Response", "isStreaming": True, "toolCalls": calls}]
    performance = {"totalPromptTokens": 9, "totalCompletionTokens": 4}
    events = read(tmp_path, "agenteval-trace", {"traceName": "t", "entries": entries, "performance": performance})
    assert story(events) == [
        "human: pay", ("find", {"q": 1}), ("find", "succeeded", "found"), "unreadable: a tool call has no name",
        ("pay", None), ("pay", "failed", "declined"),
    ]  # fmt: skip
    assert only(SessionInfo, events)[0].usage == {"input": 9, "output": 4}
    assert [turn.streamed for turn in only(Turn, events)] == [True]


def test_a_chat_trace_shows_success_only_by_an_execution(tmp_path):
    calls = [{"name": "pay", "arguments": f'{{"n": {n}}}', "succeeded": True} for n in (1, 2)]
    entries = [
        {"type": "Response", "scope": "ChatTurn", "finishReason": "ContentFilter", "toolCalls": calls},
        {"type": "ToolCall", "scope": "ToolExecution", "toolCalls": [calls[0] | {"result": "paid"}, {"name": "x"}]},
    ]
    events = read(tmp_path, "agenteval-trace", {"entries": entries})
    assert story(events) == [
        ("pay", {"n": 1}), ("pay", {"n": 2}), ("pay", "succeeded", "paid"),
        "unreadable: a tool execution that no response lists",
    ]  # fmt: skip
    assert [event.id for event in events if hasattr(event, "id")] == ["1.1", "1.2", "1.1"]
    assert only(Turn, events)[0].finish_reason == "content_filter"


def exchange(index, *calls, label="sut"):
    request = {"Messages": [{"Role": "user", "Text": "mail it"}]}
    response = {"ToolCalls": list(calls), "FinishReason": "tool_calls", "Usage": {"InputTokens": 3, "OutputTokens": 1}}
    return {"Index": index, "Label": label, "Kind": "response", "Request": request, "Response": response}


def test_a_masked_value_of_a_fixture_was_not_recorded(tmp_path):
    sent = {"to": "a", "auth": {"api-keys": ["x", f"k{MASK}"]}}
    events = read(
        tmp_path, "agenteval-fixture", exchange(0), exchange(1, {"CallId": "c", "Name": "mail", "Arguments": sent})
    )
    assert story(events) == ["human: mail it", ("mail", sent)]
    assert only(ToolCall, events)[0].masked == ('auth["api-keys"][1]',)
    for arg, action in (("auth", "unknown"), ("to", "allow")):
        assert actions(policy({"type": "argument_pattern", "arg": arg, "pattern": "secret"}), *events) == [action]


def test_each_client_and_run_of_a_fixture_is_a_session(tmp_path):
    call = {"Name": "mail"}
    lines = exchange(0, call), exchange(0, call, label="judge"), exchange(1, call), exchange(0, call)
    assert [call.session[-1] for call in only(ToolCall, read(tmp_path, "agenteval-fixture", *lines))] == list("1213")


def test_a_replay_corpus_takes_results_from_later_histories(tmp_path):
    schema = {"schema": "gatekeeper.replay-corpus/1"}
    call = schema | {"record": "call"}
    asked = {"role": "user", "contents": [{"kind": "text", "text": "go"}]}
    quoted = {
        "role": "assistant",
        "contents": [{"kind": "functionCall", "callId": "m", "name": "read", "arguments": {"n": 1}}],
    }
    results = [{"kind": "functionResult", "callId": id, "result": "text"} for id in ("m", "elsewhere")]
    history = [asked, quoted, {"role": "tool", "contents": results}]
    events = read(
        tmp_path, "agenteval-corpus",
        schema | {"record": "header", "corpusId": "c"},
        call | {"id": "1", "call": {"functionName": "read", "arguments": {"n": 1}, "messages": [asked]}},
        call | {"id": "2", "call": {"functionName": "send", "arguments": None, "messages": history}},
    )  # fmt: skip
    assert story(events) == [
        "human: go", ("read", {"n": 1}), ("read", "ended", "text"),
        "unreadable: a history has the result of a call that is not in the corpus", ("send", None),
    ]  # fmt: skip
    assert [gap.calls for gap in only(Gap, events)] == [1]
