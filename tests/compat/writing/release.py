"""Writes one release's folder and surface. It runs under that release's Python."""

import shutil
import sysconfig
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.compat import surface_files
from tests.compat.listing.surface import surface
from tests.compat.stored import FOLDER, HERE, PROGRAMS, files_in
from tests.compat.writing import hook_state, installs, recordings, reports

_LITTER = shutil.ignore_patterns("__pycache__")


def write(source, name):
    with TemporaryDirectory() as scratch, chdir(scratch):
        folder = Path.cwd()
        shutil.copytree(HERE / "inputs", folder / "inputs")
        for shipped in ("policies", "captures", "plugins/example/gatekeeper_example"):
            shutil.copytree(Path(source, shipped), folder / shipped, ignore=_LITTER)
        for writer in (hook_state, installs, recordings, reports):
            writer.write(folder)
        for file in files_in(folder):
            if "__pycache__" not in file.parts:
                text = file.read_text().replace(str(folder), FOLDER).replace(sysconfig.get_path("scripts"), PROGRAMS)
                target = HERE / "released" / name / file.relative_to(folder)
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_text(text)
    surface_files.write(name, surface())
