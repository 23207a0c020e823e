import json
import subprocess

import pytest

from gatekeeper._hosts.install import settings
from tests.helpers import ROOT, policy_text
from tests.hosts.hooking import action_of

FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json", "gemini": ".gemini/settings.json"}
THEIRS = {"type": "command", "command": "lint 'it"}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    gates = {"id": "never", "type": "forbidden_tool", "tools": "wipe*"}, {"type": "budget", "max_calls": 1}
    (tmp_path / "my $policy.toml").write_text(policy_text(*gates))
    return tmp_path


@pytest.fixture
def install(cli):
    return lambda *flags, host="claude-code": cli("install", host, "--policy", "my $policy.toml", *flags)


def test_it_prints_settings_and_changes_none(install, home):
    ran = install()
    assert list(ran.json["hooks"]) == [
        "PreToolUse",
        "PostToolUse",
        "PostToolUseFailure",
        "UserPromptSubmit",
        "PostToolBatch",
    ]
    assert ran.code == 0 and "by the gate 'never'" in ran.err and not (home / ".claude").exists()


@pytest.mark.parametrize("host", FILES)
def test_the_installed_command_enforces_and_the_proof_leaves_no_trace(install, home, host):
    assert install("--write", "--record", "r.jsonl", host=host).code == 0
    assert (home / "r.jsonl").read_text() == ""
    name, (group,) = next(iter(json.loads((home / FILES[host]).read_text())["hooks"].items()))
    event = json.dumps({"hook_event_name": name, "session_id": "gatekeeper_probe", "tool_name": "a", "tool_input": {}})
    command = group["hooks"][0]["command"]
    printed = [subprocess.check_output(command, shell=True, input=event, text=True, cwd="/") for _ in range(2)]
    assert [action_of(json.loads(each or "{}")) for each in printed] == ["allow", "block"]


def test_merging_loses_nothing_and_is_idempotent(install, home):
    theirs = {"name": "Zoë", "hooks": {"PreToolUse": [{"matcher": "Edit", "hooks": [THEIRS]}], "Stop": [{"hooks": []}]}}
    (real := home / "dotfiles.json").write_text("\ufeff" + json.dumps(theirs))
    real.chmod(0o640)
    (link := home / "settings.json").symlink_to(real)
    install("--write", "--settings", link)
    install("--write", "--settings", link, "--record", "r.jsonl")
    written = real.read_text()
    assert "Already" in install("--write", "--settings", link, "--record", "r.jsonl").err
    assert real.read_text() == written and link.is_symlink() and real.stat().st_mode & 0o777 == 0o640
    merged = json.loads(written)
    ours = merged["hooks"]["PreToolUse"].pop()
    assert "--record" in ours["hooks"][0]["command"]
    assert merged | {"hooks": {name: merged["hooks"][name] for name in theirs["hooks"]}} == theirs


@pytest.mark.parametrize(
    ("tool", "said"),
    [("exec_command", "blocked a call to Bash"), ("web_search_call", "blocked none of the calls tried")],
)
def test_codex_is_tested_only_with_calls_that_it_sends(install, home, tool, said):
    (home / "my $policy.toml").write_text(policy_text({"type": "forbidden_tool", "tools": [tool]}))
    assert said in install(host="codex").err


def test_a_group_shared_with_another_hook_keeps_that_hook():
    added = settings.hook_settings("codex", "gatekeeper-hook --host codex --policy /p.toml")
    shared = {"matcher": "Bash", "hooks": [{"command": "/old/gatekeeper-hook --policy=/p.toml"}, THEIRS]}
    groups = settings.merged({"hooks": {"PreToolUse": [shared]}}, added, "file")["hooks"]["PreToolUse"]
    assert groups == [{"matcher": "Bash", "hooks": [THEIRS]}, *added["hooks"]["PreToolUse"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{\n// mine\n"a": 1}', "s.json:2: not plain JSON: comments"),
        ('{"a": 1, "a": 2}', "appears twice"),
        ("[]", "not a JSON object"),
        ('{"hooks": {"PreToolUse": {}}}', "not a list"),
        ('{"disableAllHooks": true}', "switches every hook off"),
    ],
)
def test_a_file_that_cannot_be_merged_is_left_alone(install, home, text, cause):
    (home / "s.json").write_text(text)
    ran = install("--write", "--settings", "s.json")
    assert ran.code == 2 and cause in ran.err and (home / "s.json").read_text() == text


@pytest.mark.parametrize(("command", "cause"), [("true", "did not block"), ("exit 2", "exit code 2")])
def test_a_command_that_does_not_enforce_fails_the_proof(install, home, monkeypatch, command, cause):
    monkeypatch.setattr(settings, "hook_command", lambda *given, **options: command)
    ran = install("--write")
    assert ran.code == 2 and cause in ran.err and not (home / ".claude").exists()


@pytest.mark.parametrize("host", FILES)
def test_a_policy_that_lets_the_agent_change_it_or_its_state_is_pointed_out(cli, home, host):
    shipped = ROOT / "policies/coding-agent.toml"
    (home / "mine.toml").write_text(shipped.read_text())

    def warned(*flags):
        ran = cli("install", host, "--policy", *flags)
        assert ran.code == 0
        return [what for what in ("its own file", "its state folder") if what in ran.err]

    assert warned(shipped) == []
    assert warned("mine.toml") == ["its own file"]
    assert warned(shipped, "--state", "moved") == ["its state folder"]


def test_a_policy_that_blocks_nothing_is_pointed_out(install, home):
    (home / "my $policy.toml").write_text("")
    assert "blocked none of the calls" in install().err


def test_a_neighbouring_file_that_switches_hooks_off_is_pointed_out(install, home):
    (home / ".claude").mkdir()
    (home / ".claude/settings.local.json").write_text('{"disableAllHooks": true}')
    ran = install("--write")
    assert ran.code == 0 and "'disableAllHooks' in" in ran.err and "settings.local.json" in ran.err


def test_a_recording_is_not_shared_exposed_or_dropped_in_silence(install, cli, home):
    assert "its recording" in install("--write", "--record", "r.jsonl").err
    (home / "other.toml").write_text("")
    ran = cli("install", "claude-code", "--policy", "other.toml", "--record", "r.jsonl", "--write")
    assert ran.code == 2 and "records to the same file" in ran.err
    assert "was replaced had --record" in install("--write").err
