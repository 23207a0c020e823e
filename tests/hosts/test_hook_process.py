"""The hook as hosts run it: a process for each event."""

import json
import os
import random
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, suppress

import pytest

from gatekeeper import Policy, check, read_capture
from tests.hosts.hooking import PROGRAM, Hook, action_of
from tests.live import plugin_gates

BUDGET = {"id": "ten", "type": "budget", "max_calls": 10}


def assert_blocks(ran, cause):
    code, out, err = ran
    assert (code, out) == (2, "")
    assert cause in err and "Traceback" not in err


def test_no_objection_prints_nothing(tmp_path):
    assert Hook(tmp_path, BUDGET).run() == (0, "", "")


def test_a_validated_policy_needs_no_heavy_import(tmp_path):
    hook = Hook(tmp_path, BUDGET, {"type": "argument_pattern", "arg": "a", "pattern": "b", "when": "tool == 'pay'"})
    hook.flags.append("--redact")
    heavy = {"typer", "rich", "pydantic", "pluggy", "tomli", "msgspec", "importlib.metadata", "pathlib"}

    def imported():
        code, _, err = hook.run(env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
        assert code == 0
        return heavy & {line.rpartition("|")[2].strip() for line in err.splitlines()}

    assert {"pydantic", "pluggy"} <= imported()
    assert imported() == set()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--host is missing"),
        (["--host", "claude", "--policy", "p"], "did you mean 'claude-code'"),
        (["--host", "codex", "--polcy", "p"], "did you mean '--policy'"),
        (["--host", "codex", "--policy"], "needs a value"),
        (["--host=codex", "--policy=p", "--deadline=nan"], "number of seconds"),
    ],
)
def test_wrong_usage_blocks(flags, cause):
    ran = subprocess.run([PROGRAM, *flags], input="{}", capture_output=True, text=True)
    assert_blocks((ran.returncode, ran.stdout, ran.stderr), cause)


def test_input_that_is_no_event_blocks(tmp_path):
    assert_blocks(Hook(tmp_path).run(b'{"tool_name": '), "not a hook event")


def test_a_bad_policy_blocks_and_names_its_line(tmp_path):
    assert_blocks(Hook(tmp_path, {"type": "budgit"}).run(), "policy.toml:2")


def test_an_import_error_blocks(tmp_path):
    (tmp_path / "sqlite3.py").write_text("raise ImportError('no sqlite here')")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    assert_blocks(Hook(tmp_path).run(env=os.environ | {"PYTHONPATH": path}), "no sqlite here")


def test_locked_state_blocks(tmp_path):
    hook = Hook(tmp_path, BUDGET, flags=["--deadline", "2"])
    hook.before()
    with closing(sqlite3.connect(next(hook.state.glob("sessions/*.sqlite")))) as holder:
        holder.execute("BEGIN IMMEDIATE")
        code, out, err = hook.run()
    assert (code, out) == (2, "") and ("locked" in err or "within 2 s" in err)


def test_a_full_disk_blocks_spends_nothing_and_tears_no_line(tmp_path):
    hook = Hook(tmp_path, BUDGET | {"max_calls": 2})
    hook.before({"note": "x" * 60_000}, tool="pay")
    before = hook.record.read_bytes()
    for room in (100, len(before) + 100):
        ran = hook.run(preexec_fn=lambda room=room: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)))
        assert_blocks(ran, "Gatekeeper could not check")
        assert hook.record.read_bytes() == before
    assert [action_of(hook.before()) for _ in range(2)] == ["allow", "block"]


def test_input_that_never_ends_blocks_at_the_deadline(tmp_path):
    flags = Hook(tmp_path, flags=["--deadline", "0.2"]).flags
    with subprocess.Popen([PROGRAM, *flags], stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.wait(30) == 2 and b"within 0.2 s" in process.stderr.read()


def test_a_gate_that_prints_crashes_exits_or_hangs_in_c(tmp_path):
    hook, environment = Hook(tmp_path, {"type": "misbehave"}), plugin_gates.install(tmp_path / "site")
    assert hook.run(env=environment) == (0, "", "")
    assert_blocks(hook.run(hook.event(tool="crash"), env=environment), f"signal {signal.SIGSEGV.value}")
    assert_blocks(hook.run(hook.event(tool="exit"), env=environment), "exited")
    hook.flags += ["--deadline", "1"]
    assert_blocks(hook.run(hook.event(tool="hang"), env=environment), "within 1 s")
    del hook.flags[-2:]
    assert hook.run(env=environment) == (0, "", "")


def test_a_failure_after_the_call_also_replaces_the_result(tmp_path):
    hook = Hook(tmp_path, {"type": "budgit"})
    code, out, _ = hook.run(hook.event(1, tool_response={"stdout": "private", "interrupted": False}))
    shown = json.loads(out)["hookSpecificOutput"]["updatedToolOutput"]
    assert code == 2 and shown.keys() == {"stdout", "interrupted"} and "private" not in out


def test_fifty_parallel_hooks_against_a_budget_of_ten(tmp_path):
    hook = Hook(tmp_path, BUDGET, flags=["--deadline", "120"])
    processes = [hook.start(hook.event(id=f"t{number}")) for number in range(50)]
    outputs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0] * 50
    assert outputs.count(b"") == 10
    recorded = [record["verdict"]["action"] for record in hook.records()]
    assert recorded == ["allow"] * 10 + ["block"] * 40
    assert [
        row.verdict.action for row in check(read_capture(hook.record), Policy.load(hook.policy)).verdicts
    ] == recorded


def test_killing_hooks_leaves_the_state_usable_and_loses_no_record(tmp_path):
    hook, chance = Hook(tmp_path, BUDGET | {"max_calls": 30}), random.Random(6)
    hook.before()
    let_through = 1
    for number in range(12):
        earlier = hook.record.read_bytes()
        process = hook.start(hook.event(arguments={"note": "x" * 10**6}, id=f"k{number}"), start_new_session=True)
        # Most of a hook's life is start-up, so the clock starts when it begins to write.
        while process.poll() is None and not list(hook.state.glob("sessions/*-journal")):
            time.sleep(0.0002)
        time.sleep(chance.uniform(0, 0.012))
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        let_through += (process.returncode == 0) + 1
        assert action_of(hook.before(id=f"n{number}")) == "allow"
        assert hook.record.read_bytes().startswith(earlier)
    assert {f"n{number}" for number in range(12)} <= {record["id"] for record in hook.records()}
    let_through += sum(action_of(hook.before()) == "allow" for _ in range(30))
    assert 30 - 12 <= let_through <= 30
