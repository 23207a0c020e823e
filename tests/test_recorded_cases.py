"""Logs that were misread or passed unseen, and one conversation as real frameworks record it."""

import json
import resource
import subprocess
import sys
import tomllib

import pytest

from tests.helpers import shared

LOGS = tomllib.loads(shared("cases/logs/expected.toml").read_text())
TRACES = sorted(path.name for path in shared("cases/traces").glob("*.gz"))
CONVERSATION = ["get_order", "get_order", "issue_refund", "list_orders", "send_email"]
MOST_MEMORY = 2 * 2**30


def within_memory(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))

    command = [sys.executable, "-m", "gatekeeper", *arguments, "--format", "json"]
    ran = subprocess.run(command, capture_output=True, text=True, preexec_fn=cap, timeout=120)
    assert ran.returncode in (0, 1), ran.stderr
    return ran.returncode, json.loads(ran.stdout)


@pytest.mark.parametrize("name", LOGS)
def test_a_log_gives_its_stated_result(name):
    capture, policy = shared(f"cases/logs/{name}/input"), shared(f"cases/logs/{name}/policy.toml")
    if LOGS[name].get("fails"):
        code, _ = within_memory("replay", capture, "--candidate", policy, "--fail-on", "any,skipped_files")
        assert (code, within_memory("check", capture, "--policy", policy)[0]) == (1, 1)
        return
    _, report = within_memory("check", capture, "--policy", policy)
    assert sorted(row["verdict"]["action"] for row in report["verdicts"]) == sorted(LOGS[name]["actions"])
    assert (report["unreadable"], report["summary"]["gate_errors"]) == ([], 0)


@pytest.mark.parametrize("name", TRACES)
def test_every_recorder_gives_the_same_verdicts(name):
    _, report = within_memory("check", shared(f"cases/traces/{name}"), "--policy", shared("cases/traces/policy.toml"))
    found = [(row["tool"], row["verdict"]["action"]) for row in report["verdicts"]]
    assert sorted(tool for tool, _ in found if tool not in ("transfer_to_billing", "final_result")) == CONVERSATION
    assert found == [(tool, "ask" if tool == "send_email" else "allow") for tool, _ in found]
    assert report["unreadable"] == []
