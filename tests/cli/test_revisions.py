import os
import shlex
import subprocess
from pathlib import Path

import pytest

from tests.helpers import policy_text, write_lines

SCHEMA = {"id": "shape", "type": "schema", "schema": "shape.json"}
REPLAY = ["replay", "calls.jsonl", "--candidate", "policies/agent.toml", "--baseline"]


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.run(["git", *identity, *arguments], check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture(autouse=True)
def repository(tmp_path, monkeypatch):
    """In the commit, the base forbids `drop` and the schema needs an amount. In the working tree, neither does."""
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path))
    for name in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "repo/policies").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "repo")
    write_lines(Path("calls.jsonl"), *({"session": "s", "tool": tool, "arguments": {}} for tool in ("drop", "pay")))
    Path("base.toml").write_text(policy_text({"id": "no-drop", "type": "forbidden_tool", "tools": "drop"}))
    Path("policies/shape.json").write_text('{"required": ["amount"]}')
    Path("policies/agent.toml").write_text(policy_text(SCHEMA, extends="../base.toml"))
    Path("link.toml").symlink_to("base.toml")
    Path("broken.toml").write_text("\nnmae = 1\n")
    Path("outside.toml").write_text('extends = "../base.toml"\n')
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "First")
    git("commit", "--allow-empty", "-m", "Second")
    Path("base.toml").write_text("")
    Path("policies/shape.json").write_text("{}")


def test_every_file_comes_from_the_revision(cli):
    report = cli(*REPLAY, "main:policies/agent.toml", "--format", "json").json
    baseline = report["envelope"]["policies"]["baseline"]
    assert [(row["change"], row["baseline"]["gate"]) for row in report["divergences"]] == [
        ("loosened", "no-drop"),
        ("loosened", "shape"),
    ]
    assert (baseline["name"], baseline["file"]) == ("agent", "main:policies/agent.toml")
    assert baseline["commit"] == git("rev-parse", "main")


def test_the_printed_explain_command_works(cli):
    command = next(line for line in cli(*REPLAY, "HEAD~1:policies/agent.toml").out.splitlines() if " explain " in line)
    assert cli(*shlex.split(command)[1:]).out.startswith("s#1  drop  block")


def test_a_link_and_a_path_from_the_current_folder(cli, monkeypatch):
    monkeypatch.chdir("policies")
    for name in ("main:./agent.toml", "main:../base.toml", "main:link.toml"):
        assert cli("check", "../calls.jsonl", "--policy", name).code == 1


@pytest.mark.parametrize("name", ["main:base.toml", "./recorded"])
def test_a_file_of_that_name_wins(cli, name):
    Path(name).write_text("")
    assert cli(*REPLAY, name).out.startswith("No call changes")


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mian:base.toml", "git has no revision 'mian'"),
        ("main:agent.toml", "main:agent.toml: main has no such file"),
        ("main:policies", "it is a folder"),
        ("main:broken.toml", "main:broken.toml:2: unknown key 'nmae'"),
        ("main:outside.toml", "outside the repository"),
        ("main:base.toml\nmain:base.toml", "control code"),
        ("--output=made:base.toml", "not REVISION:PATH"),
        (":base.toml", "not REVISION:PATH"),
        ("$(touch made):base.toml", "git has no revision"),
    ],
)
def test_what_cannot_be_read_is_named(cli, name, message):
    ran = cli(*REPLAY, name)
    assert (ran.code, ran.out, Path("made").exists()) == (2, "", False)
    assert message in ran.err


def test_a_shallow_clone_is_named(cli, tmp_path, monkeypatch):
    git("clone", "--depth=1", Path.cwd().as_uri(), "../shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert "in this shallow clone" in cli(*REPLAY, "HEAD~1:base.toml").err


def test_a_partial_clone_fetches_nothing(cli, tmp_path, monkeypatch):
    git("config", "uploadpack.allowFilter", "true")
    git("clone", "--filter=blob:none", "--no-checkout", Path.cwd().as_uri(), "../partial")
    monkeypatch.chdir(tmp_path / "partial")
    ran = cli("check", "../repo/calls.jsonl", "--policy", "main:base.toml")
    assert (ran.code, "partial clone" in ran.err) == (2, True)


def test_outside_a_repository_and_without_git(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "no such file, and git cannot look for it" in cli(*REPLAY, "main:base.toml").err
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "git is not installed" in cli(*REPLAY, "main:base.toml").err


def test_a_policy_that_the_change_adds(cli):
    Path("policies/new.toml").write_text("")
    ran = cli(*REPLAY, "main:policies/new.toml")
    assert (ran.code, "leave out --baseline" in ran.err) == (2, True)
