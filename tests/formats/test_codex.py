import pytest

from gatekeeper import ToolCall, ToolResult, read_capture
from gatekeeper.plugin import Gap, Unsupported
from tests.formats.codex_lines import META, REFUSAL, item, line, output, ran, run, user
from tests.formats.conversations import Log
from tests.helpers import write_lines


def counted(total, read, written):
    last = {"input_tokens": read, "output_tokens": written}
    return line(
        "event_msg", type="token_count", info={"total_token_usage": {"total_tokens": total}, "last_token_usage": last}
    )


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
        (REFUSAL, True, "denied"),
        ("Tool call blocked by PreToolUse hook: no. Tool: mcp__mail__send", True, "denied"),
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
    )
    assert log.pairs == [("local_shell_call", {"command": ["ls"]}), ("web_search_call", None), ("mcp__mail__send", "{")]
    assert {call.coding_agent for call in log.calls} == {"codex"}


def test_a_run_with_no_call(read):
    log = read(META, ran("make", printed="ok"), line("event_msg", type="patch_apply_end", call_id="lost"))
    assert log.pairs == [("exec_command", {"cmd": "make"}, "ok", "executed")]
    assert (log.unsupported, len(log.of(Gap))) == (["patch_apply_end with no call of its own"], 1)


def test_bookkeeping_makes_no_noise(read):
    log = read(
        META,
        item("additional_tools", role="developer", tools=[{"type": "custom", "name": "exec"}]),
        line("event_msg", type="guardian_assessment", action={"type": "mcp_tool_call", "tool_name": "send"}),
        line("token_usage_record", thread_id="s"),
        line("world_state"),
    )
    assert (log.calls, log.unsupported, log.unreadable) == ([], [], [])


def test_a_result_is_what_the_command_printed_and_not_the_hooks_replacement(read):
    log = read(META, run("a", "env"), ran("env", "a", "KEY=1"), output("a", "Result withheld by policy gate 'x'"))
    assert log.pairs == [("exec_command", {"cmd": "env"}, "KEY=1", "executed")]


def test_a_poll_continues_its_commands_result(read):
    log = read(
        META,
        run("a"),
        output("a", "Wall time: 1 seconds\nProcess running with session ID 4\nOutput:\none\n"),
        item("function_call", name="write_stdin", call_id="b", arguments='{"session_id": 4, "chars": ""}'),
        output("b", "Wall time: 1 seconds\nProcess exited with code 0\nOutput:\ntwo\n"),
    )
    assert (log.pairs, log.unreadable) == ([("exec_command", {"cmd": "ls"}, "one\ntwo\n", "executed")], [])


def test_a_patch_in_a_command_is_a_second_call(read):
    patch = "*** Begin Patch\n*** Add File: a\n+x\n*** End Patch"
    log = read(META, run("a", f"apply_patch <<'EOF'\n{patch}\nEOF"), output("a", REFUSAL))
    assert log.pairs[1:] == [("apply_patch", {"input": patch}, REFUSAL, "denied")]


PARENT, OLD_TURN, CHILD, NEW_TURN = (f"019a0000-000{n}-7000-8000-000000000000" for n in range(4))
SPAWNED = {"subagent": {"thread_spawn": {"parent_thread_id": PARENT, "agent_role": "worker"}}}
HISTORY = [line("session_meta", id=PARENT), line("event_msg", type="task_started", turn_id=OLD_TURN), run("first")]


def at(second, *records):
    return [record | {"timestamp": f"2026-01-02T03:05:{second:02}Z"} for record in records]


def calls_in_files(folder, *files):
    for number, records in enumerate(reversed(files)):
        write_lines(folder / f"{number}.jsonl", *records)
    events = list(read_capture(folder))
    assert [event for event in events if isinstance(event, (Unsupported, Gap))] == []
    return [(call.id, call.session, call.agent) for call in events if isinstance(call, ToolCall)]


@pytest.mark.parametrize(("source", "session", "agent"), [(SPAWNED, PARENT, "worker"), ("exec", CHILD, None)])
def test_a_sub_agent_or_a_fork_repeats_no_call(tmp_path, source, session, agent):
    start = line("session_meta", id=CHILD, forked_from_id=PARENT, source=source)
    child = at(2, start, *HISTORY, line("event_msg", type="task_started", turn_id=NEW_TURN), run("own"))
    alone = [("first", PARENT, None), ("own", session, agent)]
    assert calls_in_files(tmp_path, child) == alone
    assert calls_in_files(tmp_path, at(1, *HISTORY) + at(3, run("last")), child) == [*alone, ("last", PARENT, None)]


def test_a_reviews_calls_count_once(tmp_path):
    echoed = ran("ls", "own", thread_id=CHILD)
    parent = at(1, line("session_meta", id=PARENT)) + at(3, echoed)
    start = line("session_meta", id=CHILD, session_id=PARENT, parent_thread_id=PARENT, source={"subagent": "review"})
    assert calls_in_files(tmp_path, parent) == [("own", PARENT, None)]
    assert calls_in_files(tmp_path, parent, at(2, start, run("own")) + at(3, echoed)) == [("own", PARENT, None)]


def test_older_layouts(read):
    header = {"id": "old", "timestamp": "2025-05-01T00:00:00Z", "instructions": None}
    context = user("<environment_context>\nCurrent working directory: /old\n</environment_context>")
    items = [each["payload"] for each in (context, run("a"), output("a", "x"))]
    for records in ([header, {"record_type": "state"}, *items], [{"session": header, "items": items}]):
        log = read(*records)
        assert log.pairs == [("exec_command", {"cmd": "ls"}, "x", "executed")]
        assert (log.calls[0].session, log.calls[0].cwd) == ("old", "/old")


def test_exec_json(read):
    command = {"id": "item_0", "type": "command_execution", "command": "/bin/bash -lc make"}
    log = read(
        {"type": "thread.started", "thread_id": "t"},
        {"type": "item.started", "item": command},
        {"type": "item.completed", "item": command | {"aggregated_output": "no", "exit_code": 2}},
    )
    assert log.pairs == [("shell_command", {"command": "make"}, "no", "failed")]
