import pytest

from gatekeeper.plugin import Gap, SessionInfo
from tests.formats.conversations import Log


def call(call_id, name="pay"):
    return {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name, "arguments": '{"n": 1}'}


def output(call_id, text):
    return {"type": "function_call_output", "call_id": call_id, "output": text, "status": "completed"}


def response(name, *items, **fields):
    usage = {"input_tokens": 7, "output_tokens": 2}
    return {"id": name, "object": "response", "status": "completed", "output": list(items), "usage": usage} | fields


@pytest.fixture
def read(tmp_path):
    return lambda *records: Log(tmp_path, "openai-responses", *records)


def test_rollouts(read):
    items = [{"type": "reasoning"}, call("a"), call("b"), output("b", "2"), output("a", "1"), call("c", "mail")]
    rollout = {"responses_create_params": {"input": "go"}, "response": response("r", *items), "reward": 1}
    log = read(rollout, rollout)
    assert log.pairs == [("pay", {"n": 1}, "1", "executed"), ("pay", {"n": 1}, "2", "executed"), ("mail", {"n": 1})] * 2
    assert ([call.turn for call in log.calls], list(log.sessions)) == ([1, 1, 2] * 2, [":1", ":2"])
    assert [(info.labels, info.usage) for info in log.of(SessionInfo)[:2]] == [
        ({"reward": 1}, None),
        ({}, {"input": 7, "output": 2}),
    ]


def test_requests_chained_by_response_id(read):
    log = read(
        {"request": {"model": "m", "input": "go"}, "response": response("r1", call("a"))},
        {"model": "m", "previous_response_id": "r1", "input": [output("a", "ok")]},
        response("r2", call("b", "mail"), previous_response_id="r1"),
        response("r9", call("c"), previous_response_id="elsewhere"),
    )
    assert log.pairs[0] == ("pay", {"n": 1}, "ok", "executed")
    assert log.sessions == {":1": ["pay", "mail"], ":4": ["pay"]}
    assert [gap.session[-2:] for gap in log.of(Gap)] == [":4"]


@pytest.mark.parametrize(("events", "arguments"), [(2, None), (3, None), (4, {"n": 1}), (5, {"n": 1})])
def test_a_stream_gives_a_call_once_wherever_it_stops(read, events, arguments):
    stream = [
        {"type": "response.created", "response": response("r", status="in_progress")},
        {"type": "response.output_item.added", "output_index": 0, "item": call("a") | {"arguments": ""}},
        {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": '{"n"'},
        {"type": "response.output_item.done", "output_index": 0, "item": call("a")},
        {"type": "response.completed", "response": response("r", call("a"))},
    ]
    assert read(*stream[:events]).pairs == [("pay", arguments)]


def test_built_in_tools_and_an_incomplete_reply(read):
    items = [{"type": "web_search_call"}, {"type": "shell_call", "call_id": "a", "action": {"commands": ["ls"]}}]
    log = read(response("r", *items, status="incomplete", incomplete_details={"reason": "max_output_tokens"}))
    assert (log.pairs, log.turns) == ([("shell_call", {"commands": ["ls"]})], [("length", 7, 2)])
    assert log.unsupported == ["web_search_call, which ran at the provider"]
