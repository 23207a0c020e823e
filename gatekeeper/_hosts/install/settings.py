"""The hook's entries in a coding agent's settings."""

import os
import shlex
import shutil
import sysconfig
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from gatekeeper._hosts.install.settings_file import read_settings
from gatekeeper._model.caller import Caller
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.hosts import HOSTS
from gatekeeper._policy.packaged import names_packaged, packaged_file
from gatekeeper._store.address import has_password, parse_address

_PROGRAM = "gatekeeper-hook"


def settings_file(host: str, *, project: bool) -> Path:
    """The user's own settings, or those of the project in the current folder."""
    table = HOSTS[host]
    file, moved = Path(table.settings_files[0]), os.environ.get(table.home_variable)
    if project:
        return Path.cwd() / file
    return Path(moved, file.name if table.variable_names_folder else file) if moved else Path.home() / file


def store_options(store: str | None, caller: Caller | None, *, in_store: bool) -> list[str]:
    words = [word for name, value in (caller or {}).items() for word in ("--caller", f"{name}={value}")]
    if store is None:
        return words
    address = parse_address(store)
    if has_password(store):
        problem = "the store's password would be written into the agent's settings"
        raise GatekeeperError(problem, hint="leave it out of the URL, and put it in ~/.pgpass")
    if address.kind == "sqlite":
        # The hook runs in whichever folder the agent is in.
        store = f"sqlite:///{quote(address.location)}{''.join(store.partition('?')[1:])}"
    return ["--store", store, *words, *["--record-in-store"] * in_store]


def hook_command(host: str, paths: Mapping[str, str | None], *, redact: bool, more: Sequence[str] = ()) -> str:
    """A shell command that works from any folder and with any PATH. `paths` has the value of each path option."""
    program = shutil.which(_PROGRAM, path=sysconfig.get_path("scripts")) or shutil.which(_PROGRAM)
    if program is None:
        raise GatekeeperError(f"cannot find {_PROGRAM}", hint="install Gatekeeper with pip, and put it on the PATH")
    words = [str(Path(program).absolute()), "--host", host]
    for flag, path in paths.items():
        if path is not None:
            is_packaged = flag in ("--policy", "--shadow") and names_packaged(path)
            words += [flag, path if is_packaged else str(Path(path).expanduser().absolute())]
    # If the program is ever removed or Python cannot start, the exit code would be one that lets calls go on.
    return shlex.join([*words, *more, *(["--redact"] if redact else [])]) + " || exit 2"


def hook_settings(host: str, command: str) -> dict[str, Any]:
    """Settings that run `command` for every event that the hook judges."""
    table, hooks = HOSTS[host], {}
    for event, kind in table.events.items():
        matcher = {} if kind in ("prompt", "batch") else {"matcher": table.every_tool}
        hooks[event] = [matcher | {"hooks": [{"type": "command", "command": command, **table.hook_limits}]}]
    return {"hooks": hooks}


def merged(existing: dict[str, Any], added: dict[str, Any], file: str) -> dict[str, Any]:
    """`existing` with the added hooks, in the place of any earlier ones for the same policy."""
    hooks = existing.get("hooks", {})
    if not isinstance(hooks, dict):
        raise GatekeeperError("'hooks' is not an object", file, hint="repair the file; it has not been changed")
    hooks = dict(hooks)
    for event, (ours,) in added["hooks"].items():
        groups = hooks.get(event, [])
        if not isinstance(groups, list):
            raise GatekeeperError(
                f"'hooks.{event}' is not a list", file, hint="repair the file; it has not been changed"
            )
        hooks[event] = _with_group(groups, ours)
    return existing | {"hooks": hooks}


def other_policies(settings: dict[str, Any], command: str) -> list[str]:
    """The policies that other entries of the hook enforce."""
    found = set(map(_policy_of, _entries(settings)))
    return sorted(policy for policy in found if policy and policy != _policy_of({"command": command}))


def neighbours(host: str, file: Path) -> dict[Path, dict[str, Any]]:
    """The settings in `file` and in the host's other files that apply here, as far as they can be read."""
    files = [file, settings_file(host, project=False), settings_file(host, project=True)]
    files += [each.with_name(PurePath(name).name) for name in HOSTS[host].settings_files for each in files]
    found = {}
    for each in {os.path.realpath(each): each for each in reversed(files)}.values():
        with suppress(GatekeeperError, OSError):
            found[each] = read_settings(each)
    return found


def sharing_recording(settings: dict[str, Any], command: str) -> str | None:
    """Another policy whose hook records to the same file."""
    ours = {"command": command}
    if (record := _path_of(ours, "--record")) is not None:
        for hook in _entries(settings):
            if _path_of(hook, "--record") == record and _policy_of(hook) != _policy_of(ours):
                return _policy_of(hook)
    return None


def dropped_options(settings: dict[str, Any], command: str) -> list[str]:
    """The options of the entries that `command` would replace, which it does not have itself."""
    ours = {"command": command}
    earlier = {word for hook in _entries(settings) if _policy_of(hook) == _policy_of(ours) for word in _words_of(hook)}
    return sorted(word for word in earlier - set(_words_of(ours)) if word.startswith("--"))


def switched_off_by(settings: dict[str, Any]) -> str | None:
    """The setting that keeps the host from running any hook, if there is one."""
    if settings.get("disableAllHooks") is True:
        return "disableAllHooks"
    config = settings.get("hooksConfig")
    return "hooksConfig.enabled" if isinstance(config, dict) and config.get("enabled") is False else None


def _with_group(groups: list[Any], ours: dict[str, Any]) -> list[Any]:
    policy, kept, place = _policy_of(ours["hooks"][0]), [], None
    for group in groups:
        others = [hook for hook in _hooks_of(group) if _policy_of(hook) != policy]
        if len(others) == len(_hooks_of(group)):
            kept.append(group)
            continue
        kept += [group | {"hooks": others}] if others else []
        place = len(kept) if place is None else place
    kept.insert(len(kept) if place is None else place, ours)
    return kept


def _hooks_of(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _entries(settings: dict[str, Any]) -> Iterator[Any]:
    events = settings.get("hooks")
    for groups in events.values() if isinstance(events, dict) else ():
        for group in groups if isinstance(groups, list) else ():
            yield from _hooks_of(group)


def _policy_of(hook: Any) -> str | None:
    return _path_of(hook, "--policy")


def _path_of(hook: Any, flag: str) -> str | None:
    words = _words_of(hook)
    if flag not in words[:-1]:
        return None
    path = words[words.index(flag) + 1]
    return path if packaged_file(path) else os.path.realpath(Path(path).expanduser())


def _words_of(hook: Any) -> list[str]:
    """The command, if it is one of this program."""
    command = hook.get("command") if isinstance(hook, dict) else None
    with suppress(ValueError, IndexError):
        words = shlex.split(command) if isinstance(command, str) else []
        if PurePath(words[0]).name == _PROGRAM:
            return [part for word in words for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    return []
