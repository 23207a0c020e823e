"""What is known of a command line before any rule is applied, worked out once for all the gates that judge a call."""

from collections.abc import Iterator
from typing import TypeAlias

from gatekeeper_gates._files.locations import LONGEST_PATH, SOME_ROOT, Surroundings, locate, surroundings
from gatekeeper_gates._shell.operands import AMEND, READ, WRITE, PathUse, files_used
from gatekeeper_gates._shell.tracing import Invocation, is_watched, joined, trace, writes_file
from gatekeeper_gates._shell.words import HOLE

RecordedFolders: TypeAlias = tuple[str | None, str | None, str | None]
"""The working folder, home and root, as `surroundings` takes them."""


class NamedFile:
    __slots__ = ("around", "is_guess", "is_variable", "location", "path", "use")

    def __init__(self, path: str, use: PathUse, is_guess: bool, around: Surroundings) -> None:
        self.path, self.use, self.is_guess, self.around = path, use, is_guess, around
        self.is_variable = path.startswith(HOLE)
        """Then it could be anywhere: only globs that start anywhere can speak of it."""
        self.location = locate(path, around._replace(cwd=(SOME_ROOT[0] + HOLE,)) if self.is_variable else around)


PathMatch: TypeAlias = tuple[NamedFile, str, str | None]
"""A file, a setting, and its glob that matches. None if that depends on a folder that was not recorded."""


class CommandLine:
    """Raises `TooMuch`. Gates share it, so none may change what it holds."""

    def __init__(self, command: str | tuple[str, ...], watched: frozenset[str]) -> None:
        self.command = command
        self.runs, self.doubts, self._looked_up = trace(command, watched)
        self._watched = watched
        self._files: dict[tuple[str, RecordedFolders], list[NamedFile]] = {}
        self.path_matches: dict[tuple[str, str, RecordedFolders], list[PathMatch]] = {}
        """By a gate's globs and folders, since a policy and its edit mostly have the same."""

    def holds_for(self, watched: frozenset[str]) -> bool:
        """Whether a gate that watches these programs would trace the same commands."""
        return watched is self._watched or all(
            is_watched(name, watched) == was for name, was in self._looked_up.items()
        )

    def files(self, base: str, recorded: RecordedFolders) -> list[NamedFile]:
        """Each distinct use of a path, if the line is run in the folder `base`."""
        files = self._files.get((base, recorded))
        if files is None:
            uses = {
                (joined(base, joined(folder, word)), use, run.setting.is_guess): None
                for run in self.runs
                for word, use in _files_of(run)
                if len(word) <= LONGEST_PATH  # No system opens a longer one.
                for folder in run.folders
            }
            around = surroundings(*recorded)
            files = self._files[base, recorded] = [NamedFile(*each, around) for each in uses]
        return files


_latest: CommandLine | None = None


def command_line(command: str | tuple[str, ...], watched: frozenset[str]) -> CommandLine:
    """The latest line is kept, as the shell gates of one policy or two are all asked about a call in turn."""
    global _latest
    line = _latest
    if line is None or line.command != command or not line.holds_for(watched):
        line = _latest = CommandLine(command, watched)
    return line


def _files_of(run: Invocation) -> Iterator[tuple[str, PathUse]]:
    yield from files_used(run.program, run.words[1:], run.setting.given, run.setting.in_bulk)
    for redirect in run.redirects:
        if writes_file(redirect):
            yield redirect.target, AMEND if redirect.operator.endswith(">>") else WRITE
        if redirect.operator in ("<", "<>"):
            yield redirect.target, READ
