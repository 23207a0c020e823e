"""Where each release's files are, and how they are put back to use and compared."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path

HERE = Path(__file__).parent
RELEASES = sorted(path.name for path in HERE.glob("released/[!._]*") if path.is_dir())
HOSTS = ["claude-code", "codex", "gemini"]
# These stand for the two folders that differ between machines.
FOLDER, PROGRAMS = "@FOLDER@", "@PROGRAMS@"
_PASSING = {"timestamp", "policy", "envelope", "explanation", "note", "notes", "hint", "problems", "failures"}


def unpack(source, folder, programs):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))
    for file in files_in(folder):
        text = file.read_bytes()
        file.write_bytes(text.replace(FOLDER.encode(), bytes(folder)).replace(PROGRAMS.encode(), bytes(programs)))
    return folder


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def state_file(state, policy, session):
    """The released rule, restated: under any other name, a running session would start again with fresh budgets."""
    name = hashlib.blake2b(ascii((str(policy), session)).encode(), digest_size=16).hexdigest()
    return state / "sessions" / f"{name}.sqlite"


def scratch_environment(home):
    """Keeps `install` and the hook away from the settings and state of whoever runs this."""
    moved = ["CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_STATE_HOME"]
    return os.environ | {"HOME": str(home)} | {name: str(home / name.lower()) for name in moved}


def with_plugin(folder, module):
    """An environment in which the module in `folder` is an installed plugin."""
    about = folder / f"{module}-1.dist-info"
    about.mkdir()
    (about / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {module}\nVersion: 1\n")
    (about / "entry_points.txt").write_text(f"[gatekeeper]\n{module} = {module}\n")
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}


def read_lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


def cut_to(released, today):
    """`today` without the fields that were added since, so that the two can be compared whole."""
    if isinstance(released, dict) and isinstance(today, dict):
        return {key: cut_to(released[key], value) for key, value in today.items() if key in released}
    if isinstance(released, list) and isinstance(today, list) and len(released) == len(today):
        return list(map(cut_to, released, today))
    return today


def lasting(value):
    """Without what may differ from one run or version to the next: times, fingerprints and wording."""
    if isinstance(value, dict):
        return {key: lasting(inner) for key, inner in value.items() if not _is_passing(key, value)}
    if isinstance(value, list):
        return list(map(lasting, value))
    refusal = re.search(r"policy gate '[^']+'", value) if isinstance(value, str) else None
    return refusal[0] if refusal else value


def _is_passing(key, owner):
    # Gemini CLI's refusal is a "reason" too, and is kept for the gate that it names.
    return key in _PASSING or (key == "reason" and "decision" not in owner)
