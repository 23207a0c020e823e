"""From a path as written to the place it names. Nothing here reads the disk or the environment."""

import re
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

Location: TypeAlias = tuple[str, ...]
"""A root ("" or a drive such as "c:"), then one name for each step down."""

SOME_CWD: Location = ("\0cwd",)
SOME_ROOT: Location = ("\0root",)
SOME_HOME: Location = ("", "home", "\0user")
"""Stand-ins for folders that were not recorded. No real name holds a NUL."""

LONGEST_PATH = 32_767


class Surroundings(NamedTuple):
    """The folders that a call's paths, and a policy's globs, start from."""

    cwd: Location = SOME_CWD
    home: Location = SOME_HOME
    root: Location = SOME_ROOT


_UNRECORDED = Surroundings()


def surroundings(cwd: str | None, home: str | None = None, root: str | None = None) -> Surroundings:
    """Without a recorded `home`, it is the home folder that `cwd` lies in, if any."""
    here = locate(cwd, _UNRECORDED) if cwd else SOME_CWD
    house = locate(home, _UNRECORDED) if home else home_of(here) or SOME_HOME
    if cwd and not cwd.startswith("/"):
        here = locate(cwd, Surroundings(home=house))  # It may start from home.
    if not root:
        return Surroundings(here, house, SOME_ROOT)
    return Surroundings(here, house, here if root == cwd else locate(root, Surroundings(home=house)))


def home_of(location: Location) -> Location | None:
    """The home folder that a location lies in, going by where systems usually keep them."""
    if location[:2] == ("", "root"):
        return location[:2]
    is_home = len(location) > 2 and location[1].lower() in ("home", "users") and not is_adrift(location)
    return location[:3] if is_home else None


def is_adrift(location: Location) -> bool:
    """Whether it starts from a folder that is not known."""
    return location[0].startswith("\0")


def is_windows(location: Location) -> bool:
    return location[0].endswith(":")


def starts_on_windows(path: str) -> bool:
    return path.startswith("\\\\") or (path[1:2] == ":" and path[0].isalpha() and path[2:3] in ("", "/", "\\"))


def written(location: Location) -> str:
    return "/".join(location) or "/"


def locate(path: str, around: Surroundings, link: Callable[[Location], Location | None] | None = None) -> Location:
    """Where `path` leads. `link` is asked at each step for a symbolic link's target, as `..` applies after it."""
    if link is None and ":" not in path and "\\" not in path and (place := _plainly(path, around.cwd)):
        return place
    if path[:7].lower() == "file://":
        from urllib.parse import unquote

        path = re.sub(r"^/(?=[A-Za-z]:)", "", "/" + unquote(path[7:]).partition("/")[2])
    windows = is_windows(around.cwd) or starts_on_windows(path)
    if windows or (is_adrift(around.cwd) and not path.startswith("/")):
        path = path.replace("\\", "/")
    start, names = _split(path, around, windows)
    steps = [start[0]]
    for name in (*start[1:], *names):
        if windows and name.strip("."):
            # Windows drops a stream's name and trailing dots and spaces.
            name = name.partition(":")[0].rstrip(". ")
        if name == "..":
            if len(steps) > 1 and steps[-1] != "..":
                steps.pop()
            elif is_adrift(start):
                steps.append(name)
        elif name not in ("", "."):
            steps.append(name)
            if link is not None and len(steps) < 256 and (target := link(tuple(steps))):
                steps = list(target)
    return tuple(steps)


def _plainly(path: str, cwd: Location) -> Location | None:
    """Where a path with no colon or backslash leads, if that is a matter of joining names."""
    if is_windows(cwd) or path.startswith(("~", "$", "%")):
        return None
    place = tuple(path.split("/")) if path.startswith("/") else (*cwd, *path.split("/"))
    return None if "." in place or ".." in place or "" in place[1:] else place


def _split(path: str, around: Surroundings, windows: bool) -> tuple[Location, list[str]]:
    if windows and path.startswith(("//?/", "//./")):
        path = "/" + path[7:] if path[4:8].upper() == "UNC/" else path[4:]
    first, *names = path.split("/")
    if windows and first[1:2] == ":":
        drive = first[:2].lower()
        return around.cwd if first[2:] and around.cwd[0] == drive else (drive,), [first[2:], *names]
    if windows and path.startswith("//"):
        return ("unc:",), names
    if path.startswith("/"):
        return around.cwd[:1] if is_windows(around.cwd) else ("",), names
    if first in ("~", "$HOME", "${HOME}") or first.upper() == "%USERPROFILE%":
        return around.home, names
    if first.startswith("~") and first[1:2].isalpha():
        return ("", "root") if first == "~root" else (*(home_of(around.home) or SOME_HOME)[:2], first[1:]), names
    return around.cwd, [first, *names]
