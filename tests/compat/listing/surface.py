"""The whole public surface of the installed Gatekeeper, one fact a line."""

import shutil
import sysconfig
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.compat.judge_server import judge_endpoint
from tests.compat.listing import commands, names, policy_keys, python_names, reports, returned
from tests.compat.stored import HERE, unpack

# Every surface is listed over the same samples, so that only the code can make a difference.
_SAMPLES = HERE / "released" / "5c4621a"


def surface():
    with TemporaryDirectory() as scratch, judge_endpoint() as endpoint:
        folder = unpack(_SAMPLES, Path(scratch, "samples"), Path(sysconfig.get_path("scripts")))
        shutil.copytree(HERE / "inputs", folder / "inputs", dirs_exist_ok=True)
        sections = [
            ("python", python_names.core()),
            ("python", python_names.adapters()),
            ("python", python_names.gate_classes()),
            ("python", returned.attributes(endpoint)),
            ("policy", policy_keys.keys()),
            ("command", commands.gatekeeper()),
            ("command", commands.hook()),
            ("name", names.names()),
            ("report", reports.reports(endpoint)),
            ("record", reports.native_records()),
        ]
        with chdir(folder):
            return {f"{section} {fact}" for section, facts in sections for fact in facts}
