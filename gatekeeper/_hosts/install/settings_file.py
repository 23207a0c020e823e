"""Reading and replacing a settings file that belongs to another program."""

import json
import os
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.files import read_text

_HINT = "the file has not been changed; repair it, or leave out --write and add the settings by hand"


def read_settings(path: Path) -> dict[str, Any]:
    """Raises `GatekeeperError` for a file that could not be written back with nothing lost."""
    text = read_text(str(path)) if path.exists() else ""
    try:
        settings = json.loads(text, object_pairs_hook=_without_repeats) if text.strip() else {}
        json.dumps(settings, allow_nan=False)
    except json.JSONDecodeError as failure:
        cause = "comments would be lost" if text[failure.pos :].startswith(("//", "/*")) else failure.msg
        raise GatekeeperError(f"not plain JSON: {cause}", str(path), failure.lineno, _HINT) from None
    except (ValueError, RecursionError) as failure:
        raise GatekeeperError(f"not plain JSON: {failure}", str(path), hint=_HINT) from None
    if not isinstance(settings, dict):
        raise GatekeeperError("not a JSON object", str(path), hint=_HINT)
    return settings


def write_settings(path: Path, settings: dict[str, Any]) -> None:
    """Replace the file in one step. A symbolic link to it, its owner and its permissions stay as they are."""
    target = path.resolve()
    if target.exists() and not os.access(target, os.W_OK):
        raise GatekeeperError("the file is read-only", str(path), hint=_HINT)
    target.parent.mkdir(parents=True, exist_ok=True)
    content = (json.dumps(settings, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
    descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            if target.exists():
                status = target.stat()
                os.fchown(descriptor, status.st_uid, status.st_gid)
                os.fchmod(descriptor, status.st_mode & 0o7777)
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        Path(name).replace(target)
    finally:
        Path(name).unlink(missing_ok=True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    for key, count in Counter(key for key, _ in pairs).most_common(1):
        if count > 1:
            raise ValueError(f"the key '{key}' appears twice")
    return dict(pairs)
