"""Which folders a command line makes and removes, and how it could bring older files into one."""

import re
from collections.abc import Iterator
from posixpath import normpath
from typing import NamedTuple

from gatekeeper_gates._files.wildcards import has_wildcard
from gatekeeper_gates._shell.command_line import CommandLine
from gatekeeper_gates._shell.operands import GIT_READS, files_used, is_known
from gatekeeper_gates._shell.programs import SHELLS, sort_arguments
from gatekeeper_gates._shell.quoting import Effort
from gatekeeper_gates._shell.scanner import Simple, scan
from gatekeeper_gates._shell.tracing import Invocation, joined
from gatekeeper_gates._shell.words import HOLE, is_system_program, names

ANYWHERE = "/"
_MOVERS = names("mv ln link mount")
_RUN_CODE = names("source . sed awk gawk rsync scp code")
_HARMLESS = names("pwd sleep date mktemp set sort uniq tr find popd") | {""}
_COPY_AS_IS = names("-r -a -d -P --no-dereference")
_COPY_AS_LINK = names("-l -s --link --symbolic-link")
_MOVING = ("mv", "move", "rename", "link", "mount", "bindfs", "sshfs")


class Intrusion(NamedTuple):
    """How a call could put into a folder something that was made elsewhere."""

    moved: list[str]
    """The paths that it moves, links or mounts, from or to."""
    is_unseen: bool
    """It runs code that the gate cannot see."""


class Removal(NamedTuple):
    path: str
    """As `NamedFile` has it."""
    place: str | None
    """The path that holds all that goes. None unless a plain `rm` names it beyond doubt."""
    position: int


class FolderWork:
    """A line, run in the folder `base` under `cwd`. Places are absolute, and links are not followed."""

    def __init__(self, line: CommandLine, base: str, cwd: str | None) -> None:
        self.line, self._base, self._cwd = line, base, cwd

    def place(self, path: str) -> str | None:
        """None if that depends on a variable, a wildcard, the home folder, or a link before a `..`."""
        whole = joined(self._cwd or HOLE, path)
        is_sure = whole.startswith("/") and not (HOLE in whole or has_wildcard(path) or "././" in path)
        return normpath("/" + whole.lstrip("/")) if is_sure and ".." not in whole.split("/") else None

    def place_from_base(self, path: str) -> str | None:
        return self.place(joined(self._base, path))

    def made(self) -> Iterator[tuple[str, int]]:
        """What each `mkdir` names, with the command's position."""
        for position, run in enumerate(self.line.runs):
            if run.program == "mkdir" and _is_itself(run):
                for word in sort_arguments("mkdir", run.words[1:]).operands:
                    places = set(map(self.place, self._paths(run, word)))
                    if len(places) == 1 and (place := places.pop()):
                        yield place, position

    def removals(self) -> Iterator[Removal]:
        """Those in bulk."""
        for position, run in enumerate(self.line.runs):
            is_plain = run.program == "rm" and _is_itself(run) and not run.setting.in_bulk
            for word, use in files_used(run.program, run.words[1:], run.setting.given, run.setting.in_bulk):
                for path in self._paths(run, word) if "deletes" in use.kinds else ():
                    folder, _, name = path.rpartition("/")
                    is_pattern = has_wildcard(name) and not name.startswith(".") and HOLE not in name
                    yield Removal(path, self.place(folder if is_pattern else path) if is_plain else None, position)

    def emptied(self) -> list[str]:
        """The places that `rm` or `rmdir` may take away whole."""
        runs = (run for run in self.line.runs if run.program in ("rm", "rmdir"))
        return [self._around(path) for run in runs for path in self._operands(run) if path[-2:] != "/*"]

    def intrusion(self, before: int | None = None) -> Intrusion:
        """By the whole line, or by what can run ahead of the command at a position."""
        runs = self.line.runs if before is None or self._operators() is None else self.line.runs[:before]
        moved, is_unseen = [ANYWHERE] if self.line.doubts else [], False
        for run in runs:
            if _moves(run):
                moved += [self._around(path) for path in self._operands(run)]
                moved += [ANYWHERE] if run.setting.in_bulk or "-C" in run.words else []
            elif not _is_harmless(run):
                is_unseen = True
                moved += [ANYWHERE] if _speaks_of_moving(" ".join((*run.words, run.setting.given or ""))) else []
        return Intrusion(moved, is_unseen)

    def fails_unless_new(self, position: int) -> bool:
        """Whether the line's success shows that the `mkdir` or `mktemp` at this position made its folders."""
        run = self.line.runs[position]
        has_options = run.program == "mkdir" and any(word.startswith("-") or HOLE in word for word in run.words)
        return _is_itself(run) and not (has_options or run.redirects) and self._operators() in (set(), {"&&"})

    @property
    def may_outlast_its_call(self) -> bool:
        if any(run.program in ("nohup", "setsid", "tmux", "screen", "at") for run in self.line.runs):
            return True
        text = self.line.command if isinstance(self.line.command, str) else " ".join(self.line.command)
        return ("&" in text and re.search(r"(?<![&<>|])&(?![&>])", text) is not None) or "coproc" in text

    def _operators(self) -> set[str] | None:
        """Those between its commands, if it is only a list of commands that run one after the other."""
        command, count = self.line.command, len(self.line.runs)
        if not isinstance(command, str):
            if len(command) != 3 or self.line.runs[0].program not in SHELLS or command[1] not in ("-c", "-lc"):
                return set() if count == 1 else None
            command, count = command[2], count - 1
        tokens = scan(command.rstrip(), Effort())
        commands = [token for token in tokens if isinstance(token, Simple)]
        operators = {token for token in tokens if isinstance(token, str)}
        # The scanner drops these two words.
        is_altered = "coproc" in command or re.search(r"(?<![^\s;&|])![\s\\]", command) is not None
        is_list = len(commands) == count and not any(each.substitutions for each in commands) and not is_altered
        return operators if is_list and operators <= {"&&", "||", ";"} else None

    def _paths(self, run: Invocation, word: str) -> list[str]:
        return [joined(self._base, joined(folder, word)) for folder in run.folders]

    def _operands(self, run: Invocation) -> list[str]:
        arguments = sort_arguments(run.program, run.words[1:])
        words = [*arguments.operands[run.program == "git" :], *(value for _, value in arguments.values)]
        # With one operand, `ln` makes its link in the working folder.
        words += ["."] if run.program in _MOVERS and len(words) < 2 else []
        return [path for word in words for path in self._paths(run, word)]

    def _around(self, path: str) -> str:
        """The place, or the folder in which a final wildcard looks."""
        folder, slash, name = path.rpartition("/")
        is_pattern = has_wildcard(name) and HOLE not in name
        return self.place((folder + slash or ".") if is_pattern else path) or ANYWHERE


def _is_itself(run: Invocation) -> bool:
    return is_system_program(run.words[0]) and not (run.is_steered or run.setting.is_guess)


def _moves(run: Invocation) -> bool:
    if run.program == "cp":
        return not _COPY_AS_LINK.isdisjoint(_flags(run))
    if run.program == "zip":
        return "-m" in _flags(run)
    return run.program in _MOVERS or (run.program == "git" and "mv" in run.words)


def _is_harmless(run: Invocation) -> bool:
    """Whether it can only read, remove, or write new content."""
    if not _is_itself(run) or run.program in _RUN_CODE:
        return False
    if run.program == "git":
        return len(run.words) > 1 and (run.words[1] in GIT_READS or run.words[1] == "status")
    if run.program == "cp":
        return _COPY_AS_IS.isdisjoint(_flags(run))  # These copy links as links.
    # A wrapper's command is a run of its own.
    return is_known(run.program) or run.program in _HARMLESS or not run.needs_allowing


def _flags(run: Invocation) -> frozenset[str]:
    return sort_arguments(run.program, run.words[1:]).flags


def _speaks_of_moving(text: str) -> bool:
    """As `shutil.move(...)`, `rsync --remove-source-files` and `tar --remove-files` do."""
    text = text.lower().replace("remove-source", "move").replace("remove-files", "move").replace("-sdel", "-move")
    return any(map(text.__contains__, _MOVING)) and (
        re.search(rf"(?<![a-z])(?:sym|hard)?(?:{'|'.join(_MOVING)})(?:sync)?(?![a-z])", text) is not None
    )
