"""The settings that `install` writes for each host, with every option."""

import json
import shutil
import subprocess
import sysconfig
from pathlib import Path

from tests.compat.stored import HOSTS, scratch_environment


def _arguments(folder, host):
    return [
        "install", host, "--write", "--settings", folder / f"install/{host}.json",
        "--policy", folder / "inputs/stateful.toml", "--state", folder / "state",
        "--record", folder / "installed.jsonl", "--redact", "--shadow", folder / "inputs/shadow.toml",
    ]  # fmt: skip


def write(folder):
    (folder / "install").mkdir()
    program = Path(sysconfig.get_path("scripts"), "gatekeeper")
    for host in HOSTS:
        (folder / f"install/{host}.json").write_text(json.dumps({"theme": "the user's own"}))
        environment = scratch_environment(folder / "home")
        subprocess.run([program, *_arguments(folder, host)], env=environment, check=True, capture_output=True)
    shutil.rmtree(folder / "state")
    (folder / "installed.jsonl").unlink(missing_ok=True)
