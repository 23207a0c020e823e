import json

import pytest

from gatekeeper import ToolCall, ToolResult, read_capture
from tests.formats.traces import only, read, rpc, rpc_call, rpc_result, story
from tests.helpers import write_lines

CALL, RESULT = rpc_call(1, "add", a=2), rpc_result(1, "4")


@pytest.mark.parametrize(
    "records",
    [
        [CALL, RESULT],
        [[CALL], [RESULT]],
        [{"type": "header"}, {"dir": "c2s", "frame": CALL}, {"dir": "s2c", "frame": RESULT}],
        [{"messages": [{"method": "tools/call", "payload": CALL}, {"method": None, "payload": RESULT}]}],
        [{"interactions": [{"response": RESULT, "request": CALL}]}],
        [{"raw": json.dumps(CALL)}, {"body": f"event: message\ndata: {json.dumps(RESULT)}\n\n"}],
        [{"request": {"method": "tools/call", "params": CALL["params"]}, "response": RESULT["result"]}],
    ],
)
def test_any_wrapper(tmp_path, records):
    assert story(read(tmp_path, "mcp", *records)) == [("add", {"a": 2}), ("add", "succeeded", "4")]


def test_responses_find_their_requests(tmp_path):
    events = read(
        tmp_path, "mcp",
        rpc_call(1, "number"), rpc_call("1", "text"),
        rpc(1, "sampling/createMessage"), rpc(1, result={"role": "assistant", "content": {"text": "sampled"}}),
        rpc_result(1, "no", isError=True), rpc("1", error={"code": -32602, "message": "bad"}),
        rpc(2, "tools/call", params={}), rpc(3, "tools/call", params={"name": "later"}),
    )  # fmt: skip
    assert story(events) == [
        ("number", {}), ("text", {}), ("number", "failed", "no"), ("text", "failed", "bad"),
        "unreadable: a tool call has no name", ("later", {}),
    ]  # fmt: skip
    first, second, third = (call.turn for call in only(ToolCall, events))
    assert first == second != third


def test_a_recorder_names_sessions_and_redacts(tmp_path):
    events = read(
        tmp_path, "mcp", {"sessionId": 5, "ts": 17, "message": rpc_call(1, "login", key="REDACTED", user="a")}
    )
    assert [(call.session, call.timestamp, call.masked) for call in only(ToolCall, events)] == [("5", 17, ("key",))]


@pytest.mark.parametrize(
    ("more", "seen"),
    [
        ({"structuredContent": {"content": "found"}}, "found"),
        ({"structuredContent": {"result": ["found"]}}, ["found"]),
        ({"structuredContent": {"total": 80}}, {"text": "found", "structuredContent": {"total": 80}}),
    ],
)
def test_a_result_is_what_gates_see_behind_the_proxy(tmp_path, more, seen):
    answer = rpc_result(1, "found")
    answer["result"] |= more
    events = read_capture(write_lines(tmp_path / "log.jsonl", rpc_call(1, "find"), answer))
    assert [each.result for each in events if isinstance(each, ToolResult)] == [seen]
