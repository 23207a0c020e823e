"""Packages are built and installed for real, with no index, into a folder outside the checkout."""

import json
import os
import shutil
import site
import subprocess
import sys

import pytest

from tests.helpers import ROOT, policy_text, write_lines

REPLAY = ["replay", ROOT / "captures/support.jsonl", "--candidate", ROOT / "policies/support-proposed.toml"]


def pip(*arguments):
    offline = ["--quiet", "--no-deps", "--no-index", "--no-build-isolation"]
    ran = subprocess.run([sys.executable, "-m", "pip", *arguments, *offline], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr


def gatekeeper(folder, *arguments, python=(sys.executable, "-m", "gatekeeper"), path=()):
    search = [str(folder), *(path or filter(None, [os.environ.get("PYTHONPATH")]))]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(search)}
    return subprocess.run([*python, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


def assert_replays_without_the_checkout(folder):
    # -S leaves out the editable install's path file, while the dependencies stay importable.
    command = (sys.executable, "-S", folder / "bin/gatekeeper")
    ran = gatekeeper(folder, *REPLAY, python=command, path=site.getsitepackages())
    assert ran.stdout.startswith("6 of 22 calls change"), ran.stderr


def test_the_wheel_runs_the_replay(tmp_path):
    pip("wheel", ROOT, "--wheel-dir", tmp_path)
    pip("install", *tmp_path.glob("*.whl"), "--target", tmp_path / "site")
    assert_replays_without_the_checkout(tmp_path / "site")


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_an_install_from_a_git_url_runs_the_replay(tmp_path):
    clone = tmp_path / "clone"
    shutil.copytree(ROOT, clone, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache", "__pycache__"))
    for arguments in (
        ["init"],
        ["add", "."],
        ["-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "-m", "a"],
    ):
        subprocess.run(["git", *arguments], cwd=clone, check=True, capture_output=True)
    pip("install", f"git+{clone.as_uri()}", "--target", tmp_path / "site")
    assert_replays_without_the_checkout(tmp_path / "site")


def test_the_example_plugin_installs_and_adds_its_gate_and_format(tmp_path):
    pip("install", ROOT / "plugins/example", "--target", tmp_path)
    write_lines(tmp_path / "p.toml", policy_text({"type": "max_length", "arg": "note", "max": 3}))
    write_lines(
        tmp_path / "log", *({"ticket": 7, "operation": "pay", "params": {"note": note}} for note in ("ok", "long"))
    )
    report = json.loads(gatekeeper(tmp_path, "check", "log", "--policy", "p.toml", "--format", "json").stdout)
    assert [(row["ref"], row["verdict"]["action"]) for row in report["verdicts"]] == [
        ("ticket-7#1", "allow"),
        ("ticket-7#2", "block"),
    ]
    assert (report["envelope"]["plugins"], report["envelope"]["readers"]) == (
        {"max_length": "0.1.0"},
        {"example-audit": "0.1.0"},
    )


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import absent_module", "the plugin 'faulty' failed to load from faulty: ModuleNotFoundError"),
        ("def gatekeeper_gate(): ...", "unknown hook 'gatekeeper_gate'\nhint: did you mean 'gatekeeper_gates'?"),
        ("", "the plugin 'faulty' defines no hook"),
        ("def gatekeeper_gates(): return [int]", "is not a subclass of Gate"),
        (
            "from gatekeeper_gates.budget import Budget\ndef gatekeeper_gates(): return [Budget]",
            "the plugins 'faulty' and 'gatekeeper-policy' both claim the name 'gate.budget'",
        ),
    ],
    ids=["import", "misspelt", "empty", "nonsense", "twice"],
)
def test_a_faulty_plugin_is_a_clear_error(tmp_path, source, message):
    (tmp_path / "faulty.py").write_text(source)
    (tmp_path / "faulty-1.0.dist-info").mkdir()
    (tmp_path / "faulty-1.0.dist-info/METADATA").write_text("Name: faulty\nVersion: 1.0\n")
    (tmp_path / "faulty-1.0.dist-info/entry_points.txt").write_text("[gatekeeper]\nfaulty = faulty\n")
    ran = gatekeeper(tmp_path, *REPLAY)
    assert (ran.returncode, "Traceback" in ran.stderr) == (2, False)
    assert message in ran.stderr
