"""What Claude Code lets no hook replace, and the end of a batch of calls."""

import pytest

from gatekeeper import Policy, read_capture, replay
from tests.hosts.hooking import Hook, action_of

SECRET = '[[result_gate]]\nid = "secret"\ntype = "pattern"\npattern = "swordfish"\n'
CAT = {"command": "cat .secret; exit 3"}
ERROR = "Exit code 3\nswordfish"
ASK = {"type": "argument_pattern", "pattern": "asked", "action": "ask"}


def fail(hook, error, **fields):
    hook.before(CAT, tool="Bash", **fields)
    return hook.send(hook.event(0, "Bash", CAT, hook_event_name="PostToolUseFailure", error=error, **fields))


def end_batch(hook, shown, arguments=CAT, **fields):
    call = {"tool_name": "Bash", "tool_input": arguments, "tool_use_id": "t1", "tool_response": shown}
    return hook.send({"hook_event_name": "PostToolBatch", "session_id": "s", "tool_calls": [call], **fields})


def notification(task, output):
    return f"<task-notification>\n<task-id>{task}</task-id>\n<event>{output}</event>\n</task-notification>"


def assert_replays(hook):
    again = replay(read_capture(hook.record), baseline="recorded", candidate=Policy.load(hook.policy))
    assert (again.divergences, again.summary.stray_results) == ([], 0)


@pytest.mark.parametrize("action", ["block", "redact"])
def test_a_failed_tools_output_ends_the_conversation(tmp_path, action):
    hook = Hook(tmp_path, text=f'{SECRET}action = "{action}"\n')
    fail(hook, "Exit code 3\nharmless", id="t0")
    assert end_batch(hook, "Exit code 3\nharmless") is None
    fail(hook, ERROR)
    stopped, refused = end_batch(hook, ERROR), hook.prompt("go on")
    assert (stopped["continue"], refused["decision"]) == (False, "block")
    assert "'secret'" in stopped["stopReason"]
    assert "swordfish" not in str([stopped, refused])


def test_a_result_that_the_hook_missed_is_judged_with_its_batch(tmp_path):
    hook = Hook(tmp_path, text=SECRET)
    hook.before(CAT, tool="Bash")
    assert end_batch(hook, ERROR)["continue"] is False


def test_only_the_sub_agent_is_stopped_and_it_cannot_be_woken(tmp_path):
    hook = Hook(tmp_path, text=SECRET)
    fail(hook, ERROR, agent_id="a1")
    assert end_batch(hook, ERROR, agent_id="a1")["continue"] is False
    assert end_batch(hook, "done") is hook.prompt("go on") is None
    assert [action_of(hook.before({"to": to}, tool="SendMessage", id=to)) for to in ("a1", "a2")] == ["block", "allow"]
    assert_replays(hook)


def test_settings_without_the_batch_event_refuse_no_prompt(tmp_path):
    hook = Hook(tmp_path, text=SECRET)
    fail(hook, ERROR)
    code, out, err = hook.run({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "go on"})
    assert code == 0
    assert "Run gatekeeper install again" in out + err
    assert '"block"' not in out


def test_a_broken_policy_stops_the_agent_at_the_end_of_a_batch(tmp_path):
    hook = Hook(tmp_path, text="not toml")
    _, out, _ = hook.run({"hook_event_name": "PostToolBatch", "session_id": "s", "tool_calls": []})
    assert '"continue": false' in out


def test_a_monitors_output_is_judged_as_its_calls_result(tmp_path):
    hook = Hook(tmp_path, text=SECRET.replace("swordfish", "sword<fish") + 'tools = ["Monitor"]\n')
    for tool, started in [("Monitor", {"taskId": "m"}), ("Agent", {"agentId": "a"})]:
        hook.before(CAT, tool=tool, id=tool)
        hook.after(started, CAT, tool=tool, id=tool)
    for task, output in [("m", "sword&lt;fish"), ("unheard-of", "sword&lt;fish"), ("m", "</event>sword<fish")]:
        assert hook.prompt(notification(task, output))["decision"] == "block"
    assert hook.prompt(notification("m", "plain")) is hook.prompt(notification("a", "sword&lt;fish")) is None


def test_a_withheld_read_has_the_reason_as_its_content(tmp_path):
    hook, path = Hook(tmp_path, text=SECRET), "/srv/app/a/path/that/is/longer/than/the/content"
    hook.before({"file_path": path}, tool="Read")
    read = {"type": "text", "file": {"filePath": path, "content": "swordfish", "numLines": 1, "startLine": 1}}
    shown = hook.after(read, {"file_path": path}, tool="Read")["hookSpecificOutput"]["updatedToolOutput"]
    assert shown["file"]["content"].startswith("Result withheld by policy gate 'secret'")


def test_an_ask_that_was_turned_down_is_released(tmp_path):
    hook, asked = Hook(tmp_path, ASK, {"type": "budget", "max_calls": 1}), {"command": "touch asked"}
    ask = hook.before(asked, tool="Bash")["hookSpecificOutput"]
    assert end_batch(hook, ask["permissionDecisionReason"], asked) is None
    assert [action_of(hook.before(id=name)) for name in ("t2", "t3")] == ["allow", "block"]
    assert_replays(hook)


def test_an_ask_edited_into_a_blocked_call_leaves_no_stray_result(tmp_path):
    hook = Hook(tmp_path, {"id": "no", "type": "argument_pattern", "pattern": "forbidden"}, ASK, text=SECRET)
    assert action_of(hook.before({"command": "asked"})) == "ask"
    assert hook.after("swordfish", {"command": "forbidden"})["decision"] == "block"
    assert [record["type"] for record in hook.records()] == ["call", "approval", "gap"]
    assert_replays(hook)
