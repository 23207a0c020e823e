"""What the tests of every framework share: two tools, some gates, and the shape of a scripted agent."""

import importlib
import json
import os

import pytest

from gatekeeper import Guard, convert, read_capture, replay
from tests.helpers import load, policy_text, toml

SYSTEM = "You keep the books. Fees go to the-bank."
FILES = {"note": "hello", "pin": "the pin is 4711", "memo": "internal only", "payee": "carol"}

CAP = {"id": "cap", "type": "argument_limit", "tools": ["pay"], "arg": "amount", "max": 1000}
ASK = CAP | {"id": "ask", "max": 100, "action": "ask"}
CLAMP = {"id": "clamp", "type": "clamp", "tools": ["pay"], "arg": "amount", "max": 50}
ORIGIN = {"id": "origin", "type": "origin", "tools": ["pay"], "arg": "to", "trusted": ["read"]}
RESULT_GATES = (
    {"id": "memo", "type": "pattern", "pattern": "internal only"},
    {"id": "pin", "type": "pattern", "pattern": "4711", "action": "redact"},
)


def budget(calls, **more):
    return {"id": "budget", "type": "budget", "tools": ["pay"], "max_calls": calls, **more}


def require(module):
    """A framework's package. Without it the tests are skipped, except in CI."""
    if os.environ.get("CI"):
        return importlib.import_module(module)
    return pytest.importorskip(module, reason=f"the extra that holds {module} is not installed")


def pay(id, amount, to="ann"):
    return id, "pay", {"to": to, "amount": amount}


def read(id, name):
    return id, "read", {"name": name}


class Recorded:
    """A guard with these gates and the result gates, and its recording."""

    def __init__(self, folder, *gates, **settings):
        text = policy_text(*gates, after_mutate="recheck")
        for gate in RESULT_GATES:
            text += "[[result_gate]]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in gate.items())
        self.policy, self.file = load(text), folder / "traffic.jsonl"
        self.guard = Guard(self.policy, record=True if "store" in settings else self.file, **settings)
        self.file = settings.get("store", self.file)

    def records(self, kind, *fields):
        lines = [json.loads(line) for line in convert(read_capture(self.file))]
        rows = [[line.get(field) for field in fields] for line in lines if line.get("type", "call") == kind]
        return [row[0] if len(row) == 1 else tuple(row) for row in rows]

    def assert_replays(self):
        comparison = replay(read_capture(self.file), baseline="recorded", candidate=self.policy)
        assert list(comparison.divergences) == []
        assert comparison.summary.calls == len(self.records("call", "id")) > 0


class Scripted:
    """An agent whose model gives `replies`, each a list of calls, and says "done" for an empty one or at the end.

    `say` and `resume` give the ids of the calls that wait for approval. An answer is True, False or edited arguments.
    `take_over` continues another's paused run, as a second process would.
    """

    def __init__(self, guard, *replies, pause=True, tools=(), **settings):
        self.replies = list(replies)
        self.ran = []
        self.seen = {}
        """The text of each result that reached the model."""
        self.errors = set()
        self.build(guard, pause, [*self._tools(), *tools], settings)

    def next_reply(self):
        return self.replies.pop(0) if self.replies else []

    def _tools(self):
        def pay(to: str, amount: int) -> str:
            """Send money."""
            self.ran.append((to, amount))
            return f"paid {amount}"

        def read(name: str) -> str:
            """Read a file."""
            self.ran.append(name)
            if name not in FILES:
                raise ValueError(f"cannot read {name}")
            return FILES[name]

        return pay, read
