import gzip
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from gatekeeper import CaptureError, Policy, Selection, read_capture, replay
from tests.helpers import ROOT, policy, shared, write_lines
from tests.replay.traffic import POLICIES, write_traffic

FORBID = {"type": "forbidden_tool"}


@pytest.mark.parametrize("files", [1, 3, 40])
@pytest.mark.parametrize("kind", POLICIES)
def test_any_number_of_jobs_gives_the_same_bytes(cli, tmp_path, kind, files):
    arguments = write_traffic(tmp_path, kind, files, seed=files)
    one, two, three = (cli("replay", *arguments, "--jobs", jobs) for jobs in (1, 2, 3))
    assert min(one.json["summary"][key] for key in ("diverged", "after_divergence", "unknown", "unreadable")) > 0
    assert one == two == three


def test_rows_before_and_after_a_late_approval_keep_their_order(tmp_path):
    calls = [{"session": f"s{at % 3}", "tool": "pay", "arguments": {"amount": at % 90}} for at in range(600)]
    edit = {"session": "s1", "type": "approval", "approved": True, "arguments": {"amount": 99}}
    capture = read_capture(write_lines(tmp_path / "a.jsonl", *calls[:400], edit, *calls[400:]))
    question = {"baseline": policy({**FORBID, "action": "ask"}), "candidate": policy(*POLICIES["asking"])}
    one, two = (replay(capture, **question, jobs=jobs) for jobs in (1, 2))
    assert one.to_dict() == two.to_dict()


def test_filters_and_labels_give_the_same_with_two_jobs(tmp_path):
    logs, _, baseline, _, candidate, *_ = write_traffic(tmp_path, "asking", 1)
    question = {"baseline": Policy.load(baseline), "candidate": Policy.load(candidate), "by": "kind"}
    only = Selection(tools=["pay"], labels={"kind": [0, 1]})
    one, two = (replay(read_capture(logs), **question, only=only, jobs=jobs) for jobs in (1, 2))
    assert one.divergences
    assert one.to_dict() == two.to_dict()


@pytest.mark.parametrize("candidate", ["coding-agent", "support"])
def test_the_corpus_gives_the_same_with_two_jobs(candidate):
    question = {
        "baseline": policy({**FORBID, "tools": ["*e*"]}),
        "candidate": Policy.load(ROOT / f"policies/{candidate}.toml"),
    }
    one, two = (replay(read_capture(shared("corpus")), **question, jobs=jobs) for jobs in (1, 2))
    assert one.summary.diverged > 1000
    assert one.to_dict() == two.to_dict()


def test_what_a_resumed_transcript_repeats_counts_once(tmp_path):
    def line(number):
        content = [{"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {}}]
        message = {"id": f"m{number}", "role": "assistant", "content": content}
        return {"type": "assistant", "sessionId": "s", "uuid": f"u{number}", "message": message}

    write_lines(tmp_path / "a.jsonl", line(1), line(2))
    write_lines(tmp_path / "b.jsonl", line(1), line(2), line(3))
    for jobs in (1, 2):
        rows = replay(read_capture(tmp_path), candidate=policy(FORBID), jobs=jobs).divergences
        assert [(row.ref, row.id) for row in rows] == [("s#1", "t1"), ("s#2", "t2"), ("s#3", "t3")]


def test_files_that_cannot_be_cut_are_read_whole(tmp_path):
    calls = [{"tool": "t", "id": str(number)} for number in range(300)]
    (tmp_path / "array").write_text(json.dumps(calls, indent=1))
    (tmp_path / "packed").write_bytes(gzip.compress("\n".join(map(json.dumps, calls)).encode()))
    for name in ("array", "packed"):
        rows = replay(read_capture(tmp_path / name), candidate=policy(FORBID), jobs=2).divergences
        assert [row.id for row in rows] == [call["id"] for call in calls]


def test_an_error_in_a_worker_names_its_line(tmp_path):
    capture = write_lines(tmp_path / "a.jsonl", *[{"tool": "t"}] * 500, {"type": "capture", "version": 9})
    with pytest.raises(CaptureError, match=r"a\.jsonl:501: .* version 9"):
        replay(read_capture(capture), candidate=policy(), jobs=2)


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_url_is_read_through_fsspec(tmp_path, jobs):
    logs = write_traffic(tmp_path, "stateless", 2)[0]
    local, remote = (replay(read_capture(name), candidate=policy(FORBID), jobs=jobs) for name in (logs, logs.as_uri()))
    assert remote.summary == local.summary
    assert [each["name"] for each in remote.envelope["inputs"]] == [
        f"{logs.as_uri()}/00{file}.jsonl" for file in (0, 1)
    ]
    with pytest.raises(CaptureError, match="no such file"):
        read_capture((logs / "absent").as_uri())


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the workers in /proc")
@pytest.mark.parametrize(
    ("ending", "code"), [("ctrl-c", 130), ("terminated", 143), ("hung up", 129), ("killed", -9), ("worker killed", 2)]
)
def test_an_interrupted_replay_leaves_no_worker_and_no_report(tmp_path, ending, code):
    capture, policy_file, scratch = tmp_path / "a.jsonl", ROOT / "policies/support-proposed.toml", tmp_path / "scratch"
    capture.write_text('{"tool": "issue_refund", "arguments": {"amount": 0}}\n' * 400_000)
    scratch.mkdir()
    command = [sys.executable, "-m", "gatekeeper", "replay", capture, "--candidate", policy_file, "--jobs", "2"]
    process = subprocess.Popen(
        [*command, "--format", "json"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(scratch)},
        start_new_session=True,
        preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGHUP)],
    )
    wait_until(lambda: len(children_of(process.pid)) == 2)
    workers = children_of(process.pid)
    {
        "ctrl-c": lambda: os.killpg(process.pid, signal.SIGINT),
        "terminated": process.terminate,
        "hung up": lambda: os.killpg(process.pid, signal.SIGHUP),
        "killed": process.kill,
        "worker killed": lambda: os.kill(int(workers[0]), signal.SIGKILL),
    }[ending]()
    out, err = process.communicate(timeout=60)
    wait_until(lambda: not any(map(is_running, workers)))
    assert (process.returncode, out, b"Traceback" in err) == (code, b"", False)
    assert ending == "killed" or list(scratch.iterdir()) == []
