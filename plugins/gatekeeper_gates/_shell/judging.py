"""The strictest answer that a gate's rules give to any command in a line."""

import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from gatekeeper_gates._files.globs import Globs
from gatekeeper_gates._files.wildcards import fits, fixed_start
from gatekeeper_gates._shell.command_line import CommandLine, PathMatch, RecordedFolders, command_line
from gatekeeper_gates._shell.launchers import STANDARD_INPUT
from gatekeeper_gates._shell.operands import TREE_REMOVERS, downloaded_to
from gatekeeper_gates._shell.programs import SHELLS, sort_arguments
from gatekeeper_gates._shell.rules import CommandRule, parse_rules, sure_subcommand
from gatekeeper_gates._shell.tracing import Invocation, writes_file
from gatekeeper_gates._shell.words import HOLE, TooMuch, names, program_name

_INTERPRETERS = names("python perl ruby node php lua deno bun")
_SHELL_CODE = SHELLS | names("eval source . su sudo doas")
_DOINGS = {
    "paths": "names a path",
    "reads": "reads a path",
    "writes": "writes a path",
    "overwrites": "overwrites or removes a path",
    "deletes": "removes a whole folder or many files, at a path",
}
_MOST_NAMED_RULES = 8


class ShellFinding(NamedTuple):
    action: Literal["allow", "object", "ask", "block", "unknown"]
    setting: str
    what: str
    """The rest of a sentence that starts with the argument's name."""
    rule: str | None = None


class ShellRules:
    def __init__(
        self,
        rules: Mapping[str, Sequence[str]],
        globs: Mapping[str, Sequence[str]],
        otherwise: str,
        *,
        ignore_case: bool,
        protect_cwd: bool = False,
    ) -> None:
        self.commands = {setting: parse_rules(setting, rules[setting]) for setting in ("allow", "deny", "ask")}
        self.otherwise = "block" if otherwise == "deny" else otherwise
        self._by_program: dict[str, list[tuple[str, CommandRule]]] = {}
        self._exceptions: list[tuple[str, CommandRule]] = []
        sources = set()
        for setting in ("deny", "ask"):
            for rule in self.commands[setting]:
                if rule.is_exception:
                    self._exceptions.append((setting, rule))
                    continue
                self._by_program.setdefault(rule.program, []).append((setting, rule))
                sources.add(rule.source.program if rule.source else rule.program)
        self._patterns = [name for name in self._by_program if "*" in name]
        self._pattern_starts = tuple(map(fixed_start, self._patterns))
        self._exception_starts = tuple(fixed_start(rule.program) for _, rule in self._exceptions)
        self.globs = {
            setting: Globs(setting, each, forbid=True, ignore_case=ignore_case)
            for setting, each in globs.items()
            if each
        }
        self._path_settings = [(setting, setting.partition("_")[2], each) for setting, each in self.globs.items()]
        self._globs_as_written = sys.intern(repr((globs, ignore_case, protect_cwd)))
        self.protect_cwd = protect_cwd
        self.watched = frozenset((*self._by_program, *sources, *(("rm", *TREE_REMOVERS) if self.globs else ())))

    def findings(
        self,
        command: str | tuple[str, ...],
        folder: str,
        recorded: RecordedFolders,
        *,
        is_powershell: bool,
        new_paths: Callable[[CommandLine], set[str]] | None = None,
    ) -> Iterator[ShellFinding]:
        """Everything that the rules have to say of a command. Among equally strict ones, the first says most.

        `new_paths` gives those that `ask_deletes` spares.
        """
        try:
            if is_powershell and isinstance(command, str):
                from gatekeeper_gates._shell.powershell import as_bash

                yield from self._by_rules(command_line(as_bash(command, twins=False), self.watched).runs)
                command = as_bash(command)
            line = command_line(command, self.watched)
        except TooMuch as limit:
            yield ShellFinding("object", "limit", str(limit))
            return
        runs, doubts = line.runs, line.doubts
        yield from self._by_rules(runs)
        if self.globs and (matches := self._path_matches(line, folder, recorded)):
            yield from self._by_paths(line, matches, new_paths)
        for doubt in doubts[:1]:
            yield ShellFinding("ask", "unresolved", f"cannot be resolved: it has {doubt}")
        if self.otherwise != "allow":
            yield self._by_allow_rules(line, None if is_powershell else command)

    def _by_allow_rules(self, line: CommandLine, typed: object) -> ShellFinding:
        action: Literal["ask", "block"] = "ask" if self.otherwise == "ask" else "block"
        used: dict[str, None] = {}
        for run in line.runs:
            if not run.needs_allowing or self._is_named(run):
                continue
            if (rule := self._allowing(run)) is None:
                return ShellFinding(action, "otherwise", f"runs something that no rule allows{_where(run, typed)}")
            used[rule.written] = None
        if line.doubts:
            return ShellFinding(action, "otherwise", f"has {line.doubts[0]}, which no rule allows")
        if not used:
            return ShellFinding("allow", "pass", "runs nothing that needs an allow rule")
        named = list(used)[:_MOST_NAMED_RULES]
        listed = ", ".join(f"'{rule}'" for rule in named) + (" and more" if len(used) > len(named) else "")
        return ShellFinding("allow", "allow", f"matches the allow rule{'s' * (len(used) > 1)} {listed}", named[0])

    def overridden_allows(self) -> dict[str, str]:
        """The allow rules of which every command is caught by a deny or an ask rule, each with that rule."""
        winners = [(rule.written, self._always_matching(rule)) for rule in self.commands["allow"]]
        alive = {written for written, winner in winners if winner is None}
        return {written: winner for written, winner in winners if winner and written not in alive}

    def _always_matching(self, start: CommandRule) -> str | None:
        # Further words could bring an exception into play.
        lines = [start.words, *([*start.words, *exception.words[1:]] for _, exception in self._exceptions)]
        in_force = [[rule for _, rule in self._rules_for(start.program, words)] for words in lines]
        arguments = sort_arguments(start.program, start.words[1:])
        sure = (rule for rule in in_force[0] if not rule.source and rule.match(start.words, arguments, None))
        return next((rule.written for rule in sure if all(rule in rules for rules in in_force)), None)

    def _is_named(self, run: Invocation) -> bool:
        """What an `ask` rule names is for a person to decide, whatever becomes of unlisted commands."""
        arguments = sort_arguments(run.program, run.words[1:])
        return any(
            not rule.source and rule.match(run.words, arguments, None)
            for _, rule in self._rules_for(run.program, run.words)
        )

    def _allowing(self, run: Invocation) -> CommandRule | None:
        for rule in () if run.setting.is_redirected or run.is_steered else self.commands["allow"]:
            if rule.is_prefix_of(run.words) or any(
                len(rule.words) > len(whole) - len(run.words) and rule.is_prefix_of(whole)
                for whole in run.setting.wrappers
            ):
                return rule
        return None

    def _rules_for(self, program: str, words: Sequence[str]) -> list[tuple[str, CommandRule]]:
        rules = list(self._by_program.get(program, ()))
        if program.startswith(self._pattern_starts):
            rules += [each for name in self._patterns if fits(name, program) for each in self._by_program[name]]
        family = "sh" if program in _SHELL_CODE else program.rstrip("0123456789.")
        if family != program:
            rules += [each for each in self._by_program.get(family, ()) if each[1].source]
        if family == "sh" and program != "bash":
            rules += [each for each in self._by_program.get("bash", ()) if each[1].source]
        for setting, exception in self._exceptions if rules and program.startswith(self._exception_starts) else ():
            if fits(exception.program, program) and exception.spares(words, sort_arguments(program, words[1:])):
                rules = [each for each in rules if each[0] != setting]
        return rules

    def _by_rules(self, runs: list[Invocation]) -> Iterator[ShellFinding]:
        pipes = _Pipes(runs)
        for position, run in enumerate(runs):
            rules = self._rules_for(run.program, run.words)
            if "/" in run.words[0]:
                rules += [each for each in self._by_program.get("sh", ()) if each[1].source]
            if rules:
                rules = [each for each in rules if each[1].source is None or pipes.feeds(each[1], position)]
            if not rules:
                continue
            arguments = sort_arguments(run.program, run.words[1:])
            subcommand = sure_subcommand(arguments)
            for setting, rule in rules:
                if subcommand is not None and rule.subcommand not in (subcommand, None):
                    continue
                match = rule.match(run.words, arguments, run.setting.given)
                if match is not False:
                    is_sure = match and not run.setting.is_guess
                    what = f"{'matches' if is_sure else 'may match'} the {setting} rule '{rule.written}'"
                    yield ShellFinding(
                        "object" if is_sure and setting == "deny" else "ask", setting, what, rule.written
                    )

    def _by_paths(
        self, line: CommandLine, matches: list[PathMatch], new_paths: Callable[[CommandLine], set[str]] | None
    ) -> Iterator[ShellFinding]:
        spared = None
        for file, setting, glob in matches:
            if glob is None:
                yield ShellFinding("unknown", "not_recorded", "names a path, and the working folder was not recorded")
                continue
            strength, _, kind = setting.partition("_")
            which = f"outside the exceptions in {setting}" if glob == "**" else f"that matches {glob}"
            what = f"{_DOINGS[kind]} {which}"
            if new_paths is not None and setting == "ask_deletes":
                spared = new_paths(line) if spared is None else spared
                if file.path in spared:
                    yield ShellFinding("allow", "spare_new_folders", "removes a folder that this session made")
                    continue
                what += ", with no proof that this session made it"
            yield ShellFinding("object" if strength == "deny" and not file.is_guess else "ask", setting, what, glob)

    def _path_matches(self, line: CommandLine, folder: str, recorded: RecordedFolders) -> list[PathMatch]:
        key = self._globs_as_written, folder, recorded
        if (matches := line.path_matches.get(key)) is None:
            matches = []
            for file in line.files(folder, recorded):
                for setting, kind, globs in self._path_settings:
                    if kind in file.use.kinds:
                        protect_cwd = self.protect_cwd and kind == "deletes"
                        match, glob = globs.find(
                            file.location, file.around, contents=file.use.contents, protect_cwd=protect_cwd
                        )
                        if match or (match is None and not file.is_variable):
                            matches.append((file, setting, glob if match else None))
            line.path_matches[key] = matches
        return matches


def _where(run: Invocation, typed: object) -> str:
    """A command's place, since a reason may not quote it."""
    number, start = run.origin
    if not number:
        return ""
    if not isinstance(typed, str):
        return f", in its command {number}"
    line, column = typed.count("\n", 0, start) + 1, start - typed.rfind("\n", 0, start)
    return f", in its command {number} (line {line}, column {column})"


class _Pipes:
    """Whether the output of a rule's source reaches a command: by a pipe, a substitution, or a file it saved."""

    def __init__(self, runs: list[Invocation]) -> None:
        self._runs = runs
        self._sources: dict[tuple[str, ...], tuple[list[int], dict[str, int]]] = {}

    def feeds(self, rule: CommandRule, position: int) -> bool:
        assert rule.source is not None
        if position == 0:
            return False  # Whatever feeds a command is traced before it.
        run = self._runs[position]
        sources, saved = self._found(rule.source)
        if not sources:
            return False
        is_language = rule.program in SHELLS or rule.program.rstrip("0123456789.") in _INTERPRETERS
        if is_language:
            files = [run.words[0], *[word for word in run.words[1:] if not word.startswith("-")][:1]]
            files = files if run.program in _SHELL_CODE or run.program.startswith(rule.program) else files[:1]
            files += [redirect.target for redirect in run.redirects if redirect.operator == "<"]
            if any(saved.get(program_name(file), position) < position for file in files):
                return True
            if not (run.runs_unseen_code if rule.program in SHELLS else _interprets_input(run.words[1:])):
                return False
        return any(bisect_left(sources, span.start) < bisect_left(sources, span.stop) for span in run.setting.feeders)

    def _found(self, source: CommandRule) -> tuple[list[int], dict[str, int]]:
        key = tuple(source.words)
        if key not in self._sources:
            positions: list[int] = []
            saved: dict[str, int] = {}
            for position, run in enumerate(self._runs):
                if fits(source.program, run.program) and source.match(
                    run.words, sort_arguments(run.program, run.words[1:]), None
                ):
                    positions.append(position)
                    files = [redirect.target for redirect in run.redirects if writes_file(redirect)]
                    for file in (*files, *downloaded_to(run.program, run.words[1:])):
                        saved.setdefault(program_name(file), position)
            self._sources[key] = positions, saved
        return self._sources[key]


def _interprets_input(words: Sequence[str]) -> bool:
    """Whether an interpreter's program is its input or a substitution, and not a file or code that was typed."""
    first = next((word for word in words if word == "-" or not word.startswith("-")), "-")
    return first in STANDARD_INPUT or first.startswith((HOLE, "/dev/fd/"))
