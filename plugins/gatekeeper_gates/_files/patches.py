"""The files that a patch touches, in Codex's apply_patch format or as a unified diff."""

import re
from collections.abc import Iterator

from gatekeeper_gates._escapes import unescape

_CODEX = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
_MOVES = ("rename from ", "rename to ", "copy from ", "copy to ")
_QUOTED = r'"(?:[^"\\]|\\.)*+"'


def patched_paths(patch: str) -> list[str]:
    """Both ends of a move count."""
    lines = [line.removesuffix("\r") for line in patch.split("\n")]
    # Codex trims each line before it looks for a header.
    paths = [line.partition(":")[2].strip() for line in map(str.strip, lines) if line.startswith(_CODEX)]
    if not (paths and patch.lstrip().startswith("*** Begin Patch")):
        paths += _diff_paths(lines)
    return [path for path in dict.fromkeys(paths) if path and path != "/dev/null"]


def _diff_paths(lines: list[str]) -> Iterator[str]:
    old = new = 0
    for line in lines:
        # Within a hunk, a removed "-- comment" looks like a header.
        if (line[:1] == "-" and old > 0) or (line[:1] == "+" and new > 0) or (line[:1] in " " and old > 0 and new > 0):
            old, new = old - (line[:1] != "+"), new - (line[:1] != "-")
            continue
        if not line.startswith("\\"):
            old = new = 0
        line = line.lstrip()
        if hunk := re.match(r"@@ -\d+(?:,(\d{1,9}))? \+\d+(?:,(\d{1,9}))? @@", line):
            old, new = int(hunk[1] or 1), int(hunk[2] or 1)
        elif line.startswith(("--- ", "+++ ")):
            yield _without_side(_unquoted(line[4:].partition("\t")[0]))
        elif line.startswith(_MOVES):
            yield _unquoted(line.split(" ", 2)[2])
        elif line.startswith("Index: "):
            yield line[7:].strip()
        elif line.startswith("diff --git "):
            yield from (_without_side(_unquoted(name)) for name in _both_names(line[11:]))


def _both_names(names: str) -> list[str]:
    if '"' in names:
        return re.findall(rf"{_QUOTED}|\S+", names)[:2]
    left, separator, right = names.partition(" b/")
    return [left, "b/" + right] if separator else names.split()


def _without_side(path: str) -> str:
    return path[2:] if path.startswith(("a/", "b/")) else path


def _unquoted(name: str) -> str:
    """Git writes unusual names as C strings of UTF-8 bytes."""
    name = name.strip()
    return unescape(name[1:-1]) if re.fullmatch(_QUOTED, name) else name
