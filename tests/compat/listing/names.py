"""Names that programs give as text: formats, rules, extras and plugin hooks."""

import re
import subprocess
import sys
from importlib.metadata import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from gatekeeper import GatekeeperError, Policy, list_formats, review
from tests.compat.stored import with_plugin

_FOR_DEVELOPERS = {"test", "bench", "lint"}
_PRINT_HINT = """
import gatekeeper
try:
    gatekeeper.list_gates()
except gatekeeper.PluginError as error:
    print(error.hint)
"""


def names():
    yield from (f"format {each['name']}" for each in list_formats() if each["plugin"] == "gatekeeper-policy")
    extras = set(metadata("gatekeeper-policy").get_all("Provides-Extra"))
    yield from (f"extra {name}" for name in extras - _FOR_DEVELOPERS)
    yield from (f"fail-on {name}" for name in _rules())
    yield from (f"plugin hook {name}" for name in _plugin_hooks())


def _rules():
    try:
        review([], candidate=Policy(), fail_on="?")
    except GatekeeperError as error:
        return re.findall(r"\w+", error.hint.rpartition(":")[2])
    return []


def _plugin_hooks():
    """A plugin with no hook is told which there are. Plugins are scanned once in a process, so this takes another."""
    with TemporaryDirectory() as folder:
        Path(folder, "hookless.py").touch()
        hint = subprocess.check_output([sys.executable, "-c", _PRINT_HINT], env=with_plugin(Path(folder), "hookless"))
    return re.findall(r"gatekeeper_\w+", hint.decode())
