"""What frameworks and their tracers do to a call. Each shape is one that the named library was seen to write."""

import json

import pytest

from gatekeeper import ToolCall
from tests.formats.traces import EPOCH, model_span, only, read, span, story, tool_span

MAIL = {"to": "bob"}
ASKED = model_span("m", 0, 1, [("user", "mail him")], [("c1", "send", MAIL)])
SENT = ["human: mail him", ("send", MAIL), ("send", "ended", "sent")]
MESSAGE = {"type": "tool", "content": "80", "tool_call_id": "c1", "status": "error"}
STRANDS = {"gen_ai.provider.name": "strands-agents"}


def with_attributes(raw, attributes):
    return raw | {"attributes": raw["attributes"] | attributes}


def raised(kind):
    return {"events": [{"name": "exception", "attributes": {"exception.type": kind}}]}


def again(raw, trace="t2"):
    return raw | {"trace_id": trace, "span_id": "again"}


def inference_span(name, start, attributes):
    return span(name, start, start + 1, {"openinference.span.kind": "TOOL"} | attributes)


PAUSES = {
    "langgraph": tool_span("send", 1, 2, MAIL, **raised("langgraph.errors.GraphInterrupt")),
    "pydantic-ai": with_attributes(
        tool_span("send", 1, 2, MAIL, call_id="c1"), {"pydantic_ai.tool.deferral.name": "ApprovalRequired"}
    ),
    "strands": tool_span("send", 1, 2, MAIL, call_id="c1", status={"code": "OK"}),
    "openai-agents": tool_span("send", 1, 2, MAIL),
    "adk": tool_span(
        "send", 1, 2, MAIL, json.dumps({"name": "send", "response": {"error": "This tool call requires confirmation"}})
    ),
}


@pytest.mark.parametrize("pause", [*PAUSES, "agent-framework"])
def test_a_call_that_is_resumed_in_another_trace_counts_once(tmp_path, pause):
    resumed = again(tool_span("send", 5, 6, MAIL, "sent", None if pause == "openai-agents" else "c1"))
    reply = model_span("m2", 6, 7, [("user", "mail him")]) | {"trace_id": "t2"}
    events = read(tmp_path, "otel-genai", ASKED, *filter(None, [PAUSES.get(pause)]), resumed, reply)
    assert story(events) == SENT
    assert {event.session for event in events} == {"t1"}


def test_a_call_that_still_waits_has_no_outcome(tmp_path):
    assert story(read(tmp_path, "otel-genai", ASKED, PAUSES["langgraph"])) == SENT[:2]


@pytest.mark.parametrize(
    "before",
    [
        [ASKED, tool_span("send", 1, 2, MAIL, call_id="c1", **raised("TimeoutError"))],
        [ASKED, PAUSES["strands"], model_span("m2", 3, 4, proposes=[("c1", "send", MAIL)])],
        [PAUSES["strands"]],
    ],
    ids=["a retry", "proposed again under one id", "no reply is recorded"],
)
def test_a_second_run_is_a_second_call(tmp_path, before):
    events = read(tmp_path, "otel-genai", *before, again(tool_span("send", 5, 6, MAIL, "sent", "c1"), "t1"))
    assert [call.tool for call in only(ToolCall, events)] == ["send", "send"]


@pytest.mark.parametrize(("inner", "calls"), [([MAIL], 1), ([MAIL, MAIL], 2), ([{"to": "eve"}], 2)])
def test_a_span_inside_its_own_call_repeats_it_only_once_and_only_if_alike(tmp_path, inner, calls):
    spans = [
        tool_span("send", 2 + at, 3 + at, sent, "sent", parent="send") | {"span_id": f"s{at}"}
        for at, sent in enumerate(inner)
    ]
    assert len(only(ToolCall, read(tmp_path, "otel-genai", tool_span("send", 1, 9, MAIL), *spans))) == calls


def test_a_reply_that_two_tracers_record_apart_proposes_its_calls_once(tmp_path):
    client = again(model_span("client", 0.2, 0.8, proposes=[("c1", "send", MAIL)]))
    assert story(read(tmp_path, "otel-genai", ASKED, client, tool_span("send", 1, 2, MAIL, "sent"))) == SENT


def test_a_handoff_is_the_call_that_the_model_made(tmp_path):
    reply = model_span("m", 0, 1, proposes=[("c1", "transfer_to_billing", {})])
    handoff = inference_span("handoff to billing", 1, {"input.value": "support", "output.value": "billing"})
    assert story(read(tmp_path, "openinference", reply, handoff)) == [("transfer_to_billing", {})]


@pytest.mark.parametrize(
    ("attributes", "proposed", "arguments"),
    [
        ({"input.value": json.dumps(json.dumps(MAIL))}, None, MAIL),
        ({"input.value": "bob"}, None, None),
        ({"input.value": "bob"}, MAIL, MAIL),
        ({"input.value": "eve"}, MAIL, None),
        ({"input.value": '{"a": 1}'}, {"text": '{"a": 1}'}, {"text": '{"a": 1}'}),
        ({"input.value": "bob", "tool.parameters": '{"to": {"type": "string"}}'}, None, MAIL),
        ({"gen_ai.tool.call.arguments": "None", "agent_framework.function.invocation.duration": 1}, None, {}),
        ({"input.value": json.dumps({"input_str": "{'to': 'bob'}", "kwargs": {}})}, None, MAIL),
        ({"langsmith.span.kind": "tool", "gen_ai.prompt": json.dumps(MAIL)}, None, MAIL),
        ({"langsmith.span.kind": "tool", "gen_ai.prompt": '{"input": null}'}, {}, {}),
    ],
)
def test_arguments_keep_their_own_names_or_are_not_recorded(tmp_path, attributes, proposed, arguments):
    reply = [] if proposed is None else [model_span("m", 0, 1, proposes=[("c1", "send", proposed)])]
    events = read(tmp_path, "openinference", *reply, inference_span("send", 1, attributes))
    assert [call.arguments for call in only(ToolCall, events)] == [arguments]


@pytest.mark.parametrize(("raw", "arguments"), [({"function_call": {"name": "list", "args": {}}}, {}), ({}, None)])
def test_arguments_that_openinference_leaves_out_are_empty_if_the_raw_reply_says_so(tmp_path, raw, arguments):
    reply = {"openinference.span.kind": "LLM", "output.value": json.dumps({"content": {"parts": [raw]}})}
    reply["llm.output_messages.0.message.tool_calls.0.tool_call.function.name"] = "list"
    events = read(tmp_path, "openinference", span("m", 0, 1, reply), inference_span("list", 1, {}))
    assert story(events)[0] == ("list", arguments)


@pytest.mark.parametrize(
    ("result", "attributes", "outcome"),
    [
        ("80", {}, ("ended", "80")),
        ({"output": MESSAGE, "kwargs": {}}, {"traceloop.span.kind": "tool"}, ("failed", "80")),
        ({"graph": None, "update": {"messages": [MESSAGE]}, "goto": []}, {}, ("failed", "80")),
        ([{"text": "80"}], STRANDS, ("ended", "80")),
        ([{"json": {"total": 80}}], STRANDS, ("ended", {"total": 80})),
        ([{"text": "80"}], {}, ("ended", '[{"text": "80"}]')),
        ({"id": "c", "name": "get", "response": {"result": 80}}, {}, ("ended", 80)),
        ({"error": "no"}, {"gcp.vertex.agent.event_id": "e"}, ("failed", '{"error": "no"}')),
        ({"result": 80}, {}, ("ended", '{"result": 80}')),
    ],
)
def test_a_result_is_the_tools_own(tmp_path, result, attributes, outcome):
    raw = with_attributes(tool_span("get", 1, 2, {}, json.dumps(result)), attributes)
    assert story(read(tmp_path, "otel-genai", raw))[1] == ("get", *outcome)


def test_history_comes_before_the_message_that_an_agent_was_given(tmp_path):
    task = with_attributes(model_span("a", 0, 9, [("user", "now")]), {"gen_ai.operation.name": "invoke_agent"})
    reply = model_span("m", 1, 2, [("user", "before"), ("assistant", "ok"), ("user", "now")], parent="a")
    assert story(read(tmp_path, "otel-genai", task, reply)) == ["human: before", "human: now"]


CALL = {"id": "c1", "type": "function", "function": {"name": "send", "arguments": json.dumps(MAIL)}}
FIRST = [("gen_ai.user.message", {"content": "mail him"}), ("gen_ai.choice", {"message": {"tool_calls": [CALL]}})]
SECOND = [
    FIRST[0],
    ("gen_ai.assistant.message", {"tool_calls": [CALL]}),
    ("gen_ai.tool.message", {"id": "c1", "content": "sent"}),
]


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": [{"key": key, "value": typed(item)} for key, item in value.items()]}}
    return {"arrayValue": {"values": list(map(typed, value))}} if isinstance(value, list) else {"stringValue": value}


def logged(trace, events):
    place = {"traceId": trace, "spanId": "m", "observedTimeUnixNano": str(EPOCH * 10**9)}
    records = [place | {"eventName": name, "body": typed(body)} for name, body in events]
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def chat(trace, start, **attributes):
    return span("m", start, start + 1, {"gen_ai.operation.name": "chat", **attributes}, trace_id=trace)


def test_a_clients_messages_in_log_records_before_or_after_their_spans(tmp_path):
    records = logged("t1", FIRST), chat("t1", 0), chat("t2", 2), logged("t2", SECOND)
    assert story(read(tmp_path, "otel-genai", *records)) == SENT


def test_messages_in_an_attribute_of_events(tmp_path):
    first, second = (json.dumps([{"event.name": name, **body} for name, body in each]) for each in (FIRST, SECOND))
    assert story(read(tmp_path, "otel-genai", chat("t1", 0, events=first), chat("t2", 2, events=second))) == SENT


def test_messages_spread_over_events_of_one_name(tmp_path):
    details = [
        {"name": "gen_ai.client.inference.operation.details", "attributes": {key: ASKED["attributes"][key]}}
        for key in ("gen_ai.input.messages", "gen_ai.output.messages")
    ]
    assert story(read(tmp_path, "otel-genai", chat("t1", 0) | {"events": details})) == SENT[:2]


@pytest.mark.parametrize(
    "unknown",
    [logged("t1", [("other", {"tool_calls": [CALL]})]), with_attributes(ASKED, {"gen_ai.operation.name": "other"})],
    ids=["a log record", "a span"],
)
def test_a_call_in_a_record_of_an_unknown_kind_is_unreadable(tmp_path, unknown):
    told = story(read(tmp_path, "otel-genai", tool_span("get", 3, 4, {}), unknown))
    assert "unreadable: a step quotes a tool call that no step records" in told


def test_a_call_in_the_text_of_an_event_is_judged_unless_the_file_has_tool_spans(tmp_path):
    choice = {"name": "gen_ai.choice", "attributes": {"message": json.dumps({"tool_calls": [CALL]})}}
    reply = chat("t1", 0) | {"events": [choice]}
    assert story(read(tmp_path, "otel-genai", reply)) == [("send", MAIL)]
    told = story(read(tmp_path, "otel-genai", reply, tool_span("get", 3, 4, {})))
    assert told[0] == "unsupported: a call that only the text of a span event records"
