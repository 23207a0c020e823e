"""Builders that let a test read like the session it describes."""

import json
import os
from pathlib import Path

import pytest

from gatekeeper import ToolCall, ToolResult, check
from gatekeeper._engine.policy import load_policy
from tests.routes import assert_live_agrees, assert_replay_agrees

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


def shared(path):
    """A file of the shared material. Without it the test is skipped, except in CI."""
    if not SHARED.is_dir() and not os.environ.get("CI"):
        pytest.skip("../shared is absent", allow_module_level=True)
    return SHARED / path


def toml(value):
    """A value as inline TOML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(key)} = {toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def policy_text(*gates, **top):
    """A policy file with these gates, each a dict, and these top-level keys."""
    lines = [f"{key} = {toml(value)}" for key, value in top.items()]
    for gate in gates:
        lines += ["[[gate]]", *(f"{key} = {toml(value)}" for key, value in gate.items())]
    return "\n".join(lines) + "\n"


def load(text, **other_files):
    """A policy from the text of `policy.toml`. Other files are named without `.toml`."""
    files = {"policy.toml": text} | {f"{name}.toml": content for name, content in other_files.items()}
    return load_policy("policy.toml", files.__getitem__)


def policy(*gates, **top):
    return load(policy_text(*gates, **top))


def call(tool="tool", /, **arguments):
    return ToolCall(tool, arguments)


def returned(result, **fields):
    """The result of the latest unanswered call."""
    return ToolResult(result, **fields)


def verdicts(loaded, *events, assume_ask="approved", every_route=True):
    """The verdicts of `check` over a capture of these events. A replay and a live session must agree with them."""
    rows = check(events, loaded, assume_ask=assume_ask).verdicts
    if every_route:
        assert_replay_agrees(loaded, events, rows, assume_ask)
        assert_live_agrees(loaded, events, rows, assume_ask)
    return [row.verdict for row in rows]


def actions(loaded, *events, **options):
    return [verdict.action for verdict in verdicts(loaded, *events, **options)]


def write_lines(path, *records):
    """Write JSON Lines. A record that is text is written as it is."""
    path.write_text("".join((each if isinstance(each, str) else json.dumps(each)) + "\n" for each in records))
    return path
