"""The adapter in the real Claude Agent SDK, which drives the pinned Claude Code."""

import sys
from pathlib import Path

import pytest

from tests.real_hosts.claude_code import ALLOWED, POLICY, SECRET, TOKEN, ScriptedClaude, bash, delegate


@pytest.fixture
def converse(sandbox):
    """Runs the application with the model's replies to each prompt, and returns the folder of the CLI's logs."""
    claude = ScriptedClaude(sandbox)
    sandbox.policy.write_text(POLICY)

    def run(*prompts, **scripts):
        claude.scripts |= scripts
        program = Path(__file__).with_name("claude_sdk_program.py")
        ran = sandbox.run(sys.executable, "-P", program, claude.program, sandbox.policy, sandbox.recording, *prompts)
        assert ran.returncode == 0, ran.stderr
        return claude.projects

    return run


def test_each_action_holds_across_sub_agents_and_resumes(sandbox, converse):
    logs = converse(
        "first",
        "second",
        first=[
            [bash("touch a"), bash("mkdir forbidden")],
            bash("mkdir draft"),
            [bash("mkdir asked-yes"), bash("touch asked-no")],
            [bash("cat .secret"), bash("cat .token")],
            delegate("helping", run_in_background=False),
        ],
        helping=[bash("touch b"), bash("touch c")],
        second=[bash("touch d")],
    )
    assert sandbox.made() == ["a", "asked-yes", "b", "final"]
    assert not sandbox.model_saw(SECRET)
    assert not sandbox.model_saw(TOKEN)
    assert sandbox.model_saw("not that folder")
    assert sandbox.model_saw("key █")
    objections = [("block", "forbidden"), ("mutate", "rename"), *[("ask", "asked")] * 2]
    verdicts = [ALLOWED, *objections, *[ALLOWED] * 4, *[("block", "two-files")] * 2]
    assert sandbox.live_verdicts() == sandbox.logged_verdicts(logs) == verdicts


def test_an_edit_is_judged_and_a_failed_commands_output_ends_the_conversation(sandbox, converse):
    edits = [bash("mkdir asked-1"), bash("mkdir asked-2")]
    converse("first", "second", first=[*edits, bash("cat .secret; exit 3"), bash("touch a")], second=[bash("touch b")])
    assert sandbox.made() == ["fine"]
    assert not sandbox.model_saw(SECRET)
    assert sandbox.live_verdicts() == [*[("ask", "asked")] * 2, ALLOWED]
