"""Lines of a rollout, in the shapes that Codex 0.177 writes."""

import json

REFUSAL = "Command blocked by PreToolUse hook: Blocked by policy gate 'x'"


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


def completed(kind, call_id, thread_id="s", **fields):
    done = {"type": kind, "id": call_id, "status": "completed", **fields}
    return line("event_msg", type="item_completed", thread_id=thread_id, item=done)


def ran(command, call_id=None, printed="", thread_id="s"):
    fields = {"command": ["/bin/bash", "-lc", command], "aggregated_output": printed, "exit_code": 0}
    return completed("CommandExecution", call_id or f"exec-{command}", thread_id, **fields)


META = line("session_meta", id="s", cwd="/app")
