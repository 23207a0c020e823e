"""A policy's path globs. A match is True, False, or None where it depends on a folder that was not recorded."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

from gatekeeper.plugin import SettingError
from gatekeeper_gates._files.glob_index import GlobIndex
from gatekeeper_gates._files.locations import (
    SOME_HOME,
    Location,
    Surroundings,
    home_of,
    is_adrift,
    is_windows,
    locate,
    starts_on_windows,
)
from gatekeeper_gates._files.wildcards import alternatives, could_expand, fits, has_wildcard

ROOT = "${root}"


class Glob(NamedTuple):
    written: str
    start: str | None
    """The part before the first wildcard, or None for a glob that may start anywhere."""
    names: tuple[str, ...]
    implies_contents: bool = False
    """Its last `**` was not written."""


class Globs:
    """One setting's globs, less those that start with `!`.

    Globs that `forbid` are read widely: `~` is anyone's home, a bare name is that name in any folder, a folder
    includes what is in it, a relative glob holds after a `cd`, and a path with wildcards of its own matches if it
    could expand to a match.
    """

    def __init__(self, setting: str, globs: Sequence[str], *, forbid: bool, ignore_case: bool) -> None:
        self._forbid = forbid
        self._ignore_case = ignore_case
        self.globs: list[Glob] = []
        self._exceptions: list[Glob] = []
        self._indexes: dict[tuple[bool, bool], GlobIndex] = {}
        for position, glob in enumerate(globs):
            try:
                parsed = _parse_all(glob, forbid)
            except (ValueError, OverflowError) as failure:
                problem = f"'{glob}' is not a usable glob: {str(failure) or 'it has too many alternatives'}"
                raise SettingError((setting, position), problem, "write it like src/** or ${root}/**/*.py") from None
            (self._exceptions if glob.startswith("!") else self.globs).extend(parsed)
        if self._exceptions and not self.globs:
            raise SettingError(setting, f"'{setting}' has only exceptions", 'add what they are taken from, like "**"')

    @property
    def start_anywhere(self) -> bool:
        """Then a match never depends on a folder that may not have been recorded."""
        return all(glob.start is None for glob in self.globs)

    @property
    def may_use_root(self) -> bool:
        starts = (glob.start for glob in (*self.globs, *self._exceptions) if glob.start is not None)
        return any(start.startswith(ROOT) or _is_relative(start) for start in starts)

    def is_within(self, *others: "Globs") -> bool:
        """Whether whatever it matches, one of the `others` does. All must be read alike."""
        fitting = [other for other in others if _meanings(other._exceptions) <= _meanings(self._exceptions)]
        return _meanings(self.globs) <= {each for other in fitting for each in _meanings(other.globs)}

    def samples(self) -> list[str]:
        """A path for each glob, as seen from the root, and for each exception, paths that a glob may match too."""
        paths, excepted = ([_sample(glob) for glob in globs] for globs in (self.globs, self._exceptions))
        inside = [f"{path.rpartition('/')[0] or '.'}/{each}" for each in excepted for path in paths[:20]]
        return list(dict.fromkeys((*paths, *excepted, *inside)))

    def find(
        self,
        path: Location,
        around: Surroundings,
        *,
        contents: bool = False,
        moved: Callable[[Glob, Location], Location] | None = None,
        protect_cwd: bool = False,
    ) -> tuple[bool | None, str]:
        """Whether a glob matches, and which. With `contents`, a folder matches if a glob names something in it.

        `moved` gives a second place for a glob's start: where it is once symbolic links are followed. With
        `protect_cwd`, an exception does not count if it frees a folder that holds both the path and the working folder.
        """
        fold = self._ignore_case or is_windows(path)
        names = tuple(map(str.lower, path)) if fold else path
        is_pattern = self._forbid and has_wildcard("".join(path)) and any(map(has_wildcard, path))
        found: tuple[bool | None, str] = (False, "")
        if not (positions := self._index(fold, of_exceptions=False).candidates(names, expands=is_pattern)):
            return found
        subject = _GlobTarget(names, around, fold, self._forbid, moved)
        for glob in (self.globs[position] for position in positions):
            match = subject.match(glob, widely=self._forbid, contents=contents)
            if match is not False:
                found = (match, glob.written)
            if match:
                break
        if found[0] is not False:
            positions = self._index(fold, of_exceptions=True).candidates(names, expands=False)
            fitting = [self._exceptions[at] for at in positions]
            if protect_cwd and (shared := subject.shared_with_cwd()).path:
                fitting = [each for each in fitting if not shared.match(each, widely=False)]
            exceptions = {subject.match(each, widely=not self._forbid) for each in fitting}
            if True in exceptions:
                return False, ""
            if None in exceptions and not self._forbid:
                return None, found[1]
        return found

    def _index(self, fold: bool, *, of_exceptions: bool) -> GlobIndex:
        """Built when first needed, as a hook's one call reaches few of a policy's lists."""
        index = self._indexes.get((fold, of_exceptions))
        if index is None:
            if of_exceptions:
                # Only a sure match lifts a ban, while any doubt takes away a permission.
                required = [_last_name(glob) if self._forbid else "*" for glob in self._exceptions]
            else:
                # Without any of its names, a glob with a start may still be undecided, or lie inside the path.
                required = [_first_name(glob) if glob.start is None else "*" for glob in self.globs]
            index = self._indexes[fold, of_exceptions] = GlobIndex(map(str.lower, required) if fold else required)
        return index


def _first_name(glob: Glob) -> str:
    for name in glob.names:
        if name != "**":
            return name
    return "*"


def _last_name(glob: Glob) -> str:
    return next((name for name in reversed(glob.names) if name != "**"), "*")


def _meanings(globs: Sequence[Glob]) -> set[Glob]:
    return {glob._replace(written="") for glob in globs}


def _sample(glob: Glob) -> str:
    names = glob.names[:-1] if glob.implies_contents else glob.names
    written = [name for at, name in enumerate(names, 1) if name != "**" or at == len(names)]
    start = "" if glob.start in (None, ".") else str(glob.start).replace(ROOT, ".")
    path = start + "/".join(re.sub(r"\*+|\?|\[(.)[^\]]*\]", lambda mark: mark[1] or "x", name) for name in written)
    return path.removesuffix("/") or "/"


@lru_cache(maxsize=256)  # A policy repeats its lists for each kind of tool.
def _parse_all(glob: str, forbid: bool) -> tuple[Glob, ...]:
    parsed = (_parse(glob, each, forbid) for each in alternatives(glob.removeprefix("!")))
    return tuple(_with_contents(each, forbid) for each in parsed)


def _with_contents(glob: Glob, forbid: bool) -> Glob:
    """What forbids a folder forbids its contents. Only a plain `allow` path permits them: `src/*` is one level."""
    is_exception = glob.written.startswith("!")
    covers = forbid != is_exception or not (is_exception or glob.names)
    if not covers or glob.names[-1:] == ("**",):
        return glob
    return Glob(glob.written, glob.start, (*glob.names, "**"), True)


def _parse(as_written: str, glob: str, forbid: bool) -> Glob:
    if not glob.strip():
        raise ValueError("it is empty")
    if "${" in glob.removeprefix(ROOT):
        raise ValueError(f"the only variable is {ROOT}, at the start")
    if glob.startswith(ROOT) and glob[len(ROOT) :][:1] not in ("", "/", "\\"):
        raise ValueError(f"a / must follow {ROOT}")
    names = glob.replace("\\", "/").split("/")
    if len(names) > 1 and not names[-1] and glob != "/":
        names[-1] = "**"
    if forbid and len(names) == 1 and glob not in (ROOT, ".", "..", "~") and not starts_on_windows(glob):
        names.insert(0, "**")
    fixed = 0
    while fixed < len(names) and not has_wildcard(names[fixed]):
        fixed += 1
    rest = tuple([name for name in names[fixed:] if name not in ("", ".")])
    if ".." in rest:
        raise ValueError("it has .. after a wildcard")
    if names[0] == "**":
        return Glob(as_written, None, rest)
    start = "/".join(names[:fixed]) + "/" if fixed else "."
    return Glob(as_written, "\\\\" + start[2:] if glob.startswith("\\\\") else start, rest)


def start_of(glob: Glob, around: Surroundings) -> Location:
    start = glob.start or "."
    if start.startswith(ROOT):
        return locate("." + start.removeprefix(ROOT), around._replace(cwd=around.root))
    return locate(start, around)


def _is_relative(start: str) -> bool:
    return not start.startswith(("/", "~", ROOT)) and not starts_on_windows(start)


class _GlobTarget(NamedTuple):
    path: Location
    around: Surroundings
    fold: bool
    forbids: bool
    moved: Callable[[Glob, Location], Location] | None

    def match(self, glob: Glob, *, widely: bool, contents: bool = False) -> bool | None:
        names = tuple(name.lower() for name in glob.names) if self.fold else glob.names
        if glob.start is None:
            # Any folder could be called `dev` or `etc`, but one called `.claude` is the one that the glob means.
            contents = contents and "".join(names[1:2]).startswith(".")
            if widely and glob.implies_contents and not names[-2].startswith("."):
                # `c*/main.py` is not inside a folder called `credentials.json`, though it could expand to that.
                as_named = _walk(_steps((), names[:-1]), self.path[1:], True, contents)
                return as_named or _walk(_steps((), names), self.path[1:], False, False)
            return _walk(_steps((), names), self.path[1:], widely, contents)
        starts = [start_of(glob, self.around)]
        if self.forbids and _is_relative(glob.start):
            starts += [start_of(glob, self.around._replace(cwd=each)) for each in self._earlier_folders(glob, widely)]
        if self.moved is not None:
            starts.append(self.moved(glob, starts[0]))
        if widely and glob.start.startswith("~/") and (home := home_of(self.path)):
            starts.append(start_of(glob, self.around._replace(home=home)))
        if self.fold:
            starts = [tuple(name.lower() for name in start) for start in starts]
        if any(_walk(_steps(start, names), self.path, widely, contents) for start in starts):
            return True
        return None if self._could_match(starts[0], names, widely) else False

    def shared_with_cwd(self) -> "_GlobTarget":
        """The deepest folder that holds both it and the working folder."""
        cwd = tuple(map(str.lower, self.around.cwd)) if self.fold else self.around.cwd
        pairs = takewhile(lambda pair: pair[0] == pair[1] or fits(*pair), zip(self.path, cwd, strict=False))
        return self._replace(path=tuple(name for _, name in pairs))

    def _earlier_folders(self, glob: Glob, widely: bool) -> list[Location]:
        """Where the agent may have been before a `cd`: the root, and the folders above this one, short of home."""
        cwd, root = self.around.cwd, self.around.root
        folders = [] if is_adrift(root) else [root]
        if widely and glob.start not in (".", "./") and not is_adrift(cwd):
            lowest = len(home_of(cwd) or cwd[:1]) + 1
            folders += [cwd[:size] for size in range(lowest, min(len(cwd), 64))]
        return folders

    def _could_match(self, start: Location, names: tuple[str, ...], widely: bool) -> bool:
        """Whether some value of the folders that were not recorded would make it a match."""
        path = self.path
        if start[0] == path[0] and is_adrift(path) and ".." not in (*path, *start):
            return False
        if is_adrift(start):
            return _walk(_steps((), ("**", *_known(start), *names)), _known(path), widely, False) or is_adrift(path)
        if is_adrift(path):
            return _walk(_steps(start, names), _known(path), widely, False, anywhere=True)
        if (path[:3] == SOME_HOME) == (start[:3] == SOME_HOME):
            return False
        if path[:3] == SOME_HOME:
            home = home_of(start) or (*start, "\0")
            return home_of(home) is not None and _walk(_steps(start, names), (*home, *path[3:]), widely, False)
        other = home_of(path)
        return other is not None and _walk(_steps((*other, *start[3:]), names), path, widely, False)


def _known(location: Location) -> Location:
    return tuple(name for name in location[1:] if name != "..")


def _steps(fixed: Location, names: Sequence[str]) -> list[tuple[str, bool]]:
    """Each name, and whether it is a pattern. A folder's own name is never one, whatever characters it has."""
    return [(name, False) for name in fixed] + [(name, has_wildcard(name)) for name in names]


def _walk(steps: list[tuple[str, bool]], path: Location, widely: bool, contents: bool, anywhere: bool = False) -> bool:
    """Follow every way through the glob at once, so that the time is linear in the path."""
    any_depth = {at for at, step in enumerate(steps) if step == ("**", True)}
    reached = set(range(len(steps) + 1)) if anywhere else {0}
    for name in (*path, None):
        for at in sorted(any_depth):
            if at in reached:
                reached.add(at + 1)
        if name is None or not reached:
            break
        expands = widely and has_wildcard(name)
        following = reached & any_depth
        for at in reached - any_depth - {len(steps)}:
            step, is_pattern = steps[at]
            if (fits(step, name) if is_pattern else step == name) or (
                expands and could_expand(name, step, after_any_depth=at - 1 in any_depth)
            ):
                following.add(at + 1)
        reached = following
    if len(steps) in reached:
        return True
    return contents and any(at > 0 and at not in any_depth and at - 1 not in any_depth for at in reached)
