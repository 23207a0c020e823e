"""A guard's recording, plain and redacted."""

import json
import shutil
import sysconfig
from pathlib import Path

from tests.compat.guarded_run import record_guarded_run
from tests.compat.hook_runs import run_hook
from tests.compat.listing.reports import run


def write(folder):
    for name in ("plain", "redacted"):
        file = folder / f"live/{name}.jsonl"
        record_guarded_run(file, redact=name == "redacted")
        _gap(folder, file)
        report = run(f"replay {file} --baseline recorded --candidate inputs/stateful.toml --format json")[1]
        file.with_suffix(".summary.json").write_text(json.dumps(json.loads(report)["summary"]) + "\n")


def _gap(folder, file):
    """A hook writes one when its recording is switched on in mid-session."""
    hook = [Path(sysconfig.get_path("scripts"), "gatekeeper-hook"), "--host", "codex"]
    hook += ["--policy", "inputs/stateful.toml", "--state", folder / "state"]
    event = {"session_id": "late", "hook_event_name": "PreToolUse", "tool_name": "note", "tool_input": {}}
    for options in ([], ["--record", file]):
        assert run_hook([*hook, *options], event, folder)["exit"] == 0
    shutil.rmtree(folder / "state")
