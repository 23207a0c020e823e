"""The real Codex, with plain calls and in code mode: policies hold live, and its own log replays to the same."""

import json
import sys
from pathlib import Path

import pytest

from gatekeeper import Policy, ToolCall, ToolResult, check, read_capture
from tests.helpers import policy_text
from tests.real_hosts.codex import CODE_MODE, PLAIN, Codex, function, script

SERVER = f"""
[mcp_servers.echo]
command = {json.dumps(sys.executable)}
args = [{json.dumps(str(Path(__file__).with_name("codex_mcp_server.py")))}]
"""
# Some gates are written for the log's names, and some for the hook's.
POLICY = policy_text(
    {"id": "command", "type": "argument_pattern", "tools": ["exec_command"], "arg": "cmd", "pattern": "forbidden"},
    {"id": "patch", "type": "path", "tools": ["apply_patch"], "arg": "input", "extract": "patch",
     "deny": ["**/locked"]},
    {"id": "mcp", "type": "argument_pattern", "tools": ["mcp__echo__say"], "pattern": "forbidden"},
    {"id": "rewrite", "type": "set_argument", "tools": ["Bash"], "arg": "command", "value": "touch rewritten",
     "when": "args.command == 'touch original'"},
    {"id": "budget", "type": "budget", "tools": ["Bash"], "max_calls": 2, "when": "args.command.contains('paid')"},
    {"id": "one-child", "type": "budget", "tools": ["spawn_agent"], "max_calls": 1},
) + '[[result_gate]]\nid = "secret"\ntype = "pattern"\npattern = "SECRET"\n'  # fmt: skip
PRINT_SECRET = "echo secret | tr a-z A-Z"
ALLOW = ("allow", None)

modes = pytest.mark.parametrize("mode", [PLAIN, CODE_MODE], ids=["plain", "code mode"])


def withheld(sandbox, capture):
    rows = check(read_capture(capture), Policy.load(sandbox.policy)).verdicts
    return [row.index for row in rows if row.stage == "result" and row.verdict.action != "allow"]


@modes
def test_each_action_holds(sandbox, mode):
    codex = Codex(sandbox, POLICY, mode, SERVER)
    commands = ["touch allowed", "touch forbidden", "touch original", PRINT_SECRET]
    said = (mode.mcp("say", text=text) for text in ("forbidden", "secret"))
    codex.run("first task", *map(mode.command, commands), mode.new_file("patched"), mode.new_file("locked"), *said)

    assert sandbox.made() == ["allowed", "patched", "rewritten"]
    assert sandbox.model_saw("Blocked by policy gate 'command'")
    assert not sandbox.model_saw("SECRET")
    expected = [ALLOW, ("block", "command"), ("mutate", "rewrite"), ALLOW, ALLOW, ("block", "patch"), ("block", "mcp")]
    assert sandbox.live_verdicts() == sandbox.logged_verdicts(codex.logs) == [*expected, ALLOW]
    assert withheld(sandbox, sandbox.recording) == withheld(sandbox, codex.logs) == [4, 8]
    statuses = [event.status for event in read_capture(codex.logs) if isinstance(event, ToolResult)]
    assert [number for number, status in enumerate(statuses, 1) if status == "denied"] == [2, 6, 7]


@modes
def test_a_budget_spans_resumes_and_sub_agents_but_not_forks(sandbox, mode):
    codex = Codex(sandbox, POLICY, mode)
    codex.run("first task", mode.command("touch paid-first"))
    [first] = codex.logs.rglob("*.jsonl")
    codex.replies["child task"] = [mode.command("touch paid-child"), mode.command("touch paid-child-again")]
    last = mode.command("touch paid-last")
    codex.run("second task", mode.spawn("child task"), mode.wait, mode.spawn("other"), last, then=["resume", "--last"])
    codex.run("third task", mode.command("touch paid-fork"), then=["fork", first.stem[-36:]])

    assert sandbox.made() == ["paid-child", "paid-first", "paid-fork"]
    # The parent's wait and the child's calls come in either order.
    live, logged = sandbox.live_verdicts(), sandbox.logged_verdicts(codex.logs)
    assert live[-3:] == logged[-3:] == [("block", "one-child"), ("block", "budget"), ALLOW]
    assert sorted(live[:-3]) == sorted(logged[:-3]) == [ALLOW] * 4 + [("block", "budget")]
    for capture in (sandbox.recording, codex.logs):
        agents = [event.agent for event in read_capture(capture) if isinstance(event, ToolCall) and event.agent]
        assert agents == ["default"] * 2


def test_a_review_counts_each_call_once(sandbox):
    codex = Codex(sandbox, POLICY, CODE_MODE)
    codex.run("a review", *map(CODE_MODE.command, ("echo paid", "echo paid", "echo paid")), then=["review"])
    assert sandbox.live_verdicts() == sandbox.logged_verdicts(codex.logs) == [ALLOW, ALLOW, ("block", "budget")]


def test_a_script_is_opened_as_far_as_the_log_shows(sandbox):
    codex = Codex(sandbox, POLICY, CODE_MODE)
    codex.run(
        "first task",
        script("for (const name of ['a', 'b']) await tools.exec_command({cmd: `touch ${name}`})"),
        script("for (const cmd of ['touch c', 'touch forbidden']) try { await tools.exec_command({cmd}) } catch {}"),
    )
    assert sandbox.made() == ["a", "b", "c"]
    assert sandbox.live_verdicts() == [ALLOW, ALLOW, ALLOW, ("block", "command")]
    assert sandbox.logged_verdicts(codex.logs) == [ALLOW, ALLOW, ("unknown", None), ALLOW]
    assert not check(read_capture(codex.logs), Policy.load(sandbox.policy)).passed


def test_install_warns_of_what_the_hook_is_never_shown(sandbox):
    """If Codex starts to show one of these, its warning can go."""
    no_search = '[[gate]]\nid = "search"\ntype = "forbidden_tool"\ntools = ["web_search_call"]\n'
    codex = Codex(sandbox, POLICY + no_search, PLAIN, SERVER)
    codex.run(
        "first task",
        PLAIN.mcp("fail", text="secret error"),
        function("exec_command", cmd="echo secret early | tr a-z A-Z; sh", tty=True, yield_time_ms=1000),
        lambda request: function("write_stdin", session_id=codex.running(request), chars="touch forbidden; exit\n"),
        {"type": "web_search_call", "status": "completed", "action": {"type": "search", "query": "q"}},
    )
    assert sandbox.live_verdicts() == [ALLOW, ALLOW]
    assert [sandbox.model_saw("SECRET ERROR"), sandbox.model_saw("SECRET EARLY")] == [True, True]
    assert sandbox.made() == ["forbidden"]
    for warning in ("'secret' is not shown an MCP result", "'secret' is shown only the last piece",
                    "'budget' cannot see what Codex types", "'search' is not shown Codex's web searches"):  # fmt: skip
        assert warning in codex.warnings
    assert sandbox.logged_verdicts(codex.logs) == [ALLOW, ALLOW, ALLOW, ("block", "search")]
    assert {1, 2} <= set(withheld(sandbox, codex.logs))


def test_a_broken_policy_rejects_the_prompt_as_install_says(sandbox):
    codex = Codex(sandbox, POLICY, CODE_MODE)
    sandbox.policy.write_text("[[gate")
    ran = codex.run("first task", CODE_MODE.command("touch marker"))
    assert (sandbox.requests, sandbox.made()) == ([], [])
    assert "UserPromptSubmit Blocked" in ran.stderr
    assert "UserPromptSubmit Blocked" in codex.warnings
