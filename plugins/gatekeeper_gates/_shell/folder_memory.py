"""`spare_new_folders`: from a gate's calls and results to its memory of new folders."""

import os
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from gatekeeper.plugin import MissingEvidence, Outcome, PastCall, State, ToolCall
from gatekeeper_gates._files.locations import locate, surroundings
from gatekeeper_gates._shell import new_folders
from gatekeeper_gates._shell.command_line import CommandLine, command_line
from gatekeeper_gates._shell.folder_look_ups import look_up
from gatekeeper_gates._shell.folder_work import FolderWork
from gatekeeper_gates._shell.judging import ShellRules
from gatekeeper_gates._shell.other_tools import moves_nothing
from gatekeeper_gates._shell.words import TooMuch, names

_Commands: TypeAlias = Callable[[ToolCall], tuple[list[str | tuple[str, ...]], str]]
_LOOKED_UP = names("mkdir mktemp rm")
# Not the gate's own, so that what is remembered does not depend on its rules.
_WATCHED = names("rm")


class FolderMemory:
    """`commands` gives a call's bash commands, and the folder to run them in."""

    on_request = staticmethod(new_folders.note_new_request)
    on_loss = staticmethod(new_folders.forget_folders)

    def __init__(self, rules: ShellRules, commands: _Commands) -> None:
        self._rules, self._commands = rules, commands

    def look_up(self, call: ToolCall) -> dict[str, str]:
        work = self._only_work(call)
        if work is None or _LOOKED_UP.isdisjoint(run.program for run in work.line.runs):
            return {}
        # A folder that is not on this machine says that the tool runs elsewhere.
        if not (call.cwd and os.path.isdir(call.cwd)):  # noqa: PTH112 (pathlib is slow to import)
            return {}
        around, globs = surroundings(call.cwd, None, call.cwd), self._rules.globs["ask_deletes"]
        find = partial(globs.find, around=around, contents=True, protect_cwd=self._rules.protect_cwd)
        return dict(look_up(work, lambda path: bool(find(locate(path, around))[0])))

    def new_paths(self, call: ToolCall, state: State, line: CommandLine) -> set[str]:
        work = self._only_work(call)
        is_whole_call = work is not None and work.line.command == line.command
        return new_folders.spared_paths(call, work, state) if work and is_whole_call else set()

    def on_call(self, past: PastCall, state: State) -> None:
        if moves_nothing(past.call):
            return
        if past.call.tool != "apply_patch" and (works := self._works(past.call)):
            new_folders.note_commands(past, works, state)
        else:
            new_folders.note_other_call(past, state)

    def on_end(self, past: PastCall, outcome: Outcome | None, state: State) -> None:
        new_folders.note_end(past, outcome, state)
        if outcome is not None and "mktemp" in str(past.call.arguments) and (work := self._only_work(past.call)):
            new_folders.note_temporary_folder(past, work, outcome, state)

    def _works(self, call: ToolCall) -> list[FolderWork]:
        commands, folder = self._commands(call)
        try:
            return [FolderWork(command_line(each, _WATCHED), folder, call.cwd) for each in commands]
        except TooMuch as limit:
            raise MissingEvidence(f"the command {limit}") from None

    def _only_work(self, call: ToolCall) -> FolderWork | None:
        try:
            works = self._works(call)
        except MissingEvidence:
            return None
        return works[0] if len(works) == 1 and works[0].line.runs else None
