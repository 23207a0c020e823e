"""Gemini CLI runs no hook in a folder that it does not trust, and the hook has no way to notice."""

import os
from pathlib import Path
from typing import Any

from gatekeeper._hosts.install.settings import settings_file
from gatekeeper._hosts.install.settings_file import read_settings
from gatekeeper._model.errors import GatekeeperError


def trust_warning(file: Path) -> str | None:
    """Where a hook in this settings file would be skipped, if it could be."""
    own = settings_file("gemini", project=False)
    if _setting(_read(own), "security", "folderTrust", "enabled") is False:
        return None
    if file.resolve() == own.resolve() or file.parent.name != own.parent.name:
        return (
            "Gemini CLI runs no hook in a folder that it does not trust: trust each folder where the policy must hold"
        )
    project = file.absolute().parent.parent
    rules = Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or own.with_name("trustedFolders.json"))
    if _is_trusted(project, _read(rules)):
        return None
    return (
        f"{rules} does not trust {project}, so Gemini CLI skips this hook without a word, even with --skip-trust: "
        "start it there and trust the folder, or set GEMINI_CLI_TRUST_WORKSPACE=true"
    )


def _is_trusted(folder: Path, rules: dict[str, Any]) -> bool:
    """The longest rule that covers it decides."""
    for path in sorted(rules, key=len, reverse=True):
        covered = Path(path).parent if rules[path] == "TRUST_PARENT" else Path(path)
        if "\0" not in path and Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(covered)):
            return rules[path] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False


def _read(file: Path) -> dict[str, Any]:
    """What cannot be read vouches for nothing."""
    try:
        return read_settings(file)
    except (GatekeeperError, OSError):
        return {}


def _setting(settings: Any, *keys: str) -> Any:
    for key in keys:
        settings = settings.get(key) if isinstance(settings, dict) else None
    return settings
