"""The shapes are those that mini-swe-agent 1.17 and 2.4 write."""

import json

import pytest

from tests.capture.test_moved_calls import moved, moves, outcome, places_of
from tests.formats.conversations import Log

TASK = [{"role": "system", "content": "Help."}, {"role": "user", "content": "Tidy up."}]


def trajectory(*messages, version="1", **config):
    return {
        "info": {"config": config},
        "messages": [*TASK, *messages],
        "trajectory_format": f"mini-swe-agent-{version}",
    }


def fenced(*commands):
    return {"role": "assistant", "content": "".join(f"THOUGHT: so.\n```bash\n{each}\n```\n" for each in commands)}


def told(text, **extra):
    return {"role": "user", "content": text} | ({"extra": extra} if extra else {})


def listing(command):
    text = f"```mswea_bash_command\n{command}\n```"
    response = {"choices": [{"message": {"role": "assistant", "content": text}}]}
    return {"role": "assistant", "content": text, "extra": {"actions": [{"command": command}], "response": response}}


def calling(call_id, command, tool="bash"):
    function = {"name": tool, "arguments": json.dumps({"command": command})}
    message = {"role": "assistant", "content": None, "tool_calls": [{"id": call_id, "function": function}]}
    response = {"choices": [{"message": message, "finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 5}}
    return message | {"extra": {"actions": [{"command": command, "tool_call_id": call_id}], "response": response}}


def responding(call_id, command):
    item = {"type": "function_call", "call_id": call_id, "name": "bash", "arguments": json.dumps({"command": command})}
    return {"object": "response", "output": [item], "extra": calling(call_id, command)["extra"] | {"response": None}}


@pytest.fixture
def read(tmp_path):
    return lambda record: Log(tmp_path, "mini-swe-agent", record)


@pytest.mark.parametrize(
    ("answer", "result", "status"),
    [
        ("<returncode>0</returncode>\n<output>\na.py\n</output>", "a.py\n", "executed"),
        ("<returncode>2</returncode>\n<output>\nno</output>", "no", "failed"),
        ("Observation: {'output': 'no', 'returncode': 1, 'action': 'ls'}", "no", "failed"),
        (
            "The last command <command>ls</command> timed out",
            "The last command <command>ls</command> timed out",
            "failed",
        ),
        ("Command not executed. No.", "Command not executed. No.", "denied"),
    ],
)
def test_a_command_in_the_text(read, answer, result, status):
    log = read(trajectory(fenced("ls"), told(answer), environment={"cwd": "/testbed"}))
    assert (log.pairs, log.unreadable) == ([("bash", {"command": "ls"}, result, status)], [])
    assert log.calls[0].cwd == "/testbed"


def test_a_reply_with_two_commands_ran_neither(read):
    log = read(trajectory(fenced("ls", "pwd"), told("One, please.")))
    assert (log.calls, log.unreadable, log.said) == ([], [], [("human", "Tidy up."), ("host", "One, please.")])


def test_the_runs_own_pattern_finds_commands_and_without_it_they_are_unreadable(read):
    messages = {"role": "assistant", "content": "<run> ls\n-l </run>"}, told("<returncode>0</returncode>")
    assert read(trajectory(*messages, agent={"action_regex": "<run>(.*?)</run>"})).calls[0].arguments == {
        "command": "ls\n-l"
    }
    assert read(trajectory(*messages)).unreadable == [(1, "a command's output follows no command that can be read")]
    assert "action_regex" in read(trajectory(*messages, agent={"action_regex": "(?<=a)(b)"})).unreadable[0][1]


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (listing("ls"), {"role": "user", "content": "shown"}),
        (told("User command", actions=[{"command": "ls"}]), {"role": "user", "content": "shown"}),
        (calling("a", "ls"), {"role": "tool", "tool_call_id": "a", "content": "shown"}),
        (responding("a", "ls"), {"type": "function_call_output", "call_id": "a", "output": "shown"}),
    ],
)
def test_version_2_gives_a_command_once_with_its_whole_output(read, reply, answer):
    log = read(trajectory(reply, answer | {"extra": {"raw_output": "whole", "returncode": 1}}, version="1.1"))
    assert (log.pairs, log.unreadable) == ([("bash", {"command": "ls"}, "whole", "failed")], [])


@pytest.mark.parametrize(
    ("last", "status"),
    [
        (told("Commands not executed.", interrupt_type="UserRejection"), "denied"),
        ({"role": "exit", "content": "done", "extra": {"exit_status": "Submitted"}}, "executed"),
    ],
)
def test_what_follows_says_whether_a_command_with_no_output_ran(read, last, status):
    extra = {"raw_output": "", "returncode": -1, "exception_info": "action was not executed"}
    log = read(trajectory(calling("a", "ls"), {"role": "tool", "tool_call_id": "a", "extra": extra}, last))
    assert log.pairs == [("bash", {"command": "ls"}, last["content"], status)]


def test_the_calls_of_a_malformed_reply_are_denied(read):
    response = calling("a", "1", tool="python")["extra"]["response"]
    log = read(trajectory(told("Unknown tool.", interrupt_type="FormatError", response=response), calling("b", "ls")))
    assert log.pairs == [("python", {"command": "1"}, "Unknown tool.", "denied"), ("bash", {"command": "ls"})]
    assert log.unreadable == []


@pytest.mark.parametrize("answers", [[], [told("<returncode>0</returncode>")]])
@pytest.mark.parametrize("reply", [fenced("pay"), listing("pay"), calling("a", "pay"), responding("a", "pay")])
def test_every_move_of_a_command_is_noticed(tmp_path, reply, answers):
    records = [trajectory(reply, *answers)]
    assert outcome(tmp_path, records) == (True, 1)
    places = places_of(records, ["pay", "bash", reply.get("content") or "pay"])
    # Without its wrapper's name, a trajectory is a file in no known format, which `skipped_files` is for.
    changed = [moved(records, *move) for place in places for move in moves(records, place) if len(move[0]) > 1]
    assert changed
    assert [each for each in changed if outcome(tmp_path, each) == (True, 0)] == []
