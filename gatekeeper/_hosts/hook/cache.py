"""Validated settings kept as JSON, so that a hook needs neither the validator nor the plugin scan."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH105, PTH108, PTH109, PTH110, PTH111, PTH116, PTH118, PTH123, PTH208

import fcntl
import json
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from gatekeeper._engine.policy import Policy, compiled_of, load_policy, policy_from_spec
from gatekeeper._hosts.hook.folders import file_in, is_private, private_folder, remove_idle
from gatekeeper._hosts.hook.hashing import short_hash
from gatekeeper._model.errors import PolicyError
from gatekeeper._model.files import read_text
from gatekeeper._model.version import VERSION
from gatekeeper._policy.packaged import packaged_file
from gatekeeper._policy.spec import PolicySpec

_T = TypeVar("_T")
_Read = Callable[[str], str]


class Cache:
    """An entry is used only while it is private, and its files and everything installed are unchanged."""

    def __init__(self, state: str) -> None:
        self._folder = private_folder(state, "cache")
        self._installation = short_hash(ascii([VERSION, sys.version, sys.prefix, _distributions()]))

    def policy(self, path: str) -> Policy:
        """Raises `PolicyError`."""
        # The hook runs in the agent's folder, where a file must not be able to stand in for a packaged policy.
        path = packaged_file(path) or os.path.join(os.getcwd(), os.path.expanduser(path))

        def validate(read: _Read) -> dict[str, Any]:
            spec = compiled_of(load_policy(path, read)).spec
            # The hook runs no examples, and they are most of a long policy.
            gates = [replace(gate, settings=gate.settings | {"examples": []}) for gate in spec.gates]
            return {"spec": replace(spec, gates=gates).to_plain(), "fingerprint": spec.fingerprint()}

        return self.get(f"policy {path}", validate, _built)

    def get(self, key: str, make: Callable[[_Read], Any], build: Callable[[Any], _T]) -> _T:
        """`build` of the JSON that `make` returns. `make` reads its files through the function it is given."""
        entry = file_in(self._folder, ".json", key)
        # Whatever is wrong with an entry, making it again either mends it or raises the error that the user needs.
        with suppress(Exception):
            return build(self._read(entry))
        lock = os.open(self._folder, os.O_RDONLY)
        try:
            # Of many hooks that start together, one validates and the rest use its work.
            fcntl.flock(lock, fcntl.LOCK_EX)
            with suppress(Exception):
                plain = self._read(entry)
                fcntl.flock(lock, fcntl.LOCK_UN)
                return build(plain)
            fcntl.flock(lock, fcntl.LOCK_EX)
            return build(self._write(entry, make))
        finally:
            os.close(lock)

    def _read(self, entry: str) -> Any:
        with open(os.open(entry, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if not is_private(os.fstat(file.fileno())):
                raise LookupError("others could have written it")
            kept = json.load(file)
        unchanged = all(short_hash(read_text(path)) == digest for path, digest in kept["files"].items())
        if not unchanged or kept["installation"] != self._installation:
            raise LookupError("it is out of date")
        return kept["value"]

    def _write(self, entry: str, make: Callable[[_Read], Any]) -> Any:
        files: dict[str, str] = {}

        def read(path: str) -> str:
            text = read_text(path, PolicyError)
            files[path] = short_hash(text)
            return text

        value = make(read)
        remove_idle(self._folder)
        with suppress(FileNotFoundError):
            os.unlink(f"{entry}.new")
        with open(os.open(f"{entry}.new", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
            json.dump({"installation": self._installation, "files": files, "value": value}, file)
        os.replace(f"{entry}.new", entry)
        return value


def _built(plain: dict[str, Any]) -> Policy:
    policy = policy_from_spec(PolicySpec.from_plain(plain["spec"]))
    policy.fingerprint = plain["fingerprint"]
    return policy


def _distributions() -> list[str]:
    """What is installed. A .dist-info folder has its version in its name, and an .egg-info one only inside."""
    found = []
    for folder in sys.path:
        with suppress(OSError):
            for name in os.listdir(folder or "."):
                if name.endswith(".dist-info"):
                    found.append(name)
                elif name.endswith(".egg-info"):
                    found.append(f"{name} {_changed_at(os.path.join(folder, name))}")
    return sorted(found)


def _changed_at(egg_info: str) -> int:
    details = os.path.join(egg_info, "PKG-INFO")
    return os.stat(details if os.path.exists(details) else egg_info).st_mtime_ns
