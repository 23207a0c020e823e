"""The coding policy through the hook, while the test does on disk what the agent's commands would."""

import os
from itertools import count

import pytest

from gatekeeper import Policy, check, read_capture
from tests.helpers import ROOT
from tests.hosts.hooking import Hook, action_of

POLICY = (ROOT / "policies/coding-agent.toml").read_text()


class Agent:
    def __init__(self, folder, host):
        self.hook, self.app, self.ids = Hook(folder, host=host, text=POLICY), folder / "app", count()
        self.tool = "run_shell_command" if host == "gemini" else "Bash"
        self.question = "ask" if host == "claude-code" else "block"
        (self.app / "src").mkdir(parents=True)
        (self.app / "src/main.py").write_text("work")
        os.utime(self.app / "src/main.py", (1e9, 1e9))

    def run(self, command, effect=None):
        fields = {"tool": self.tool, "id": f"t{next(self.ids)}", "cwd": str(self.app)}
        action = action_of(self.hook.before({"command": command}, **fields))
        if effect is not None:
            effect()
            self.hook.after("", {"command": command}, **fields)
        return action

    def make(self):
        assert self.run("mkdir -p scratch/a", lambda: (self.app / "scratch/a").mkdir(parents=True)) == "allow"

    def assert_replay_agrees(self):
        self.app.rename(self.app.with_name("gone"))
        rows = check(read_capture(self.hook.record), Policy.load(self.hook.policy)).verdicts
        live = [each["verdict"]["action"] for each in self.hook.records() if "tool" in each]
        assert [row.verdict.action for row in rows if row.stage == "call"] == live


@pytest.fixture(params=["claude-code", "codex", "gemini"])
def agent(request, tmp_path):
    agent = Agent(tmp_path, request.param)
    yield agent
    agent.assert_replay_agrees()


def test_a_folder_is_made_used_and_removed_with_no_question(agent):
    agent.make()
    agent.run("python try.py", lambda: (agent.app / "scratch/a/out").write_text("x"))
    assert agent.run("rm -rf scratch") == "allow"
    assert agent.run("mkdir -p other && touch other/a && rm -r other") == "allow"


@pytest.mark.parametrize("made", ["mkdir -p src", "mkdir src", "mkdir -p src/new"])
def test_a_folder_that_was_there_is_asked_about(agent, made):
    agent.run(made, lambda: None)
    assert agent.run("rm -rf src") == agent.question


def test_a_mkdir_that_never_ran_proves_nothing(agent):
    agent.run("mkdir -p scratch")
    (agent.app / "scratch").mkdir()
    assert agent.run("rm -rf scratch") == agent.question


@pytest.mark.parametrize(
    "archiving", ["tar --remove-files -cf scratch/b src", "zip -rm scratch/b src", "7z a -sdel scratch/b src"]
)
def test_an_archive_that_takes_its_sources_away_is_a_move(agent, archiving):
    agent.make()
    agent.run(archiving, lambda: (agent.app / "scratch/b").write_text("work"))
    assert agent.run("rm -rf scratch") == agent.question


@pytest.mark.parametrize("how", ["moved", "linked", "swapped"])
def test_what_a_script_brought_in_is_found(agent, how):
    src, scratch = agent.app / "src", agent.app / "scratch"
    effects = {
        "moved": lambda: src.rename(scratch / "src"),
        "linked": lambda: (scratch / "src").symlink_to(src),
        "swapped": lambda: (scratch.rename(agent.app / "old"), scratch.symlink_to(src)),
    }
    agent.make()
    agent.run("python tidy.py", effects[how])
    assert agent.run("rm -rf scratch/") == agent.question
