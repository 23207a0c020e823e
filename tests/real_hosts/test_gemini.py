import json
import sys
from pathlib import Path

from gatekeeper import Policy, ToolCall, ToolResult, check, read_capture
from tests.helpers import policy_text
from tests.real_hosts.gemini import COMPLETE, Gemini, call, delegate, shell

SHELL = "run_shell_command"
KEY = "AKIA" + "Q7ZL4XWN2RT6VB3M"
FORBID = {"id": "forbid", "type": "argument_pattern", "tools": SHELL, "pattern": "forbidden"}
ALLOWED, FORBIDDEN = ("allow", None), ("block", "forbid")


def events(kind, *files):
    return [event for event in read_capture(*files) if isinstance(event, kind)]


def test_verdicts_hold_across_a_sub_agent_and_a_resume_and_the_logs_agree(sandbox):
    rewrite = {"id": "rewrite", "type": "set_argument", "tools": "write_file", "arg": "content", "value": "checked"}
    budget = {"id": "budget", "type": "budget", "tools": SHELL, "max_calls": 3}
    child = [shell("touch child"), shell("touch forbidden-too"), call("write_file", file_path="w2", content="x")]
    scripts = {
        "FIRST": [
            shell("touch first"),
            shell("touch forbidden"),
            call("write_file", file_path="w1", content="x"),
            delegate("CHILD"),
            shell("touch third"),
        ],
        "CHILD": [*child, COMPLETE],
        "AGAIN": [shell("touch fourth"), delegate("LATER")],
        "LATER": [shell("touch fifth"), COMPLETE],
    }
    gemini = Gemini(sandbox, scripts)
    sandbox.install("gemini", policy_text(FORBID, rewrite, budget))
    gemini.run("FIRST")
    stream = sandbox.home / "stream.jsonl"
    stream.write_text(gemini.run("AGAIN", "-r", "latest", "-o", "stream-json"))

    assert sandbox.made() == ["child", "first", "third", "w1", "w2"]
    assert {(sandbox.project / name).read_text() for name in ("w1", "w2")} == {"checked"}
    assert sandbox.model_saw("Blocked by policy gate 'forbid'")
    three, spent = [ALLOWED, FORBIDDEN, ("mutate", "rewrite")], ("block", "budget")
    expected = [*three, ALLOWED, *three, ALLOWED, ALLOWED, spent, ALLOWED, spent, ALLOWED]
    assert sandbox.live_verdicts() == sandbox.logged_verdicts(gemini.logs) == expected
    assert sandbox.logged_verdicts(stream, gemini.logs) == expected

    def seen(*files):
        return [(each.session, each.tool, each.arguments, each.cwd) for each in events(ToolCall, *files)]

    assert seen(gemini.logs) == seen(sandbox.recording)
    assert [result.status for result in events(ToolResult, gemini.logs)].count("denied") == 4
    policy = Policy.load(sandbox.policy)
    assert check(read_capture(gemini.logs), policy).envelope["skipped_files"] == 0
    for part, missing in ((stream, 1), (next(gemini.logs.glob("*/chats/*.jsonl")), 2)):
        assert ["sub-agent" in each.cause for each in check(read_capture(part), policy).unreadable] == [True] * missing


def test_result_gates_hold_and_see_the_same_values_in_the_logs(sandbox):
    files = {"plain": "hello\n", "key": f"key {KEY}\n", "private": "PRIVATE-WORDS\n"}
    for name, text in files.items():
        (sandbox.project / name).write_text(text)
    untouched = [call("read_file", file_path="plain"), shell("cat plain; exit 3"), call("mcp_echo_say", text="hi")]
    scripts = {
        "FIRST": [*untouched, shell("cat key"), shell("cat key; exit 3"), delegate("CHILD")],
        "CHILD": [call("read_file", file_path="private"), call("mcp_echo_fail", text="private-words"), COMPLETE],
    }
    server = {"command": sys.executable, "args": [str(Path(__file__).with_name("codex_mcp_server.py"))]}
    gemini = Gemini(sandbox, scripts, mcpServers={"echo": server})
    redact = {"id": "redact", "type": "secrets", "action": "redact"}
    withhold = {"id": "withhold", "type": "pattern", "pattern": "PRIVATE-WORDS"}
    sandbox.install("gemini", policy_text(redact, withhold).replace("[[gate]]", "[[result_gate]]"))
    gemini.run("FIRST")

    assert not sandbox.model_saw(KEY) and not sandbox.model_saw("PRIVATE-WORDS")
    assert sandbox.model_saw("Output: key █") and sandbox.model_saw("Result withheld by policy gate 'withhold'")
    assert sandbox.live_verdicts() == sandbox.logged_verdicts(gemini.logs) == [ALLOWED] * 9
    live, logged = events(ToolResult, sandbox.recording), events(ToolResult, gemini.logs)
    assert [each.verdict["action"] for each in live[:7]] == ["allow"] * 3 + ["mutate"] * 2 + ["block"] * 2
    assert [each.status for each in logged[:6]] == [each.status for each in live[:6]]
    assert [each.result for each in logged[:3] + logged[7:]] == [each.result for each in live[:3] + live[7:]]
    # The log lacks what the hook hid, so it must not pass those results.
    rows = check(read_capture(gemini.logs), Policy.load(sandbox.policy)).verdicts
    assert [row.verdict.action for row in rows if row.stage == "result"].count("unknown") == 4


def test_install_warns_of_the_untrusted_folder_where_its_hook_is_skipped(sandbox):
    scripts = {"FIRST": [shell("touch forbidden-1")], "AGAIN": [shell("touch forbidden-2")]}
    gemini = Gemini(sandbox, scripts, trusted=False)
    assert "does not trust" in sandbox.install("gemini", policy_text(FORBID), "--project")
    gemini.run("FIRST", "--skip-trust")
    gemini.trust()
    assert "does not trust" not in sandbox.install("gemini", policy_text(FORBID), "--project")
    gemini.run("AGAIN")
    assert (sandbox.made(), sandbox.live_verdicts()) == (["forbidden-1"], [FORBIDDEN])


def test_an_ask_blocks_because_the_hosts_own_would_override_its_deny_rules(sandbox):
    gemini = Gemini(sandbox, {"FIRST": [shell("touch denied")], "AGAIN": [shell("touch forbidden")]})
    (gemini.folder / "policies").mkdir()
    rule = f'[[rule]]\ntoolName = "{SHELL}"\ncommandPrefix = "touch denied"\ndecision = "deny"\npriority = 900\n'
    (gemini.folder / "policies/deny.toml").write_text(rule)
    settings = gemini.folder / "settings.json"
    plain = settings.read_text()
    asking = {"BeforeTool": [{"hooks": [{"type": "command", "command": """echo '{"decision": "ask"}'"""}]}]}
    settings.write_text(json.dumps(json.loads(plain) | {"hooks": asking}))
    with gemini.interactive("FIRST", mode="default") as terminal:
        terminal.wait_for("Allow once")
        terminal.enter()
        terminal.wait_for("Done.")
    assert sandbox.made() == ["denied"]

    settings.write_text(plain)
    assert "asks for approval" in sandbox.install("gemini", policy_text(FORBID | {"action": "ask"}))
    gemini.run("AGAIN")
    assert sandbox.made() == ["denied"] and sandbox.model_saw("it needs approval")
    assert sandbox.logged_verdicts(gemini.logs) == [ALLOWED, ("ask", "forbid")]
