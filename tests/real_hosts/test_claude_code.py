"""The hook in the real Claude Code, and the same verdicts from what Claude Code wrote."""

import json
import re

import pytest

from gatekeeper import Policy, check, read_capture
from tests.real_hosts.claude_code import ALLOWED, POLICY, SECRET, TOKEN, ScriptedClaude, bash, delegate, use


@pytest.fixture
def claude(sandbox):
    return ScriptedClaude(sandbox)


def monitor(command):
    return use("Monitor", command=f"sleep 1; {command}", description="watch", timeout_ms=20000)


def change_settings(sandbox, change):
    file = sandbox.home / ".claude/settings.json"
    change(settings := json.loads(file.read_text()))
    file.write_text(json.dumps(settings))


def assert_logs_agree(claude, verdicts):
    assert claude.sandbox.live_verdicts() == verdicts
    assert claude.sandbox.logged_verdicts(claude.projects) == verdicts
    assert claude.sandbox.logged_verdicts(*claude.streams) == verdicts


def test_each_action_holds(sandbox, claude):
    sandbox.install("claude-code", POLICY)
    claude.run(
        "work",
        [bash("touch a"), bash("mkdir forbidden")],
        bash("mkdir draft"),
        bash("touch asked"),
        bash("touch b"),
        bash("cat .secret"),
        use("Read", file_path=".secret"),
        bash("cat .token"),
        [bash("cd final"), use("Write", file_path="../locked.txt", content="x")],
        use("Write", file_path="locked.txt", content="x"),
    )
    assert sandbox.made() == ["a", "b", "final"]
    assert (sandbox.project / "final/locked.txt").exists()
    assert not sandbox.model_saw(SECRET)
    assert not sandbox.model_saw(TOKEN)
    assert sandbox.model_saw("not that folder")
    assert sandbox.model_saw("key █")
    assert sandbox.model_saw("\tResult withheld by policy gate 'secret'")
    objections = [("block", "forbidden"), ("mutate", "rename"), ("ask", "asked")]
    assert_logs_agree(claude, [ALLOWED, *objections, *[ALLOWED] * 5, ("block", "locked"), ALLOWED])


def test_a_budget_holds_across_sub_agents_and_resumes(sandbox, claude):
    sandbox.install("claude-code", POLICY)
    claude.scripts["help out"] = [bash("touch b"), bash("cat .secret"), bash("touch c")]
    claude.run("work", bash("touch a"), delegate("help out", run_in_background=False))
    claude.run("go on", bash("touch d"), flags=["--continue"])
    claude.run("branch off", bash("touch e"), flags=["--continue", "--fork-session"])
    assert sandbox.made() == ["a", "b", "e"]
    assert not sandbox.model_saw(SECRET)
    assert_logs_agree(claude, [*[ALLOWED] * 4, *[("block", "two-files")] * 2, ALLOWED])

    parents = check(read_capture(*claude.projects.glob("*/*.jsonl")), Policy.load(sandbox.policy))
    assert "a sub-agent's calls are not all in the files given" in str(parents.unreadable)


def test_a_failed_commands_output_is_kept_from_the_model(sandbox, claude):
    sandbox.install("claude-code", POLICY)
    claude.run("work", bash("echo harmless; exit 3"), bash("cat .secret; exit 3"), bash("touch a"))
    claude.run("go on", bash("touch b"), flags=["--continue"])
    assert sandbox.model_saw("Exit code 3\nharmless")
    assert not sandbox.model_saw(SECRET)
    assert sandbox.made() == []
    assert "Start a new one" in claude.streams[-1].read_text()
    assert_logs_agree(claude, [ALLOWED] * 2)


def test_a_sub_agent_whose_command_failed_is_stopped_alone(sandbox, claude):
    sandbox.install("claude-code", POLICY)
    claude.scripts["help out"] = [bash("cat .secret; exit 3"), bash("touch a")]
    claude.run("work", delegate("help out", run_in_background=False), bash("touch b"))
    assert not sandbox.model_saw(SECRET)
    assert sandbox.made() == ["b"]
    assert_logs_agree(claude, [ALLOWED] * 3)


@pytest.mark.parametrize("pause", [[], [bash("sleep 3")]], ids=["idle", "working"])
def test_a_monitors_output_passes_the_result_gates(sandbox, claude, pause):
    sandbox.install("claude-code", POLICY)
    claude.run("work", monitor("cat .secret"), *pause)
    claude.run("go on", monitor("echo plain$((1+1))"), *pause, flags=["--continue"])
    assert not sandbox.model_saw(SECRET)
    assert sandbox.model_saw("plain2")
    assert_logs_agree(claude, [ALLOWED] * 2 * (1 + len(pause)))


def test_what_no_hook_sees_is_warned_of_and_the_advice_holds(sandbox, claude):
    no_monitor = '[[gate]]\nid = "monitor"\ntype = "forbidden_tool"\ntools = ["Monitor"]\nwhen = "agent != \'\'"\n'
    said = sandbox.install("claude-code", POLICY + no_monitor)
    assert re.search("'forbidden'.* a skill's file.*disableSkillShellExecution", said)
    assert re.search("'secret'.* a Monitor that a sub-agent starts", said)
    change_settings(sandbox, lambda settings: settings.update(disableSkillShellExecution=True))
    (skill := sandbox.project / ".claude/skills/make").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: make\ndescription: makes\n---\nIt gave: !`mkdir forbidden`\n")
    claude.scripts["help out"] = [monitor("cat .secret")]
    claude.run("work", use("Skill", skill="make"), delegate("help out", run_in_background=False), monitor("true"))
    assert sandbox.model_saw("It gave:")
    assert sandbox.made() == []
    assert_logs_agree(claude, [ALLOWED, ALLOWED, ("block", "monitor"), ALLOWED])


def test_settings_from_before_post_tool_batch_still_enforce(sandbox, claude):
    sandbox.install("claude-code", POLICY)
    change_settings(sandbox, lambda settings: settings["hooks"].pop("PostToolBatch"))
    claude.run("work", bash("mkdir forbidden"), bash("cat .secret; exit 3"))
    claude.run("go on", bash("touch a"), flags=["--continue"])
    assert sandbox.made() == ["a"]
    assert "Run gatekeeper install again" in claude.streams[-1].read_text()
