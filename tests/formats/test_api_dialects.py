"""Other libraries' roles, wrappers and ways to write a call, in logs of the model APIs."""

import json

import pytest

from gatekeeper import ToolCall, ToolResult, read_capture
from gatekeeper._model.events import Unreadable
from tests.helpers import write_lines

ASK = {"role": "user", "content": "Refund it."}
PAY = {"name": "pay", "arguments": {"amount": 900}}
CALLS = {"role": "assistant", "content": None, "tool_calls": [{"id": "a", "function": PAY}]}
ORDER = {"total": 80}
TEXT = {"type": "text", "text": "eighty"}


@pytest.fixture
def read(tmp_path):
    def calls_results_and_losses(*records):
        events = list(read_capture(write_lines(tmp_path / "log.jsonl", *records)))
        return (
            [(each.tool, each.arguments) for each in events if isinstance(each, ToolCall)],
            [(each.result, each.status) for each in events if isinstance(each, ToolResult)],
            sum(isinstance(each, Unreadable) for each in events),
        )

    return calls_results_and_losses


def says(content, role="assistant", **keys):
    return {"role": role, "content": content, **keys}


def paid(*results):
    return [("pay", {"amount": 900})], list(results), 0


@pytest.mark.parametrize(
    "roles", [("User", "Assistant", "Tool"), ("HUMAN", "AI", "ipython"), ("Role.USER", "model", "toolResult")]
)
def test_roles_in_any_spelling(read, roles):
    messages = [message | {"role": role} for message, role in zip([ASK, CALLS, says("ok")], roles, strict=True)]
    assert read({"messages": messages}) == read(*messages) == paid(("ok", "executed"))
    assert read({"messages": messages[:1], "response": messages[1]}) == paid()


def test_arguments_under_parameters(read):
    assert read([ASK, says("", tool_calls=[{"name": "pay", "parameters": {"amount": 900}}])]) == paid()


@pytest.mark.parametrize(
    ("content", "value"),
    [
        ([{"json": ORDER}], ORDER),
        ([{"type": "json", "json": ORDER}], ORDER),
        ([{"text": "eighty"}, {"image": {"format": "png", "source": {}}}], "eighty"),
        ([{"text": "Found"}, {"json": ORDER}], ["Found", ORDER]),
        ([{"type": "document", "document": {"data": ORDER}}], ORDER),
        ([{"type": "document", "source": {"type": "text", "data": "eighty"}}], "eighty"),
        ({"content": [TEXT], "isError": False}, "eighty"),
        (json.dumps({"content": [TEXT], "structuredContent": {"result": "eighty"}}), "eighty"),
        (json.dumps([TEXT]), "eighty"),
        (str([TEXT]), "eighty"),
        (str(ORDER), ORDER),
    ],
)
def test_a_result_is_the_tools_own_value(read, content, value):
    for answer in (
        says(content, "tool", tool_call_id="a"),
        says([{"toolResult": {"toolUseId": "a", "content": content}}], "user"),
        says([{"type": "tool_result", "tool_use_id": "a", "content": content}], "tool"),
        {"type": "function_call_output", "call_id": "a", "output": content},
    ):
        assert read([ASK, CALLS, answer]) == paid((value, "executed"))


@pytest.mark.parametrize(
    "content",
    [
        {"text": "own"},
        [{"text": "own", "author": "ann"}],
        [TEXT, {"type": "novel", "secret": 1}],
        {"content": [TEXT], "structuredContent": {"secret": 1}},
        json.dumps(ORDER),
        "{'a': 'hidden', 'a': 1}",
        "['a'] # hidden",
    ],
)
def test_a_result_that_would_lose_a_part_stays_whole(read, content):
    assert read([ASK, CALLS, says(content, "tool")]) == paid((content, "executed"))


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("An error occurred while running the tool.", "failed"),
        ("Error: no\n Please fix your mistakes.", "failed"),
        ("Tool execution was not approved.", "denied"),
        ("Log: An error occurred while running the tool.", "executed"),
    ],
)
def test_a_frameworks_words_for_an_outcome(read, text, status):
    assert read([ASK, CALLS, says(text, "tool")]) == paid((text, status))


@pytest.mark.parametrize(
    "text",
    [
        f"<tool_call>\n{json.dumps(PAY)}\n</tool_call>",
        '<function_calls>\n<invoke name="pay">',
        "<function=pay>\n<parameter=amount>900</parameter>",
        "<execute_bash>ls</execute_bash>",
        "[TOOL_CALLS]pay[ARGS]{}",
        "<|python_tag|>pay.call()",
        "Thought: pay.\nAction: pay\nAction Input: 900",
        "Action 1: Pay[900]",
        f"Calling tools:\n{[{'function': PAY}]}",
        '```json\n{"args": {}, "tool": "pay"}\n```',
        '{"name": "pay", "arguments": {"amount"',
    ],
)
def test_a_call_in_a_replys_text_is_unreadable_once(read, text):
    first = {"model": "m", "messages": [ASK], "response": {"choices": [{"message": says(text)}]}}
    second = {"model": "m", "messages": [ASK, says(text), says("Observation: paid", "user")]}
    for records in ([first], [second], [first, second], [{"traj": [says(text)]}], [{"messages": [ASK], "out": text}]):
        assert read(*records) == ([], [], 1)
    assert read([says(text, "system"), says(text, "user"), says("No.")]) == ([], [], 0)


@pytest.mark.parametrize(
    "messages",
    [
        [says("```sh\nls\n```"), says("<returncode>0</returncode>", "user")],
        [says("pay(900)"), says("paid", "tool")],
        [says("pay(900)", "tool-call")],
        [says("", function_calls="pay(amount=900)")],
        [says("", action="ls")],
        [says("", metadata={"calls": json.dumps([PAY])})],
        [says("", parts=[{"type": "tool-pay", "toolCallId": "a", "state": "output-error", "rawInput": "9"}])],
    ],
)
def test_other_signs_of_a_call(read, messages):
    calls, _, losses = read({"messages": [ASK, *messages]})
    assert (calls, losses) == ([], 1)


@pytest.mark.parametrize("text", ["Run:\n```bash\nls\n```", "Action: I will call you.", '{"name": "Ann", "age": 3}'])
def test_advice_and_data_are_no_calls(read, text):
    assert read([ASK, says(text), says("Thanks.", "user")]) == ([], [], 0)


def test_a_late_result_is_no_sign_of_a_call(read):
    assert read([ASK, CALLS, ASK, says("Wait."), says("ok", "tool", tool_call_id="a")]) == paid(("ok", "executed"))


REQUEST = {"type": "mcp_approval_request", "id": "q", "server_label": "s", "name": "pay", "arguments": '{"amount":900}'}
APPROVAL = {"type": "mcp_approval_response", "approval_request_id": "q", "approve": True}
RUN = REQUEST | {"type": "mcp_call", "id": "r", "approval_request_id": "q", "output": "ok"}


def exchange(number, sent, output, **more):
    reply = {"object": "response", "id": f"resp{number}", "output": output}
    return {"request": {"model": "m", "input": sent, **more}, "response": reply}


@pytest.mark.parametrize(
    "records",
    [
        [RUN | {"approval_request_id": None}],
        [[ASK, REQUEST, APPROVAL, RUN]],
        [ASK, REQUEST, APPROVAL, RUN],
        [exchange(1, [ASK], [REQUEST]), exchange(2, [APPROVAL], [RUN], previous_response_id="resp1")],
        [
            exchange(1, [ASK], [REQUEST]),
            exchange(2, [ASK, REQUEST, APPROVAL], [RUN]),
            exchange(3, [ASK, REQUEST, APPROVAL, RUN, ASK], []),
        ],
        [[ASK, says([{"type": "mcp_tool_use", "id": "a", "name": "pay", "input": {"amount": 900}},
                     {"type": "mcp_tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "ok"}]}])]],
    ],
)  # fmt: skip
def test_a_providers_mcp_call_is_judged_once(read, records):
    assert read(*records) == paid(("ok", "executed"))


def test_a_providers_mcp_call_that_was_refused_failed_or_changed(read):
    assert read([ASK, REQUEST, APPROVAL | {"approve": False, "reason": "no"}]) == paid(("no", "denied"))
    error = {"type": "mcp_tool_execution_error", "content": [TEXT]}
    assert read([ASK, RUN | {"output": None, "error": error}]) == paid(("eighty", "failed"))
    calls, _, _ = read([ASK, REQUEST, APPROVAL, RUN | {"arguments": '{"amount": 1}'}])
    assert calls == [("pay", {"amount": 900}), ("pay", {"amount": 1})]
