"""Has a release write its folder in released/ and its list in surface/.

python -m tests.compat.add_release NAME VENV SOURCE

VENV has the release installed with the extra `all`. SOURCE is its tree, for the shipped policies and samples.
"""

import subprocess
import sys
from pathlib import Path

from tests.compat.stored import HERE, RELEASES

# The checkout goes last on the path, so that `gatekeeper` is the release's.
_PROGRAM = """
import sys
sys.path.append(sys.argv[1])
from tests.compat.writing.release import write
write(*sys.argv[2:])
"""

if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    name, venv, source = sys.argv[1:]
    if name in RELEASES:
        sys.exit(f"{name} is already there, and what a release wrote does not change")
    arguments = [HERE.parent.parent, Path(source).resolve(), name]
    sys.exit(subprocess.call([Path(venv, "bin/python"), "-I", "-c", _PROGRAM, *arguments]))
