"""Gates that do what no built-in one should. `install` makes them a plugin for a child process."""

import ctypes
import os
import re
import resource
from dataclasses import dataclass

from gatekeeper.plugin import Gate


@dataclass(kw_only=True)
class Misbehave(Gate):
    """Misbehaves as the tool's name says."""

    type = "misbehave"

    def check(self, call, context):
        os.write(1, b"a plugin's own output")
        if call.tool == "hang":
            re.fullmatch("(a+)+b", "a" * 80)
        if call.tool == "crash":
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            ctypes.string_at(0)
        if call.tool == "exit":
            os._exit(0)


def gatekeeper_gates():
    return [Misbehave]


def install(folder, version="1.0"):
    """The environment of a process that has this module installed as a plugin."""
    from pathlib import Path

    details = folder / f"misbehave-{version}.dist-info"
    details.mkdir(parents=True)
    (details / "METADATA").write_text(f"Metadata-Version: 2.1\nName: misbehave\nVersion: {version}\n")
    (details / "entry_points.txt").write_text("[gatekeeper]\nmisbehave = misbehave\n")
    (folder / "misbehave.py").write_text(Path(__file__).read_text())
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}
