"""Following the working folder of Claude Code's main agent, whose shell keeps it from one command to the next."""

import posixpath
import re
import shlex
from itertools import groupby

from gatekeeper.plugin import ToolCall, ToolResult
from gatekeeper_formats._steps import mapping, word

_MOVES = re.compile(r"(?:^|[\s;&|({])(?:cd|pushd|popd)(?:[\s;&|)}]|$)")
_RESET = re.compile(r"(?:^|\n)Shell cwd was reset to (.+)\Z")
_WORKTREE_KEYS = {"EnterWorktree": "worktreePath", "ExitWorktree": "originalCwd"}
_PLAIN_FOLDER = re.compile(r"[^-~$`*?[{][^$`*?[{]*")
# With any of these, only running the command would show whether its `cd` lasted.
_UNCLEAR = frozenset(("||", "&", "(", ")", "<<", "{", "if", "for", "while", "until", "case", "exit", "pushd", "popd"))


def may_move(call: ToolCall) -> bool:
    arguments = mapping(call.arguments)
    if call.tool == "Bash" and not arguments.get("run_in_background"):
        return _MOVES.search(word(arguments.get("command")) or "") is not None
    return call.tool in _WORKTREE_KEYS


def folder_after(call: ToolCall, result: ToolResult, before: str | None) -> str | None:
    """For a log that does not record it. None if it cannot be told."""
    if result.status != "executed" or not may_move(call):
        return before
    value = mapping(result.result)
    if call.tool in _WORKTREE_KEYS:
        return word(value.get(_WORKTREE_KEYS[call.tool]))
    printed = word(result.result) or f"{value.get('stdout')}\n{value.get('stderr')}"
    if reset := _RESET.search(printed.strip()):
        return reset[1]
    # Hidden output may have told of a failure or a reset.
    if "cd: " in printed or result.masked or not isinstance(result.result, (str, dict)):
        return None
    return _followed(mapping(call.arguments)["command"], before)


def _followed(command: str, folder: str | None) -> str | None:
    lexer = shlex.shlex(command.strip().replace("\n", " ; "), posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return None
    if not _UNCLEAR.isdisjoint(words):
        return None
    commands = [list(each) for between, each in groupby(words, ("&&", ";").__contains__) if not between]
    for position, each in enumerate(commands):
        if "cd" not in each:
            continue
        # That the whole succeeded shows that a later part ran only if every part had to succeed.
        has_run = position == 0 or ";" not in words or "&&" not in words
        if not (has_run and len(each) == 2 and each[0] == "cd" and _PLAIN_FOLDER.fullmatch(each[1])):
            return None
        folder = posixpath.normpath(posixpath.join(folder or "", each[1])) if folder or each[1][0] == "/" else None
    return folder
