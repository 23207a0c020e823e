"""Settings that a release's `install` wrote still enforce, and are still known as Gatekeeper's own."""

import json

import pytest

from tests.compat.hook_runs import run_hook
from tests.compat.stored import HOSTS, read_lines


def commands(file):
    events = json.loads(file.read_text())["hooks"]
    return {event: [hook["command"] for group in groups for hook in group["hooks"]] for event, groups in events.items()}


@pytest.mark.parametrize("host", HOSTS)
def test_the_installed_command_blocks_and_allows(released, host):
    name = "BeforeTool" if host == "gemini" else "PreToolUse"
    [command] = commands(released / f"install/{host}.json")[name]
    event = {"session_id": "s", "hook_event_name": name, "tool_input": {"for": "ann@example.com"}}

    blocked = run_hook(command, event | {"tool_name": "delete_account"}, released)
    allowed = run_hook(command, event | {"tool_name": "search"}, released)

    # Exit code 2 would block as well, but it would mean that the command no longer runs.
    assert blocked["exit"] == 0, blocked["error"]
    if host == "gemini":
        decision, reason = blocked["output"]["decision"], blocked["output"]["reason"]
    else:
        output = blocked["output"]["hookSpecificOutput"]
        decision, reason = output["permissionDecision"], output["permissionDecisionReason"]
    assert decision == "deny"
    assert "no-deletion" in reason
    assert allowed == {"exit": 0, "output": {}, "error": ""}
    calls = [record for record in read_lines(released / "installed.jsonl") if record["type"] == "call"]
    assert [(call["verdict"]["action"], call["verdict"]["shadow"]["action"], call["masked"]) for call in calls] == [
        ("block", "allow", ["for"]),
        ("allow", "allow", ["for"]),
    ]


@pytest.mark.parametrize("host", HOSTS)
def test_installing_again_replaces_the_entry(released, cli, host):
    file = released / f"install/{host}.json"
    before, settings = commands(file), json.loads(file.read_text())
    for groups in settings["hooks"].values():
        groups.append({"hooks": [{"type": "command", "command": "another-hook"}]})
    file.write_text(json.dumps(settings))

    ran = cli("install", host, "--write", "--settings", file, "--policy", "inputs/stateful.toml", "--state", "moved")

    assert ran.code == 0, ran.err
    after = commands(file)
    for event in before:
        ours, *others = after[event]
        assert str(released / "moved") in ours
        assert others == ["another-hook"]
    assert json.loads(file.read_text())["theme"] == "the user's own"
