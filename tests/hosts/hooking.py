"""Sending a host's events to the hook."""

import json
import subprocess
import sys
from pathlib import Path

from gatekeeper._hosts.hook.handling import handle
from gatekeeper._hosts.hook.options import Options
from tests.helpers import policy_text

PROGRAM = str(Path(sys.executable).with_name("gatekeeper-hook"))
EVENTS = {"gemini": ("BeforeTool", "AfterTool", "BeforeAgent")}


class Hook:
    """One host with one policy, keeping everything in `folder`."""

    def __init__(self, folder, *gates, host="claude-code", flags=(), text="", **top):
        self.host, self.policy, self.state = host, folder / "policy.toml", folder / "state"
        self.record = folder / "record.jsonl"
        self.policy.write_text(policy_text(*gates, **top) + text)
        self.flags = ["--host", host, "--policy", self.policy, "--state", self.state, "--record", self.record, *flags]
        self.flags = [str(flag) for flag in self.flags]
        self.names = EVENTS.get(host, ("PreToolUse", "PostToolUse", "UserPromptSubmit"))

    def event(self, kind=0, tool="pay", arguments=None, id="t1", **fields):
        event = {"hook_event_name": self.names[kind], "session_id": "s", "cwd": "/srv/app", "tool_name": tool}
        event |= {"tool_input": {} if arguments is None else arguments}
        return event | ({} if self.host == "gemini" else {"tool_use_id": id}) | fields

    def send(self, event):
        """In this process."""
        reply = handle(Options(self.flags), json.dumps(event).encode())
        assert reply.failure is None
        return reply.output

    def before(self, arguments=None, **fields):
        return self.send(self.event(0, arguments=arguments, **fields))

    def after(self, response, arguments=None, **fields):
        return self.send(self.event(1, arguments=arguments, tool_response=response, **fields))

    def prompt(self, text):
        return self.send({"hook_event_name": self.names[2], "session_id": "s", "prompt": text})

    def start(self, event=None, **options):
        """As a process of its own."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen([PROGRAM, *self.flags], **pipes, **options)
        process.stdin.write(event if isinstance(event, bytes) else json.dumps(event or self.event()).encode())
        process.stdin.close()
        process.stdin = None
        return process

    def run(self, event=None, **options):
        process = self.start(event, **options)
        out, err = process.communicate(timeout=60)
        return process.returncode, out.decode(), err.decode()

    def records(self):
        return [json.loads(line) for line in self.record.read_text().splitlines()][1:]


def action_of(output):
    specific = (output or {}).get("hookSpecificOutput", {})
    decision = specific.get("permissionDecision") or (output or {}).get("decision")
    if decision in ("deny", "ask"):
        return "block" if decision == "deny" else "ask"
    return "mutate" if specific.keys() & {"updatedInput", "tool_input"} else "allow"
