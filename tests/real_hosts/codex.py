"""The real Codex in a sandbox, and a model that follows a script."""

import json
import re
import subprocess
from itertools import count

from tests.real_hosts.sandbox import MADE_UP_KEY

_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features = {{ plugins = false, apps = false, daemon_auto_start = false, daemon_updates = false }}

[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
"""


def function(name, namespace=None, **arguments):
    item = {"type": "function_call", "name": name, "arguments": json.dumps(arguments)}
    return item | ({"namespace": namespace} if namespace else {})


def script(text):
    return {"type": "custom_tool_call", "name": "exec", "input": text}


def _adding(name):
    return f"*** Begin Patch\n*** Add File: {name}\n+x\n*** End Patch"


class PlainCalls:
    """How a model without code mode calls each tool."""

    flags = ("-m", "gpt-5.5")

    def command(self, text):
        return function("exec_command", cmd=text)

    def new_file(self, name):
        return {"type": "custom_tool_call", "name": "apply_patch", "input": _adding(name)}

    def mcp(self, tool, **arguments):
        return function(tool, "mcp__echo", **arguments)

    def spawn(self, task):
        return function("spawn_agent", "multi_agent_v1", message=task, fork_context=True)

    def wait(self, request):
        child = json.loads(request["input"][-1]["output"])["agent_id"]
        return function("wait_agent", "multi_agent_v1", targets=[child], timeout_ms=120_000)


class ScriptedCalls:
    """How the default model does."""

    flags = ()

    def command(self, text):
        return self._call("exec_command", {"cmd": text})

    def new_file(self, name):
        return self._call("apply_patch", _adding(name))

    def mcp(self, tool, **arguments):
        return self._call(f"mcp__echo__{tool}", arguments)

    def spawn(self, task):
        return function("spawn_agent", "collaboration", task_name=task.split()[0], message=task)

    def wait(self, _):
        return function("wait_agent", "collaboration", timeout_ms=120_000)

    def _call(self, tool, argument):
        return script(f"text(await tools.{tool}({json.dumps(argument)}))")


PLAIN, CODE_MODE = PlainCalls(), ScriptedCalls()


class Codex:
    """`replies` has the model's replies to each prompt, in order. A reply is an item, or makes one from the request."""

    def __init__(self, sandbox, policy, mode, config=""):
        self.sandbox, self.replies, self._mode, self._ids = sandbox, {}, mode, count(1)
        self.logs = sandbox.home / ".codex/sessions"
        self._program = sandbox.packages / ".bin/codex"
        self._config = sandbox.home / ".codex/config.toml"
        self._config.parent.mkdir()
        self._config.write_text(_CONFIG.format(url=sandbox.serve(self._answer)) + config)
        sandbox.environment["SCRIPTED_KEY"] = MADE_UP_KEY
        self.warnings = sandbox.install("codex", policy)
        self._trust_hooks()

    def run(self, prompt, *replies, then=()):
        """`then` is a subcommand of `codex exec`."""
        self.replies[prompt] = list(replies)
        options = ["-s", "workspace-write", "--skip-git-repo-check", *self._mode.flags]
        return self.sandbox.run(self._program, "exec", *options, *then, prompt)

    def running(self, request):
        """The id of the command that was last left running."""
        return int(re.findall(r"session ID (\d+)", json.dumps(request))[-1])

    def _answer(self, _, body):
        said = [json.dumps(item) for item in body["input"] if item.get("role") == "user" or "author" in item]
        prompt = next((prompt for text in reversed(said) for prompt in self.replies if prompt in text), None)
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done."}]}
        if self.replies.get(prompt):
            reply = self.replies[prompt].pop(0)
            item = (reply(body) if callable(reply) else reply) | {"call_id": f"call_{next(self._ids)}"}
        response = {"id": f"response_{next(self._ids)}"}
        usage = {"input_tokens": 10, "output_tokens": 5, "total_tokens": 15}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": response | {"usage": usage}},
        ]

    def _trust_hooks(self):
        box, pipes = self.sandbox, {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(box.project)]}},
        ]
        command = [self._program, "app-server"]
        with subprocess.Popen(command, cwd=box.project, env=box.environment, text=True, **pipes) as server:
            server.stdin.write("".join(json.dumps(request) + "\n" for request in requests))
            server.stdin.flush()
            listed = next(answer for answer in map(json.loads, server.stdout) if answer.get("id") == 2)
        with self._config.open("a") as config:
            for hook in listed["result"]["data"][0]["hooks"]:
                config.write(f'\n[hooks.state.{json.dumps(hook["key"])}]\ntrusted_hash = "{hook["currentHash"]}"\n')
