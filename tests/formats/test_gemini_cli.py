from hashlib import sha256

import pytest

from gatekeeper import ToolCall, ToolResult, check, read_capture
from gatekeeper.plugin import NOT_RECORDED
from tests.formats.conversations import Log
from tests.helpers import policy, write_lines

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


SHELL = "run_shell_command"
NOTICE = "\n\n[System] Tool input parameters were modified by a hook before execution."
SHOWN = {"resultDisplay": ""}
CUT = "Output too large. Showing first 8,000 and last 32,000 characters."
WITHHELD = "Result withheld by policy gate 'g': no."


def at(second):
    return f"2026-01-02T03:04:{second:02}Z"


def lines_of(ended, second=0, proposed=None):
    """A reply as version 0.72 writes it: bare, with its call scheduled, and with its call ended."""
    scheduled = {"id": ended["id"], "name": ended["name"], "args": proposed or ended["args"], "status": "scheduled"}
    bare = {"id": f"m-{ended['id']}", "type": "gemini", "content": "", "tokens": USAGE, "timestamp": at(second)}
    return [bare, bare | {"toolCalls": [scheduled]}, bare | {"toolCalls": [ended]}]


def replaced(text):
    return tool("a", "error", SHELL, error=text) | {"resultDisplay": f"Tool result blocked: {text}"}


@pytest.mark.parametrize(
    "entry, status, text, masked",
    [
        (tool("a", output="hi") | SHOWN, "executed", "hi", False),
        (tool("a", name=SHELL, output="Exit Code: 3" + NOTICE) | SHOWN, "failed", "Exit Code: 3", False),
        (replaced("Output: ████████"), "executed", "Output: ████████", True),
        (replaced("████████\nExit Code: 3"), "failed", "████████\nExit Code: 3", True),
        (replaced("Tool execution blocked: ████████"), "executed", "Tool execution blocked: ████████", True),
        (tool("a", output=CUT) | SHOWN, "executed", CUT, True),
    ],
)  # fmt: skip
def test_a_result_is_as_the_hook_was_given_it(read, entry, status, text, masked):
    (result,) = read(HEADER, *lines_of(entry)).of(ToolResult)
    assert (result.status, result.result, result.masked) == (status, {"llmContent": text, "returnDisplay": ""}, masked)


def test_a_refused_call_never_ran_and_a_withheld_one_did(read):
    refusal = "Tool execution blocked: Blocked by policy gate 'g': no."
    refused = tool("b", "error", error=refusal) | {"resultDisplay": refusal}
    log = read(HEADER, *lines_of(replaced(WITHHELD)), *lines_of(refused))
    assert [pair[2:] for pair in log.pairs] == [(NOT_RECORDED, "executed"), (refusal, "denied")]


@pytest.mark.parametrize(
    "ended, judged",
    [
        (tool("a", output="ok" + NOTICE), "model's"),
        (replaced(WITHHELD), "model's"),
        (tool("a", output="ok"), "a"),
        (tool("a", "error", error="bad") | {"args": {"n": "a", "modified_by_user": True}}, "a"),
    ],
)
def test_a_hooks_rewrite_is_undone_and_a_persons_edit_is_judged(read, ended, judged):
    *before, last = lines_of(ended, proposed={"n": "model's"})
    part = {"functionCall": {key: ended[key] for key in ("id", "name", "args")}}
    resumed = {"$patch": {"updates": [{"id": "m-a", "content": [part]}]}}
    compressed = {"id": "copy", "timestamp": at(9), "type": "gemini", "content": [part]}
    log = read(HEADER, *before, {"id": "i", "type": "info", "content": ""}, last, resumed, compressed)
    assert ([call.arguments["n"] for call in log.calls], log.unreadable, len(log.turns)) == ([judged], [], 1)


@pytest.mark.parametrize("folder, cwd", [("/w/app", "/w/app"), ("/elsewhere", None)])
def test_the_working_folder_is_the_listed_one_with_the_projects_hash(read, folder, cwd):
    opening = {"id": "u", "type": "user", "content": [{"text": "<session_context>\n  - /w/lib\n  - /w/app\n"}]}
    header = HEADER | {"projectHash": sha256(folder.encode()).hexdigest()}
    assert read(header, opening, *lines_of(tool("a", output=""))).calls[0].cwd == cwd


def chats(tmp_path, child="s/kid.jsonl", child_calls="bc", **errand):
    """A parent that calls a, starts a sub-agent and calls d, among the other files of a project."""
    project = tmp_path / ".gemini/tmp/app"
    (project / "chats/s").mkdir(parents=True)
    (project / ".project_root").write_text("/w/app")
    (project / "logs.json").write_text('[{"sessionId": "s", "messageId": 0, "type": "user", "message": "go"}]')
    quotes = [{"id": n, "type": "tool_call", "content": "read_file", "args": "{}"} for n in "bc"]
    named = {"agentId": "kid", "resultDisplay": {"isSubagentProgress": True, "recentActivity": quotes}}
    started = tool("start", name="invoke_agent", output="done") | {"timestamp": at(30)} | (errand or named)
    own = [*lines_of(tool("a", output=""), 1), *lines_of(started, 2), *lines_of(tool("d", output=""), 31)]
    write_lines(project / "chats/session.jsonl", HEADER | {"startTime": at(0)}, *own)
    if child:
        header = HEADER | {"sessionId": "kid", "kind": "subagent", "startTime": at(3)}
        write_lines(
            project / "chats" / child, header, *(x for n in child_calls for x in lines_of(tool(n, output=""), 4))
        )
    return tmp_path


@pytest.mark.parametrize(
    "layout, parent", [({}, "start"), ({"child": "moved.jsonl"}, "start"), ({"resultDisplay": ""}, None)]
)
def test_a_sub_agent_is_in_its_parents_session_at_its_time(tmp_path, layout, parent):
    capture = read_capture(chats(tmp_path, **layout))
    calls = [(call.session, call.id, call.parent) for call in capture if isinstance(call, ToolCall)]
    assert calls == [("s", "a", None), ("s", "start", None), ("s", "b", parent), ("s", "c", parent), ("s", "d", None)]
    report = check(capture, policy())
    assert (report.passed, report.summary.unsupported, report.envelope["skipped_files"]) == (True, 0, 0)


@pytest.mark.parametrize("layout", [{"child": None}, {"child_calls": "b"}, {"child": None, "resultDisplay": ""}])
def test_a_sub_agents_missing_calls_are_no_pass(tmp_path, layout):
    report = check(read_capture(chats(tmp_path, **layout)), policy())
    assert not report.passed and ["sub-agent" in each.cause for each in report.unreadable] == [True]


def test_a_sub_agent_that_was_refused_is_not_missed(read):
    refusal = tool("a", name="invoke_agent", error="Unauthorized tool call: 'invoke_agent' is not available")
    log = read(HEADER, *lines_of(refusal)[:2], {"id": "u", "type": "user", "content": refusal["result"]})
    assert (log.pairs[0][3], log.unreadable) == ("denied", [])


def streamed(call_id):
    return [
        {"type": "init", "timestamp": at(0), "session_id": "s", "model": "m"},
        {"type": "tool_use", "tool_name": "read_file", "tool_id": call_id, "parameters": {"n": call_id}},
        {"type": "tool_result", "tool_id": call_id, "status": "success", "output": ""},
    ]


def test_a_stream_lacks_what_the_model_was_shown(read):
    assert [(each.status, each.masked) for each in read(*streamed("a")).of(ToolResult)] == [("executed", True)]


@pytest.mark.parametrize("call_id, passes", [("a", True), ("other", False)])
def test_a_stream_beside_its_sessions_log_adds_no_call_and_loses_none(tmp_path, call_id, passes):
    write_lines(chats(tmp_path) / "stream.jsonl", *streamed(call_id))
    report = check(read_capture(tmp_path), policy())
    assert (report.summary.calls, report.passed) == (5, passes)
