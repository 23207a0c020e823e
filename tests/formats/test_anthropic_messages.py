import pytest

from tests.formats.conversations import Log

USE = {"type": "tool_use", "id": "a", "name": "pay", "input": {"n": 1}}
REPLY = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "text", "text": "Paying."}, USE],
    "stop_reason": "max_tokens",
    "usage": {"input_tokens": 1, "cache_creation_input_tokens": 8, "output_tokens": 3},
}
ASK = {"role": "user", "content": "pay"}


@pytest.fixture
def read(tmp_path):
    return lambda *records: Log(tmp_path, "anthropic-messages", *records)


def test_a_follow_up_request_adds_only_the_result(read):
    result = {"type": "tool_result", "tool_use_id": "a", "content": [{"type": "text", "text": "no"}], "is_error": True}
    history = [ASK, {"role": "assistant", "content": REPLY["content"]}, {"role": "user", "content": [result]}]
    log = read(
        {"model": "m", "system": "at 9", "messages": [ASK]},
        REPLY,
        {"model": "m", "system": "at 10", "messages": history},
    )
    assert log.pairs == [("pay", {"n": 1}, "no", "failed")]
    assert (log.said, log.turns) == ([("human", "pay")], [("length", 9, 3)])


def test_batch_results_and_the_providers_own_tools(read):
    remote = [{"type": "server_tool_use", "id": "s", "name": "web_search"}, {"type": "web_search_tool_result"}, USE]
    log = read(
        {"custom_id": "x", "result": {"type": "succeeded", "message": REPLY | {"content": remote}}},
        {"custom_id": "y", "result": {"type": "expired"}},
    )
    assert (log.pairs, log.unreadable) == ([("pay", {"n": 1})], [])
    assert log.unsupported == ["server_tool_use, which ran at the provider"]


def test_streams(read):
    def block(index, *pieces):
        yield {"type": "content_block_start", "index": index, "content_block": USE | {"id": index, "input": {}}}
        for piece in pieces:
            yield {
                "type": "content_block_delta",
                "index": index,
                "delta": {"type": "input_json_delta", "partial_json": piece},
            }
        yield {"type": "content_block_stop", "index": index}

    start = {"type": "message_start", "message": REPLY | {"content": [], "stop_reason": None}}
    end = {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 20}}
    log = read(
        start,
        *block(0, '{"n"', ": 2}"),
        {"type": "ping"},
        *block(1, ""),
        end,
        {"type": "message_stop"},
        start,
        next(block(0)),
    )
    assert log.pairs == [("pay", {"n": 2}), ("pay", {}), ("pay", None)]
    assert log.turns == [("tool_calls", 9, 20), (None, 9, 3)]


def test_calls_are_found_after_many_requests_that_fit_either_api(tmp_path):
    plain = [{"model": "m", "messages": [{"role": "user", "content": str(n)}]} for n in range(40)]
    assert Log(tmp_path, "openai-chat", *plain, REPLY).pairs == [("pay", {"n": 1})]
