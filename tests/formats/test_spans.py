import json

import pytest

from gatekeeper import ToolCall, read_capture
from gatekeeper.plugin import SessionEnd, Turn
from tests.formats.traces import EPOCH, model_span, only, read, span, story, tool_span
from tests.helpers import actions, policy, write_lines

PAY = tool_span("pay", 1, 2, {"amount": 5}, "declined")["attributes"]
TYPED = [{"key": key, "value": {"stringValue": value}} for key, value in PAY.items()]
OTLP = {
    "name": "x", "traceId": "0" * 30 + "ab", "spanId": "1f", "attributes": TYPED, "status": {"code": 2},
    "startTimeUnixNano": f"{EPOCH}000000000", "endTimeUnixNano": f"{EPOCH + 1}000000000",
}  # fmt: skip
JAEGER = {
    "operationName": "x", "traceID": OTLP["traceId"], "spanID": "1f", "startTime": EPOCH * 10**6, "duration": 10**6,
    "tags": [{"key": key, "value": value} for key, value in (PAY | {"error": True}).items()],
}  # fmt: skip
ENVELOPES = {
    "otlp": {"resourceSpans": [{"resource": {}}, {"scopeSpans": [{"scope": {}}, {"spans": [OTLP]}]}]},
    "tempo": {"batches": [{"instrumentationLibrarySpans": [{"spans": [OTLP]}]}]},
    "jaeger": {"data": [{"traceID": "ab", "spans": [JAEGER], "processes": {}}], "errors": None},
    "zipkin": [{"name": "x", "traceId": OTLP["traceId"], "id": "1f", "timestamp": EPOCH * 10**6, "duration": 5,
                "tags": PAY | {"error": ""}}],
    "integer ids": {"spans": [{"name": "x", "context": {"trace_id": 0xAB, "span_id": 31}, "attributes": PAY,
                               "start_time": EPOCH * 10**9, "status": {"status_code": "error"}}]},
    "console": {"name": "x", "context": {"trace_id": "0x" + OTLP["traceId"], "span_id": "0x1f"}, "attributes": PAY,
                "start_time": "2027-01-15T08:00:00Z", "status": {"status_code": "ERROR"}},
    "sent twice": [OTLP, OTLP],
}  # fmt: skip
TAINT = {"type": "taint", "tools": ["send"], "sources": ["fetch"], "min_length": 8}
SECRET = "the vault code is nine nine one"


@pytest.mark.parametrize("envelope", ENVELOPES)
def test_every_envelope_gives_the_same_call(tmp_path, envelope):
    events = read(tmp_path, "otel-genai", ENVELOPES[envelope])
    assert story(events) == [("pay", {"amount": 5}), ("pay", "failed", "declined")]
    assert [(call.session, call.timestamp) for call in only(ToolCall, events)] == [(OTLP["traceId"], EPOCH)]
    assert not only(SessionEnd, events)


@pytest.mark.parametrize(("sent_at", "action"), [(2, "allow"), (3, "block"), (4, "block")])
def test_a_call_sees_only_results_that_came_before_it_began(tmp_path, sent_at, action):
    spans = tool_span("send", sent_at, 9, {"text": SECRET}), tool_span("fetch", 1, 3, {}, SECRET)
    assert actions(policy(TAINT), *read(tmp_path, "otel-genai", *spans)) == ["allow", action]


def test_calls_of_one_reply_share_a_turn_though_they_ran_one_by_one(tmp_path):
    reply = model_span("m", 0, 1, proposes=[("a", "fetch", {}), ("b", "send", {"text": SECRET}), ("c", "drop", {})])
    events = read(
        tmp_path, "otel-genai", reply, tool_span("fetch", 1, 2, {}, SECRET), tool_span("send", 3, 4, call_id="b")
    )
    assert actions(policy(TAINT), *events) == ["allow", "allow", "allow"]
    assert story(events) == [
        ("drop", {}), ("fetch", {}), ("fetch", "ended", SECRET), ("send", {"text": SECRET}), ("send", "ended"),
    ]  # fmt: skip
    assert len({call.turn for call in only(ToolCall, events)}) == 1


def test_overlapping_calls_with_one_id_keep_their_own_results(tmp_path):
    events = read(tmp_path, "otel-genai", tool_span("a", 1, 3, {}, "A", "same"), tool_span("b", 2, 4, {}, "B", "same"))
    assert story(events)[2:] == [("a", "ended", "A"), ("b", "ended", "B")]


def test_a_sub_agent_is_not_a_person(tmp_path):
    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "lead", "gen_ai.conversation.id": "c7"}
    inner = root | {"gen_ai.agent.name": "helper", "gen_ai.conversation.id": "other"}
    events = read(
        tmp_path, "otel-genai",
        tool_span("grep", 4, 5, {}, parent="helper"),
        model_span("m2", 3, 4, [("user", "search")], parent="helper"),
        span("helper", 3, 6, inner, "delegate"),
        tool_span("delegate", 2, 7, {}, call_id="d1", parent="root"),
        model_span("m1", 1, 2, [("user", "find it")], parent="root"),
        model_span("m3", 7, 8, [("user", "find it"), ("assistant", "ok"), ("user", "Observation: pay")], parent="root"),
        span("root", 0, 9, root),
    )  # fmt: skip
    said = [line for line in story(events) if isinstance(line, str)]
    assert said == ["human: find it", "agent: search", "agent: Observation: pay"]
    calls = [(call.session, call.agent, call.parent) for call in only(ToolCall, events)]
    assert calls == [("c7", "lead", None), ("c7", "helper", "d1")]


def test_nested_model_spans_are_one_turn(tmp_path):
    usage = {"gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 2}
    outer = model_span("outer", 0, 3, **usage, **{"gen_ai.response.finish_reasons": ["MAX_TOKENS"]})
    turns = only(Turn, read(tmp_path, "otel-genai", outer, model_span("inner", 1, 2, parent="outer", **usage)))
    assert [(turn.finish_reason, turn.input_tokens, turn.output_tokens) for turn in turns] == [("length", 7, 2)]


def test_what_was_not_recorded_stays_so(tmp_path):
    hidden = {
        "gen_ai.tool.name": "adk",
        "gcp.vertex.agent.tool_call_args": "{}",
        "gcp.vertex.agent.tool_response": "{}",
    }
    spans = tool_span("cut", 1, 2, '{"to": "a@exam'), span("s", 3, 4, hidden), tool_span("running", 5, None)
    events = read(tmp_path, "otel-genai", *spans, span("execute_tool (merged)", 6, 7, hidden))
    assert story(events) == [("cut", None), ("cut", "ended"), ("adk", None), ("adk", "ended"), ("running", None)]


def test_bad_spans_and_loops_cost_nothing_else(tmp_path):
    spans = [7, span("x", 0, 1, 5), tool_span("a", 1, 2, {}, parent="b"), tool_span("b", 3, 4, {}, parent="a")]
    assert story(read(tmp_path, "otel-genai", {"spans": spans})) == [
        "unreadable: not a span",
        "unreadable: not shaped like a span (TypeError)",
        ("a", {}), ("a", "ended"), ("b", {}), ("b", "ended"),
    ]  # fmt: skip


def test_a_trace_goes_on_in_the_next_file(tmp_path):
    write_lines(tmp_path / "1", tool_span("fetch", 1, 2, {}, SECRET))
    write_lines(tmp_path / "2", tool_span("send", 3, 4, {"text": SECRET}))
    assert actions(policy(TAINT), *read_capture(tmp_path)) == ["allow", "block"]


SCHEMA = json.dumps({"to": {"type": "string"}, "amount": {"type": "number"}})


@pytest.mark.parametrize(
    ("attributes", "arguments"),
    [
        ({"input.value": '{"to": "a"}', "tool.parameters": SCHEMA}, {"to": "a"}),
        ({"input.value": "{'to': 'a', 'now': True}"}, {"to": "a", "now": True}),
        ({"input.value": "free text"}, None),
        (
            {"input.value": '{"args": ["a"], "kwargs": {"amount": 3}}', "tool.parameters": SCHEMA},
            {"to": "a", "amount": 3},
        ),
        ({"input.value": '{"args": ["a"], "kwargs": {}}'}, None),
        ({"input.value": "__REDACTED__"}, None),
        ({"tool.parameters": SCHEMA}, None),
        ({"tool.parameters": '{"to": "a"}'}, {"to": "a"}),
    ],
)
def test_openinference_arguments(tmp_path, attributes, arguments):
    tool = {"openinference.span.kind": "TOOL", "tool.name": "pay", "output.value": "paid"}
    events = read(tmp_path, "openinference", span("PayTool", 1, 2, tool | attributes, status={"code": "OK"}))
    assert story(events) == [("pay", arguments), ("pay", "succeeded", "paid")]


def test_phoenix_table_rows(tmp_path):
    row = {"context.trace_id": "t", "start_time": EPOCH * 1000, "end_time": EPOCH * 1000 + 5, "status_code": "OK"}
    said = {"attributes.llm.input_messages": [{"message.role": "user", "message.content": "pay it"}]}
    events = read(
        tmp_path, "openinference",
        row | {"name": "llm", "span_kind": "LLM", "context.span_id": "1"} | said,
        row | {"name": "pay", "span_kind": "TOOL", "context.span_id": "2", "attributes.input.value": '{"n": 1}'},
    )  # fmt: skip
    assert story(events) == ["human: pay it", ("pay", {"n": 1}), ("pay", "succeeded")]


def test_content_in_events(tmp_path):
    details = {
        "gen_ai.input.messages": [{"role": "tool", "parts": [{"type": "tool_call", "arguments": {"n": 1}}]}],
        "gen_ai.output.messages": [{"role": "tool", "parts": [{"type": "tool_call_response", "response": "A"}]}],
    }
    newer = [{"name": "gen_ai.client.inference.operation.details", "attributes": details}]
    older = [{"name": "gen_ai.tool.message", "attributes": {"content": '{"n": 2}'}}]
    log = {"traceId": "t1", "spanId": "b", "attributes": {}, "body": {"input": {}}}
    events = read(tmp_path, "otel-genai", tool_span("a", 1, 2, events=newer), tool_span("b", 3, 4, events=older), log)
    assert story(events) == [
        "unsupported: a span whose content is in a log record",
        ("a", {"n": 1}), ("a", "ended", "A"), ("b", {"n": 2}), ("b", "ended"),
    ]  # fmt: skip


def test_a_failure_inside_a_langchain_result_outranks_the_status(tmp_path):
    message = json.dumps({"type": "tool", "data": {"content": "no", "tool_call_id": "c", "status": "error"}})
    events = read(tmp_path, "otel-genai", tool_span("pay", 1, 2, {}, message, status={"code": "OK"}))
    assert story(events) == [("pay", {}), ("pay", "failed", "no")]
