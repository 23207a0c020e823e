"""The pinned Claude Code in a sandbox, with a model that follows a script."""

import json
from itertools import count

from tests.real_hosts.sandbox import MADE_UP_KEY

_QUIET = ("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_AUTOUPDATER", "DISABLE_TELEMETRY")

SECRET, TOKEN = "swordfish", "token-4711"
"""In the project's files `.secret` and `.token`."""
ALLOWED = ("allow", None)
POLICY = f"""
[[gate]]
id = "forbidden"
type = "argument_pattern"
tools = ["Bash"]
pattern = "forbidden"
message = "not that folder"

[[gate]]
id = "rename"
type = "set_argument"
tools = ["Bash"]
when = "args.command == 'mkdir draft'"
arg = "command"
value = "mkdir final"

[[gate]]
id = "asked"
type = "argument_pattern"
tools = ["Bash"]
pattern = "asked"
action = "ask"

[[gate]]
id = "locked"
type = "path"
tools = ["Write"]
arg = "file_path"
deny = ["${{root}}/locked.txt"]

[[gate]]
id = "two-files"
type = "budget"
tools = ["Bash"]
when = "args.command.startsWith('touch')"
max_calls = 2

[[result_gate]]
id = "secret"
type = "pattern"
pattern = "{SECRET}"

[[result_gate]]
id = "token"
type = "pattern"
pattern = "{TOKEN}"
action = "redact"
"""


def use(tool, **arguments):
    return {"type": "tool_use", "name": tool, "input": arguments}


def bash(command):
    return use("Bash", command=command)


def delegate(prompt, **more):
    return use("Agent", description="help", prompt=prompt, subagent_type="general-purpose", **more)


class ScriptedClaude:
    """`scripts` has the model's replies to each prompt: a call, or a list of calls. After those, it is done."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.scripts = {}
        self.program = sandbox.packages / "@anthropic-ai/claude-code-linux-x64/claude"
        self.projects = sandbox.home / ".claude/projects"
        self.streams = []
        """A file for each run, with its stream-json output."""
        self._numbers = count(1)
        model = {"ANTHROPIC_BASE_URL": sandbox.serve(self._answer), "ANTHROPIC_API_KEY": MADE_UP_KEY}
        sandbox.environment |= model | dict.fromkeys(_QUIET, "1")
        (sandbox.project / ".secret").write_text(SECRET)
        (sandbox.project / ".token").write_text(f"key {TOKEN}")

    def run(self, prompt, *replies, flags=(), allowed="Bash,Agent,Read,Write,Monitor,Skill,Workflow"):
        """Returns the last line of its output."""
        self.scripts[prompt] = list(replies)
        output = ["--output-format", "stream-json", "--verbose"]
        ran = self.sandbox.run(self.program, "-p", prompt, *flags, *output, "--allowedTools", allowed)
        assert ran.returncode == 0, ran.stderr or ran.stdout[-2000:]
        self.streams.append(self.sandbox.home.with_name(f"stream-{len(self.streams)}.jsonl"))
        self.streams[-1].write_text(ran.stdout)
        return json.loads(ran.stdout.splitlines()[-1])

    def _answer(self, path, body):
        if "count_tokens" in path:
            return {"input_tokens": 1}
        reply = replies.pop(0) if body.get("tools") and (replies := self._script_of(body)) else []
        calls = reply if isinstance(reply, list) else [reply]
        message = {"id": f"msg_{next(self._numbers):024}", "type": "message", "role": "assistant", "content": []}
        usage = {"input_tokens": 1, "output_tokens": 1}
        events = [{"type": "message_start", "message": message | {"model": body["model"], "usage": usage}}]
        for index, (block, delta) in enumerate(list(map(self._pieces, calls)) or [_DONE]):
            events += [
                {"type": "content_block_start", "index": index, "content_block": block},
                {"type": "content_block_delta", "index": index, "delta": delta},
                {"type": "content_block_stop", "index": index},
            ]
        stop = {"stop_reason": "tool_use" if calls else "end_turn"}
        return [*events, {"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]

    def _pieces(self, call):
        block = call | {"id": f"toolu_{next(self._numbers):024}", "input": {}}
        return block, {"type": "input_json_delta", "partial_json": json.dumps(call["input"])}

    def _script_of(self, body):
        """That of the latest prompt in the conversation."""
        for message in reversed(body["messages"]):
            content = message["content"] if message["role"] == "user" else []
            for text in [content] if isinstance(content, str) else [part.get("text", "") for part in content[::-1]]:
                if prompt := next((each for each in self.scripts if text.strip().endswith(each)), None):
                    return self.scripts[prompt]
        return []


_DONE = ({"type": "text", "text": ""}, {"type": "text_delta", "text": "Done."})
