"""Judging a path, both as written and where its symbolic links lead."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence

from gatekeeper.plugin import Answer
from gatekeeper_gates._files.globs import ROOT, Glob, Globs, start_of
from gatekeeper_gates._files.locations import SOME_CWD, Location, Surroundings, is_adrift, locate, surroundings, written
from gatekeeper_gates._files.wildcards import choices


class PathRules:
    def __init__(self, allow: Sequence[str] | None, deny: Sequence[str], ignore_case: bool) -> None:
        self._deny = Globs("deny", deny, forbid=True, ignore_case=ignore_case)
        self._allow = None if allow is None else Globs("allow", allow, forbid=False, ignore_case=ignore_case)
        self._names_home = any("~" in glob for glob in (*(allow or ()), *deny))

    @property
    def is_never_undecided(self) -> bool:
        return self._allow is None and self._deny.start_anywhere

    @property
    def may_use_root(self) -> bool:
        return self._deny.may_use_root or (self._allow is not None and self._allow.may_use_root)

    def refuse_as_much(self, other: "PathRules") -> bool:
        allows_less = other._allow is None or (self._allow is not None and self._allow.is_within(other._allow))
        return allows_less and other._deny.is_within(self._deny)

    def samples(self) -> list[str]:
        return [*self._deny.samples(), *(self._allow.samples() if self._allow else ())]

    def look_up(self, paths: Sequence[str], cwd: str | None, *, with_home: bool) -> dict[str, str]:
        """What `judge` needs from this machine: each link on the way, and `~` if it matters."""
        found: dict[str, str] = {}
        if with_home and (self._names_home or any(path.startswith(("~", "$", "%")) for path in paths)):
            found["~"] = os.path.expanduser("~")  # noqa: PTH111 (pathlib is slow to import)
        around = surroundings(cwd, found.get("~"), cwd)

        def link(location: Location) -> Location | None:
            path = written(location)
            if is_adrift(location) or not os.path.islink(path):  # noqa: PTH114
                return None
            found[path] = os.path.realpath(path)
            return locate(found[path], Surroundings())

        starts = [written(start_of(glob, around)) for glob in self._deny.globs if glob.start is not None]
        for each in (".", *starts, *(reading for path in paths for reading in _readings(path))):
            locate(each, around, link)
        return found

    def judge(self, cwd: str | None, root: str | None, links: Mapping[str, str]) -> Callable[[str, str], Answer | None]:
        """A judge of one call's paths, given each with its label."""
        around = surroundings(cwd, links.get("~"), root)
        is_assumed = cwd is not None and cwd.endswith("/.")

        def link(location: Location) -> Location | None:
            target = links.get(written(location))
            return None if target is None else locate(target, Surroundings())

        def followed(_: Glob, start: Location) -> Location:
            return start if is_adrift(start) else locate(written(start), around, link)

        def followed_above_project(glob: Glob, start: Location) -> Location:
            # A link inside the project is the agent's to make, so it must not carry an allowed folder elsewhere.
            text = glob.start or ""
            anchor = around.root if text.startswith(ROOT) else around.home if text.startswith("~") else around.cwd
            shared = next((size for size in range(len(anchor), 0, -1) if start[:size] == anchor[:size]), 0)
            return (*followed(glob, start[:shared]), *start[shared:]) if shared else start

        def judge(path: str, label: str) -> Answer | None:
            places = {locate(each, around, how): None for each in _readings(path) for how in (None, link)}
            undecided = None
            for position, place in enumerate(places):
                subject = f"where {label} leads" if position else label
                denied, glob = self._deny.find(place, around, moved=followed if links else None)
                if denied:
                    return Answer("object", "deny", f"{subject} matches the denied glob {glob}", (label, glob))
                allowed: bool | None = True
                if self._allow is not None:
                    allowed, _ = self._allow.find(place, around, moved=followed_above_project if links else None)
                if allowed is False:
                    return Answer("object", "allow", f"{subject} is outside the allowed paths", (label,))
                if denied is None or allowed is None:
                    reason = f"{label} cannot be placed, as the working or home folder was not recorded"
                    undecided = Answer("unknown", "not_recorded", reason, (label,))
            # A search tool may take several globs in one text.
            for part in path.replace(",", " ").split() if "/" not in path and "\\" not in path else ():
                denied, glob = self._deny.find(locate(part, around), around) if part != path else (False, "")
                if denied:
                    return Answer("object", "deny", f"{label} matches the denied glob {glob}", (label, glob))
            if is_assumed and undecided is None and not self._passes_from_any_folder(path, around.home):
                reason = f"{label} cannot be placed, as the server's folder is not known; the proxy takes it as --cwd"
                return Answer("unknown", "not_recorded", reason, (label,))
            return undecided

        return judge

    def _passes_from_any_folder(self, path: str, home: Location) -> bool:
        """For a `cwd` that is only the MCP proxy's own: its server may start relative paths from another."""
        around = Surroundings(SOME_CWD, home, SOME_CWD)
        for place in (locate(each, around) for each in _readings(path)):
            if self._deny.find(place, around)[0] is not False:
                return False
            if is_adrift(place) and self._allow is not None and not self._allow.find(place, around)[0]:
                return False
        return True


def _readings(path: str) -> Iterator[str]:
    """Tools differ on whether they trim a path, expand braces, and take a backslash to separate folders."""
    if "{" in path:
        yield from choices(path)
    yield from dict.fromkeys((path, path.strip(), path if path.startswith("\\\\") else path.replace("\\", "/")))
