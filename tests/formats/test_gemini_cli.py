import pytest

from tests.formats.conversations import Log

HEADER = {"sessionId": "s", "projectHash": "p"}
USAGE = {"input": 10, "output": 3, "thoughts": 2}


def tool(call_id, status="success", name="read_file", **response):
    result = [{"functionResponse": {"id": call_id, "name": name, "response": response}}] if response else None
    return {"id": call_id, "name": name, "args": {"n": call_id}, "status": status, "result": result}


def reply(name, *calls, **fields):
    return {"id": name, "type": "gemini", "content": "", "toolCalls": list(calls)} | fields


@pytest.fixture
def read(tmp_path):
    return lambda *records: Log(tmp_path, "gemini-cli", *records)


def test_a_document(read):
    refusal, failure = (
        "[Operation Cancelled] Reason: User did not allow tool call",
        "Output: x\nExit Code: 1\nSignal: 0",
    )
    calls = [
        tool("a", output="text"),
        tool("b", "cancelled", error=refusal),
        tool("c", name="run_shell_command", output=failure),
        tool("d", "awaiting_approval"),
    ]
    typed = [{"text": "read @x"}, {"text": "--- Content from referenced files ---"}, {"text": "yes"}]
    log = read(HEADER | {"messages": [{"id": "u", "type": "user", "content": typed}, reply("m", *calls, tokens=USAGE)]})
    assert log.pairs == [
        ("read_file", {"n": "a"}, "text", "executed"),
        ("read_file", {"n": "b"}, refusal, "denied"),
        ("run_shell_command", {"n": "c"}, failure, "failed"),
        ("read_file", {"n": "d"}),
    ]
    assert log.said == [("human", "read @x"), ("host", "--- Content from referenced files ---\nyes")]
    assert (log.turns, list(log.sessions)) == ([(None, 10, 5)], ["s"])


def test_updates_and_rewinds_neither_repeat_nor_lose_a_call(read):
    first, second = tool("a", output="1"), tool("b", output="2")
    log = read(
        HEADER,
        reply("m"),
        {"$set": {"lastUpdated": "now"}},
        reply("m", tool("a", "executing"), tokens=USAGE),
        {"id": "i", "type": "info", "content": "note"},
        reply("m", first, second, tokens=USAGE),
        {"id": "u", "type": "user", "content": second["result"]},
        {"$rewindTo": "m"},
        {"$set": {"messages": [reply("m", first), reply("renamed", second, tool("c", output="3"))]}},
    )
    assert log.pairs == [("read_file", {"n": n}, result, "executed") for n, result in ("a1", "b2", "c3")]
    assert log.turns[0] == (None, 10, 5)
    assert log.said == []


def test_a_sub_agents_prompt_is_not_human(read):
    assert read(HEADER | {"kind": "subagent"}, {"id": "u", "type": "user", "content": "go"}).said == [("agent", "go")]


def test_a_saved_chat_pairs_by_order(read):
    calls = [{"functionCall": {"name": "glob", "args": {"n": n}}} for n in (1, 2)]
    answers = [{"functionResponse": {"id": f"g{n}", "name": "glob", "response": {"output": n}}} for n in (1, 2)]
    log = read({"history": [{"role": "model", "parts": calls}, {"role": "user", "parts": answers}]})
    assert log.pairs == [("glob", {"n": 1}, 1, "executed"), ("glob", {"n": 2}, 2, "executed")]


def test_stream_json(read):
    log = read(
        {"type": "init", "timestamp": "2026-01-02T03:04:05Z", "session_id": "s", "model": "m"},
        {"type": "tool_use", "tool_name": "glob", "tool_id": "a", "parameters": {"pattern": "*"}},
        {"type": "tool_result", "tool_id": "a", "status": "error", "error": {"message": "bad"}},
    )
    assert log.pairs == [("glob", {"pattern": "*"}, "bad", "failed")]
