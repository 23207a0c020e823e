"""Sending events to the hook, as a host does."""

import json
import subprocess

from tests.compat.stored import scratch_environment


def run_hook(command, event, folder):
    """`command` is a list of words, or a line for the shell."""
    ran = subprocess.run(
        command,
        shell=isinstance(command, str),
        input=json.dumps(event),
        text=True,
        capture_output=True,
        cwd=folder,
        env=scratch_environment(folder / "home"),
        timeout=60,
    )
    return {"exit": ran.returncode, "output": json.loads(ran.stdout or "{}"), "error": ran.stderr}


def stateful_hook(programs, folder, host):
    return [
        programs / "gatekeeper-hook", "--host", host, "--policy", folder / "inputs/stateful.toml",
        "--state", folder / "state", "--record", folder / f"hook/{host}.jsonl",
        "--shadow", folder / "inputs/shadow.toml", "--deadline", "50",
    ]  # fmt: skip
