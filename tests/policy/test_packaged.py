import json
import os
import subprocess
import sys
import zipfile

import pytest

from gatekeeper import Guard, Policy, PolicyError, lint, run_examples
from tests.helpers import ROOT, policy_text
from tests.hosts.hooking import Hook, action_of

SHIPPED = sorted(path.relative_to(ROOT / "policies").as_posix() for path in (ROOT / "policies").rglob("*.toml"))
FORBID = policy_text({"id": "own", "type": "forbidden_tool"})


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize("file", SHIPPED)
def test_each_shipped_policy_has_a_name(file):
    assert (
        Policy.load(f"@{file.removesuffix('.toml')}").fingerprint == Policy.load(ROOT / "policies" / file).fingerprint
    )


def test_a_file_of_that_name_wins_and_in_extends_it_is_beside_the_policy(tmp_path):
    (folder := tmp_path / "team").mkdir()
    (folder / "policy.toml").write_text('extends = "@support"')
    (tmp_path / "@support").write_text(FORBID)
    assert "1 gates" in repr(Policy.load("@support")) and "1 gates" not in repr(Policy.load(folder / "policy.toml"))
    (folder / "@support").write_text(FORBID)
    assert "1 gates" in repr(Policy.load(folder / "policy.toml"))


def test_a_wrong_name_gets_a_hint(tmp_path, cli):
    (tmp_path / "policy.toml").write_text('extends = "@coding"')
    for name in ("@coding-agnet", "policy.toml", "@../pyproject"):
        with pytest.raises(PolicyError, match="no packaged policy"):
            Guard(name)
    assert "write @coding-agent" in cli("test", "coding-agent").err


def test_every_command_and_git_take_the_name(tmp_path, cli):
    capture = ROOT / "captures/support.jsonl"
    (tmp_path / "policy.toml").write_text('extends = "@support"')
    for words in ("init", "add .", "-c user.name=a -c user.email=a@example.com commit -m a"):
        subprocess.run(["git", *words.split()], check=True, capture_output=True)
    replayed = cli(
        "replay", capture, "--baseline", "HEAD:policy.toml", "--candidate", "@support-proposed", "--format", "json"
    )
    assert (replayed.json["summary"]["diverged"], replayed.json["envelope"]["policies"]["candidate"]["file"]) == (
        5,
        "@support-proposed",
    )
    assert cli("lint", "@support", "@retail", "--format", "json").json["summary"]["policies"] == 2
    assert "--policy @support " in cli("check", capture, "--policy", "@support-proposed").out.replace("-proposed", "")


def test_install_writes_the_name_and_no_file_in_the_agents_folder_stands_in_for_it(tmp_path, cli):
    assert "--policy @coding-agent " in json.dumps(cli("install", "claude-code", "--policy", "@coding-agent").json)
    (tmp_path / "@coding-agent").write_text("")
    hook = Hook(tmp_path)
    hook.flags[hook.flags.index(str(hook.policy))] = "@coding-agent"
    assert action_of(hook.before({"command": "rm -rf /"}, tool="Bash")) == "block"


@pytest.mark.parametrize("base", ["@coding-agent", "retail"])
def test_init_writes_a_policy_that_works_with_its_example_too(tmp_path, cli, base):
    assert "--candidate gatekeeper.toml" in cli("init", "--extends", base).out
    written = (file := tmp_path / "gatekeeper.toml").read_text()
    assert cli("init").code == 2 and file.read_text() == written
    start, _, example = written.partition("# [[gate]]")
    file.write_text(f"{start}[[gate]]" + example.replace("\n# ", "\n"))
    assert run_examples(Policy.load(file)).passed and lint(Policy.load(file)).passed


def test_the_wheel_has_the_policies_and_finds_them(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
        data = {name.rpartition("/")[2] for name in wheel.namelist()}
    assert {"postgres.sql", "openapi.yaml"} <= data
    script = "from gatekeeper._policy.packaged import *; print(FOLDER, *packaged_policies())"
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": "site"}, text=True
    )
    folder, *names = printed.split()
    assert folder.startswith(str(tmp_path)) and sorted(f"{name[1:]}.toml" for name in names) == SHIPPED
