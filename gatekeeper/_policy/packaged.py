"""The policies that come with the package, which are named `@NAME`."""

# The hook imports this module, and pathlib is slow to import.
# ruff: noqa: PTH100, PTH112, PTH118, PTH120

import os

from gatekeeper._model.errors import PolicyError, suggest

_HERE = os.path.dirname(os.path.abspath(__file__))
_IN_A_WHEEL = os.path.join(_HERE, "policies")
FOLDER = _IN_A_WHEEL if os.path.isdir(_IN_A_WHEEL) else os.path.abspath(os.path.join(_HERE, "..", "..", "policies"))


def packaged_policies() -> dict[str, str]:
    """Each one's file, by its name."""
    files = (os.path.join(folder, name) for folder, _, names in os.walk(FOLDER) for name in names)
    found = {os.path.relpath(file, FOLDER).replace(os.sep, "/"): file for file in files if file.endswith(".toml")}
    return {f"@{name.removesuffix('.toml')}": found[name] for name in sorted(found)}


def packaged_file(name: str) -> str | None:
    return packaged_policies().get(name.removesuffix(".toml")) if name.startswith("@") else None


def names_packaged(name: str, path: str | None = None) -> bool:
    """Whether a name is meant as a packaged policy's. A file at `path`, by default the name itself, wins."""
    return name.startswith("@") and not os.path.lexists(name if path is None else path)


def require_packaged(name: str) -> str:
    """Its file. Raises `PolicyError`."""
    if (file := packaged_file(name)) is None:
        raise PolicyError("no file and no packaged policy has this name", name, hint=suggest(name, packaged_policies()))
    return file


def is_packaged_file(path: str) -> bool:
    return path.startswith(FOLDER + os.sep)
