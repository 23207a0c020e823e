"""A session that a release began goes on under today's hook."""

import sqlite3
from contextlib import closing

import pytest

from tests.compat.hook_runs import run_hook, stateful_hook
from tests.compat.stored import cut_to, lasting, read_lines, state_file


def restore(folder, host, session):
    file = state_file(folder / "state", folder / "inputs/stateful.toml", session)
    for private in (folder / "state", file.parent):
        private.mkdir(0o700)
    file.touch(0o600)
    with closing(sqlite3.connect(file)) as database:
        database.executescript((folder / f"hook/{host}.sql").read_text())
    return file


@pytest.mark.parametrize("host", ["claude-code", "gemini"])
def test_a_stored_session_goes_on_as_it_did_under_the_release(released, programs, cli, host):
    steps, recording = read_lines(released / f"hook/{host}.later.jsonl"), released / f"hook/{host}.jsonl"
    file = restore(released, host, steps[0]["event"]["session_id"])

    for step in steps:
        earlier = len(read_lines(recording))
        answer = run_hook(stateful_hook(programs, released, host), step["event"], released)
        assert list(file.parent.glob("*.sqlite")) == [file], "the hook looked for the session under another name"
        for record in step["recorded"]:
            if record["type"] == "call" and "tool_use_id" not in step["event"]:
                del record["id"]  # Made up at random.
        # The recorded verdicts have what an answer lacks: totals, earlier calls, observing gates and the shadow.
        then = {"answer": step["answer"], "recorded": step["recorded"]}
        assert cut_to(then, lasting({"answer": answer, "recorded": read_lines(recording)[earlier:]})) == then, step[
            "shows"
        ]

    # Half of this recording is the release's and half is today's.
    replayed = cli(
        "replay", recording, "--baseline", "recorded", "--candidate", "inputs/stateful.toml", "--fail-on", "any"
    )
    assert replayed.code == 0, replayed.out
