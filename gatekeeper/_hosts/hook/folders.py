"""The hook's own folders. What is in them decides what runs, so nobody else may write there."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH102, PTH103, PTH108, PTH111, PTH116, PTH117, PTH118, PTH208

import os
import stat
from contextlib import suppress
from time import time

from gatekeeper._hosts.hook.hashing import short_hash
from gatekeeper._model.errors import GatekeeperError

IDLE_DAYS = 30


def state_folder(given: str | None) -> str:
    if given is not None:
        return os.path.expanduser(given)
    base = os.environ.get("XDG_STATE_HOME", "")
    # A relative folder would follow the agent around, and start fresh budgets wherever it went.
    base = base if os.path.isabs(base) else os.path.expanduser("~/.local/state")
    if not os.path.isabs(base):
        raise GatekeeperError("there is no home folder to keep state in", hint="pass --state DIR")
    return os.path.join(base, "gatekeeper")


def private_folder(state: str, name: str) -> str:
    """A folder inside `state`, made if need be. Raises `GatekeeperError` if others could have written to it."""
    folder = os.path.join(state, name)
    if not os.path.lexists(folder):
        os.makedirs(state, 0o700, exist_ok=True)
        _require_own(state, os.stat(state))
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
    _require_own(state, os.stat(state))
    _require_own(folder, os.lstat(folder))
    return folder


def _require_own(folder: str, status: os.stat_result) -> None:
    is_own = stat.S_ISDIR(status.st_mode) and status.st_uid == os.geteuid()
    if not is_own or status.st_mode & 0o022:
        hint = "run chmod 700 on it" if is_own else "give --state a folder of your own"
        raise GatekeeperError("this is not a folder that only you can write to", folder, hint=hint)


def is_private(status: os.stat_result) -> bool:
    return status.st_uid == os.geteuid() and not status.st_mode & 0o077


def file_in(folder: str, suffix: str, *key: str) -> str:
    """The file for a key, which may be any text."""
    return os.path.join(folder, short_hash(ascii(key)) + suffix)


def remove_idle(folder: str) -> None:
    """Remove the files that have not changed for `IDLE_DAYS`."""
    oldest = time() - IDLE_DAYS * 86400
    for name in os.listdir(folder):
        # Another hook may be doing the same.
        with suppress(OSError):
            if os.lstat(path := os.path.join(folder, name)).st_mtime < oldest:
                os.unlink(path)
