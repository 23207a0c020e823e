"""A reader that goes away is told apart from a pass and from a failure."""

import os
import subprocess
import sys

import pytest

from tests.helpers import ROOT, write_lines

CHECK = "check captures/support.jsonl --policy @support"
REPLAY = "replay captures/support.jsonl --candidate @support"


def start(command, unbuffered="", **streams):
    words, environment = [sys.executable, "-m", "gatekeeper", *command], os.environ | {"PYTHONUNBUFFERED": unbuffered}
    return subprocess.Popen(words, cwd=ROOT, env=environment, **streams)


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize(
    "command", ["--help", "--version", "gates", CHECK, REPLAY, f"{REPLAY} --format json --output /dev/stdout"]
)
def test_a_closed_pipe_ends_a_command_quietly(command, closed_pipe):
    with start(command.split(), stdout=closed_pipe, stderr=subprocess.PIPE) as process:
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize(("policy", "code"), [("@support", 141), ("absent.toml", 2)])
def test_warnings_and_errors_may_share_the_pipe(closed_pipe, tmp_path, policy, code):
    capture = write_lines(tmp_path / "calls.jsonl", {"tool": "pay", "arguments": {}}, "{broken")
    assert start(["check", capture, "--policy", policy], stdout=closed_pipe, stderr=closed_pipe).wait() == code


@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_one_long_write_that_is_cut_short(tmp_path, unbuffered):
    calls = ({"tool": f"tool_{number}_{'x' * 100}", "arguments": {}} for number in range(2000))
    command = ["suggest", write_lines(tmp_path / "calls.jsonl", *calls)]
    with start(command, unbuffered, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        process.stdout.read(1)
        process.stdout.close()
        assert process.wait() == 141
