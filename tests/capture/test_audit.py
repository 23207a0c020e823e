"""The audit holds any reader, a plugin's too, to what its records show."""

import json

import pytest

from gatekeeper import ToolCall, check, read_capture
from gatekeeper._capture.file_events import FileEvents
from gatekeeper.plugin import Accounted, Reader, SessionEnd, ToolResult, calls_in
from tests.helpers import policy, write_lines

PAY = {"id": "a", "name": "pay", "arguments": {"amount": 1}}


class Naive(Reader):
    """Reads what is under `call`, and nothing else."""

    format = "naive"

    def read(self, record):
        if call := record.get("call"):
            yield ToolCall(call["name"], call["arguments"], call.get("id"), session="s")
        if "result" in record:
            yield ToolResult(record["result"], session="s")
        if "answer_key" in record:
            yield Accounted(record["answer_key"])
        if "end" in record:
            yield SessionEnd(session="s")


class Late(Naive):
    """Gives everything at the end of the file, under other names."""

    def __init__(self, name):
        super().__init__(name)
        self.held = []

    def read(self, record):
        self.held += super().read(record)
        return ()

    def finish(self):
        return self.held


def lost_lines(reader, *records):
    events = FileEvents(reader("file"), None).of(enumerate(json.loads(json.dumps(records)), 1))
    return [event.line for event in events if hasattr(event, "cause")]


@pytest.mark.parametrize("reader", [Naive, Late])
@pytest.mark.parametrize(
    ("second", "lost"),
    [
        ({"other": PAY | {"id": "b"}}, [2]),
        ({"other": PAY | {"arguments": {"amount": 900}}}, [2]),
        ({"other": [PAY | {"id": "b"}, PAY | {"id": "c"}]}, [2, 2]),
        ({"call": PAY | {"id": "b"}, "other": PAY | {"id": "c"}}, [2]),
        ({"other": PAY}, []),
        ({"other": PAY | {"arguments": '{"amount": 1.0}'}}, []),
        ({"answer_key": [PAY | {"id": "b"}]}, []),
        ({"result": {"job": PAY | {"id": "b"}}}, []),
        ({"call": {"name": "batch", "arguments": {"steps": [PAY | {"id": "b"}]}}}, []),
    ],
)
def test_what_is_lost_after_a_first_call(reader, second, lost):
    assert lost_lines(reader, {"call": PAY}, second) == lost


@pytest.mark.parametrize("reader", [Naive, Late])
def test_a_call_with_no_id_is_no_repeat(reader):
    bare = {"name": "pay", "arguments": {}}
    assert len(lost_lines(reader, {"call": bare}, {"other": bare})) == 1


def test_a_call_of_a_session_that_has_ended_is_not_repeated():
    assert lost_lines(Naive, {"call": PAY, "end": True}, {"other": PAY}) == [2]


@pytest.mark.parametrize(
    "value",
    [
        {"name": "pay", "description": "Pays.", "parameters": {"type": "object"}},
        {"type": "function", "function": {"name": "pay", "parameters": {}}},
        {"name": "pay", "input_schema": {}},
        {"tool_choice": {"type": "tool", "name": "pay"}, "function_call": {"name": "pay"}},
        {"name": "Debug", "program": "main.py", "args": ["-v"]},
        {"key": ["tool.name"], "value": 1, "type": {"a": 1}},
    ],
)
def test_definitions_and_settings_are_not_calls(value):
    assert list(calls_in(value)) == []


@pytest.mark.parametrize("lines_before", [0, 3])
def test_a_native_line_hides_no_call_under_another_key(tmp_path, lines_before):
    ordinary = [{"tool": "read", "arguments": {}, "user": "ann", "extra": {"a": [1]}}] * lines_before
    hiding = {"type": "message", "role": "assistant", "text": "Paying.", "steps": [PAY]}
    capture = read_capture(write_lines(tmp_path / "c", *ordinary, hiding, {"tool": "pay", "arguments": {}}))
    report = check(capture, policy({"type": "budget", "tools": ["pay"], "max_calls": 1}))
    assert [(each.line, each.cause) for each in report.unreadable] == [
        (lines_before + 1, "a tool call under 'steps' is in no place that the native format reads")
    ]
    assert [row.verdict.action for row in report.verdicts] == [*["allow"] * lines_before, "unknown"]


def test_a_native_answer_may_name_its_call_again(tmp_path):
    call = {"id": "a", "tool": "pay", "arguments": {"amount": 1}}
    records = [call, call | {"type": "approval", "approved": True, "arguments": {}}, call | {"type": "result"}]
    assert check(read_capture(write_lines(tmp_path / "c", *records)), policy()).passed


@pytest.mark.parametrize(
    "value",
    [
        {"ToolCalls": [{"Id": "a", "FunctionName": "pay", "FunctionArguments": "{}"}]},
        {"Items": [{"FunctionName": "pay", "Arguments": {}}]},
        {"calls": [{"name": "pay", "parameters": {}}]},
        {"function": "pay", "parameters": {}},
        {"action": "pay", "action_input": {}},
        {"tool_name": "pay", "tool_kwargs": {}},
        {"role": "assistant", "recipient": "functions.pay", "content": "{}"},
    ],
)
def test_other_spellings_of_a_call(value):
    assert [shape.tool for shape in calls_in(value)] == ["pay"]
