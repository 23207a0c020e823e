import json

import pytest

from gatekeeper import ToolResult
from tests.formats.conversations import Log


def line(kind, **payload):
    return {"timestamp": "2026-01-02T03:04:05Z", "type": kind, "payload": payload}


def item(kind, **fields):
    return line("response_item", type=kind, **fields)


def run(call_id, command="ls"):
    return item("function_call", name="exec_command", call_id=call_id, arguments=json.dumps({"cmd": command}))


def output(call_id, text):
    return item("function_call_output", call_id=call_id, output=text)


def user(text):
    return item("message", role="user", content=[{"type": "input_text", "text": text}])


def counted(total, read, written):
    last = {"input_tokens": read, "output_tokens": written}
    return line(
        "event_msg", type="token_count", info={"total_token_usage": {"total_tokens": total}, "last_token_usage": last}
    )


META = line("session_meta", id="s", cwd="/app")


@pytest.fixture
def read(tmp_path):
    return lambda *records: Log(tmp_path, "codex", *records)


def test_a_rollout(read):
    log = read(
        META,
        user("<environment_context></environment_context>"),
        user("build it"),
        line("event_msg", type="user_message", message="build it"),
        run("a"),
        run("b", "make"),
        counted(15, 10, 5),
        line("event_msg", type="exec_command_end", call_id="b"),
        output("b", "Exit code: 2\nOutput:\n"),
        output("a", "Exit code: 0\nOutput:\n"),
        line("turn_context", cwd="/app/lib"),
        item("custom_tool_call", name="apply_patch", call_id="c", input="*** Begin Patch"),
        counted(15, 10, 5),
    )
    assert log.pairs == [
        ("exec_command", {"cmd": "ls"}, "Exit code: 0\nOutput:\n", "executed"),
        ("exec_command", {"cmd": "make"}, "Exit code: 2\nOutput:\n", "failed"),
        ("apply_patch", {"input": "*** Begin Patch"}),
    ]
    assert [(call.session, call.turn, call.cwd) for call in log.calls] == [("s", 1, "/app")] * 2 + [
        ("s", 2, "/app/lib")
    ]
    assert [source for source, _ in log.said] == ["host", "human"]
    assert log.turns == [(None, 10, 5), (None, None, None)]
    assert log.unsupported == []


@pytest.mark.parametrize(
    ("text", "error", "status"),
    [
        ("Chunk ID: 1\nWall time: 0 seconds\nProcess exited with code 1\nOutput:\n", True, "failed"),
        ("Wall time: 1 seconds\nProcess running with session ID 4\nOutput:\nExit code: 1", None, "executed"),
        ('{"output": "", "metadata": {"exit_code": 0}}', False, "executed"),
        ({"content": "no", "success": False}, True, "failed"),
        ("exec command rejected by user", True, "denied"),
        ("Plan updated", None, "executed"),
    ],
)
def test_how_a_tool_ended(read, text, error, status):
    [result] = read(META, run("a"), output("a", text)).of(ToolResult)
    assert (result.error, result.status) == (error, status)


def test_built_in_and_mcp_calls(read):
    log = read(
        META,
        item("local_shell_call", call_id="a", action={"command": ["ls"]}),
        item("web_search_call"),
        item("function_call", namespace="mcp__mail__", name="send", call_id="c", arguments="{"),
        line("event_msg", type="item_completed", item={"type": "CommandExecution", "id": "nested"}),
    )
    assert log.pairs == [("local_shell_call", {"command": ["ls"]}), ("web_search_call", None), ("mcp__mail__send", "{")]
    assert len(log.unsupported) == 1


def test_a_forked_sub_agent_does_not_count_its_parents_calls(read):
    parent, old_turn, child, new_turn = (f"019a0000-000{n}-7000-8000-000000000000" for n in range(4))
    source = {"subagent": {"thread_spawn": {"parent_thread_id": parent, "agent_role": "worker"}}}
    log = read(
        line("session_meta", id=child, forked_from_id=parent, source=source),
        line("session_meta", id=parent),
        line("event_msg", type="task_started", turn_id=old_turn),
        run("copied"),
        line("event_msg", type="task_started", turn_id=new_turn),
        user("look around"),
        run("own"),
    )
    assert [(call.id, call.session, call.agent) for call in log.calls] == [("own", child, "worker")]
    assert log.said == [("agent", "look around")]
    assert len(log.unsupported) == 1


def test_older_layouts(read):
    header = {"id": "old", "timestamp": "2025-05-01T00:00:00Z", "instructions": None}
    context = user("<environment_context>\nCurrent working directory: /old\n</environment_context>")
    items = [each["payload"] for each in (context, run("a"), output("a", "x"))]
    for records in ([header, {"record_type": "state"}, *items], [{"session": header, "items": items}]):
        log = read(*records)
        assert log.pairs == [("exec_command", {"cmd": "ls"}, "x", "executed")]
        assert (log.calls[0].session, log.calls[0].cwd) == ("old", "/old")


def test_exec_json(read):
    command = {"id": "item_0", "type": "command_execution", "command": "make"}
    log = read(
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.started", "item": command},
        {"type": "item.completed", "item": command | {"aggregated_output": "no", "exit_code": 2}},
    )
    assert log.pairs == [("shell_command", {"command": "make"}, "no", "failed")]
