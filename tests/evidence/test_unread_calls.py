"""No contract or comparison passes for want of a call that the capture holds."""

import json

import pytest

from gatekeeper import Contract, GatekeeperError, ToolCall, ToolResult, check_contract, fidelity, read_capture
from gatekeeper.plugin import Gap, Turn
from tests.helpers import call, returned, write_lines

ASK = {"role": "user", "content": "tidy up"}
WIPE = {"id": "w1", "type": "function", "function": {"name": "wipe", "arguments": '{"disk": 2}'}}
REPLY = {"role": "assistant", "content": None, "tool_calls": [WIPE]}
LOOK = {"type": "tool_use", "id": "l1", "name": "look", "input": {}}


@pytest.fixture
def capture(tmp_path):
    return lambda *records: read_capture(write_lines(tmp_path / "run.jsonl", *records))


def outcome(events, **rule):
    (check,) = check_contract(events, Contract(**rule or {"forbidden_tools": ["wipe"]})).checks
    return check.outcome


def says(*blocks, **keys):
    return {"role": "assistant", "content": list(blocks), **keys}


def span(number, **attributes):
    named = {f"gen_ai.{key.replace('__', '.')}": value for key, value in attributes.items()}
    return {"name": "s", "context": {"trace_id": "0xa", "span_id": f"0x{number}"}, "attributes": named}


PROPOSES = span(
    1,
    operation__name="chat",
    output__messages=json.dumps(
        [{"role": "assistant", "parts": [{"type": "tool_call", "name": "wipe", "arguments": {}}]}]
    ),
    usage__input_tokens=9,
)


def response(scope, *tools, kind="Response"):
    calls = [{"name": tool, "arguments": "{}", "succeeded": True} for tool in tools]
    return {"type": kind, "scope": scope, "toolCalls": calls, "tokenUsage": {"promptTokens": 5 * len(tools)}}


def trace(*entries):
    return {"traceName": "t", "entries": list(entries)}


def claude(kind, **fields):
    return {"type": kind, "sessionId": "s", **fields}


CLAUDE = claude("assistant", uuid="u1", message=says(LOOK))


@pytest.mark.parametrize(
    "messages",
    [
        [
            says({"type": "tool-call", "toolCallId": "w1", "toolName": "wipe", "input": {"disk": 2}}),
            {
                "role": "tool",
                "content": [{"type": "tool-result", "toolCallId": "w1", "output": {"type": "text", "value": "ok"}}],
            },
        ],
        [
            says({"toolUse": {"toolUseId": "w1", "name": "wipe", "input": {"disk": 2}}}),
            {"role": "user", "content": [{"toolResult": {"toolUseId": "w1", "content": "ok"}}]},
        ],
        [says(toolCalls=[WIPE]), {"role": "tool", "toolCallId": "w1", "content": "ok"}],
    ],
)
def test_other_dialects_are_read(capture, messages):
    events = list(capture({"messages": [ASK, *messages]}))
    assert [(each.tool, each.arguments) for each in events if isinstance(each, ToolCall)] == [("wipe", {"disk": 2})]
    assert [(each.id, each.result) for each in events if isinstance(each, ToolResult)] == [("w1", "ok")]


@pytest.mark.parametrize("key", ["response", "output", "outputs", "result", "reply", "assistant"])
@pytest.mark.parametrize("reply", [REPLY, [REPLY], [ASK, REPLY], {"message": REPLY}, {"tool_calls": [WIPE]}])
def test_a_reply_is_read_under_its_usual_keys(capture, key, reply):
    events = list(capture({"messages": [ASK], key: reply}))
    assert [each.tool for each in events if isinstance(each, (ToolCall, Gap))] == ["wipe"]


@pytest.mark.parametrize(
    "more",
    [
        {"output": REPLY},
        {"raw": {"copy": REPLY}},
        {"function_call": {"name": "other"}, "tools": [{"name": "other", "parameters": {}}]},
        {"expected_calls": [{"name": "other", "arguments": {}}]},
    ],
)
def test_copies_declarations_and_answer_keys_are_no_calls(capture, more):
    assert outcome(capture({"messages": [ASK, REPLY], **more}), max_calls=1) == "pass"


@pytest.mark.parametrize(
    "records",
    [
        [{"messages": [ASK, says("hm")], "generated": REPLY}],
        [{"messages": [ASK, says("hm")], "tools": [{"name": "wipe", "arguments": {}}]}],
        [[ASK, says({"functionCall": {"name": "wipe", "args": {}}})]],
        [[ASK, says(toolInvocations=[{"toolName": "wipe", "args": {}}])]],
        [[ASK, says(extra={"tool_calls": [WIPE]})]],
        [[ASK | {"tool_calls": [WIPE]}, says("hm")]],
        [trace(response(None, "look"), response("ToolExecution", "wipe", kind="ToolCall"))],
        [trace(response("ChatTurn", "look"), response(None, "wipe"))],
        [CLAUDE, claude("novel", message=REPLY)],
        [CLAUDE, claude("progress", data={"message": says(LOOK | {"id": "w1", "name": "wipe"})})],
        [{"tool": "look", "result": "ok"}, {"type": "result", "id": "w1", "result": "wiped"}],
    ],
)
@pytest.mark.parametrize("rule", [{"forbidden_tools": ["wipe"]}, {"allowed_tools": ["look"]}, {"max_calls": 1}])
def test_an_unread_call_rules_out_a_pass(capture, records, rule):
    assert outcome(capture(*records), **rule) == "not_evaluable"


@pytest.mark.parametrize("line", [claude("novel", note="hi"), claude("progress", data={"message": says(LOOK)})])
def test_a_harmless_record_leaves_no_gap(capture, line):
    assert outcome(capture(CLAUDE, line)) == "pass"


def test_a_providers_tool_is_no_call_but_can_be_forbidden(capture):
    events = capture([ASK, says(LOOK, {"type": "server_tool_use", "name": "web_search", "input": {}})])
    assert outcome(events, max_calls=1) == outcome(events) == "pass"
    assert outcome(events, forbidden_tools=["web_*"]) == outcome(events, allowed_tools=["look"]) == "fail"


def test_model_spans_alone_give_their_calls(capture):
    chat, turn = capture(PROPOSES), Turn(input_tokens=9)
    assert outcome(chat) == "fail"
    assert (fidelity([turn, call("wipe")], chat).score, fidelity([turn], chat).score) == (1, 0.9)
    assert outcome(capture(PROPOSES, span(2, operation__name="execute_tool", tool__name="look"))) == "fail"


def test_a_file_with_both_accounts_is_read_by_scope(capture):
    both = capture(trace(response("ChatTurn", "look"), response(None, "look")))
    assert outcome(both, max_calls=1) == fidelity(both, both).status == "pass"
    assert fidelity(list(both), list(both)).status == "warn"
    both = capture(trace(response("ChatTurn", "look"), response("ChatTurn", "look"), response(None, "look")))
    assert outcome(both, max_calls=1) == "fail"
    assert fidelity(both, both).classes["hidden_retries"].count == 1


def test_turns_that_only_calls_show_have_no_usage():
    events = [Turn(input_tokens=1, output_tokens=1), ToolCall("a", turn=1), returned("ok")]
    assert outcome(events, max_tokens=5) == "pass"
    assert outcome([*events, ToolCall("a", turn=2)], max_tokens=5) == "not_evaluable"
    assert outcome([*events, ToolCall("a", turn=2)], max_tokens=1) == "fail"


def test_partial_usage_proves_under_reporting_but_not_its_absence():
    chat = [Turn(input_tokens=10, output_tokens=0), Turn()]
    report = fidelity(chat[:1], chat)
    assert (report.status, report.classes["token_under_reporting"].measured) == ("warn", False)
    assert fidelity([Turn(input_tokens=5)], chat).classes["token_under_reporting"].score == 0.9


def test_a_contract_of_empty_lists_is_refused():
    with pytest.raises(GatekeeperError, match="only empty lists"):
        Contract(required_tools=[], forbidden_tools=[])
    assert outcome([call("a")], allowed_tools=[]) == "fail"
