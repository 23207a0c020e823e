"""Talking to the proxy: as a process over raw pipes, or to its relay in this process."""

import json
import subprocess
import sys
from pathlib import Path
from threading import Timer

from gatekeeper import Policy, read_capture, replay
from gatekeeper._hosts.mcp.calls import Outlets
from gatekeeper._hosts.mcp.relay import Relay
from gatekeeper._hosts.mcp.wire import WireLine
from gatekeeper._live.enforcer import Enforcer
from tests.helpers import policy_text, toml

HERE = Path(__file__).parent
STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}
YES = {"action": "accept", "content": {"approve": True}}


def request(id, method, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def tool_call(id, name="pay", arguments=None, meta=None, **params):
    return request(
        id, "tools/call", name=name, arguments={} if arguments is None else arguments, _meta=meta or {}, **params
    )


def text(words):
    return {"type": "text", "text": words}


def as_line(message):
    return message if isinstance(message, bytes) else json.dumps(message).encode() + b"\n"


class Setup:
    """A policy, a recording and the server's log in one folder."""

    def __init__(self, folder, *gates, results=(), facts=(), **top):
        self.policy, self.record, self.log = folder / "policy.toml", folder / "record.jsonl", folder / "log"
        self.policy.write_text(
            f"result_gate = {toml([*results])}\nfact = {toml([*facts])}\n{policy_text(*gates, **top)}"
        )

    def arguments(self, server, *flags):
        """The server is a URL, or a script in this folder."""
        options = ["--policy", self.policy, "--record", self.record, *flags]
        target = ["--url", server] if "://" in server else ["--", sys.executable, HERE / server, self.log]
        return [str(each) for each in ("-m", "gatekeeper", "mcp", *options, *target)]

    def records(self, kind):
        return [each for each in map(json.loads, self.record.read_text().splitlines()) if each["type"] == kind]

    def assert_replays(self):
        comparison = replay(read_capture(self.record), baseline="recorded", candidate=Policy.load(self.policy))
        assert comparison.divergences == []
        assert comparison.summary.calls == len(self.records("call")) > 0


class Piped(Setup):
    """The proxy as a process in front of the raw server, or of another."""

    def start(self, *flags, server="raw_server.py"):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self.process = subprocess.Popen([sys.executable, *self.arguments(server, *flags)], **pipes)
        self._watchdog = Timer(900, self.process.kill)
        self._watchdog.start()
        return self

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._watchdog.cancel()
        self.process.terminate()
        self.process.wait()

    def send(self, *messages):
        self.process.stdin.write(b"".join(map(as_line, messages)))
        self.process.stdin.flush()

    def read(self):
        return json.loads(self.process.stdout.readline())

    def ask(self, message):
        self.send(message)
        return self.read()

    def finish(self):
        """Hang up. Returns the exit code, the messages still to come, and standard error."""
        self.process.stdin.close()
        rest = [json.loads(line) for line in self.process.stdout]
        return self.process.wait(), rest, self.process.stderr.read().decode()


class Wired(Setup):
    """The relay alone. Each step returns the messages that it sent to the client and to the server."""

    def start(self, ask_seconds=60, hide_blocked=False):
        self._to_client, self._to_server, self.warnings = [], [], []
        send = Outlets(self._to_client.append, self._to_server.append, self.warnings.append)
        enforcer = Enforcer(self.policy, record=self.record)
        self.relay = Relay(enforcer, send, ask_seconds=ask_seconds, hide_blocked=hide_blocked, cwd=None)
        return self

    def client(self, message):
        self.relay.from_client(WireLine(as_line(message)))
        return self.sent()

    def server(self, message):
        self.relay.from_server(WireLine(as_line(message)))
        return self.sent()

    def sent(self):
        self.raw = b"".join(self._to_client)
        sent = [*map(json.loads, self._to_client)], [*map(json.loads, self._to_server)]
        self._to_client.clear()
        self._to_server.clear()
        return sent

    def exchange(self, message, **answer):
        """Pass a request on, answer it as the server, and return what the client gets."""
        assert self.client(message)[1]
        [shown], _ = self.server({"jsonrpc": "2.0", "id": message["id"], **answer})
        return shown
