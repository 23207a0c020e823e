"""Every command that a line would run, with the folder it runs in and the commands that feed it."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from gatekeeper_gates._escapes import unescape
from gatekeeper_gates._files.wildcards import has_wildcard
from gatekeeper_gates._shell.finding import found_by
from gatekeeper_gates._shell.launchers import Launch, is_launcher, launch
from gatekeeper_gates._shell.operands import is_known
from gatekeeper_gates._shell.quoting import Effort
from gatekeeper_gates._shell.runners import is_runner, possible_starts, run_by
from gatekeeper_gates._shell.scanner import Redirect, Simple, Token, scan
from gatekeeper_gates._shell.syntax import CommandGroup, Item, parse
from gatekeeper_gates._shell.words import HOLE, PRINTED_WORDS, SOMETHING, filled, is_system_program, program_name

_MOST_FOLDERS = 8
_NOTHING = Launch()
_PACKAGE_RUNNERS = ("npx", "pnpx", "bunx", "uvx", "npm", "pnpm", "yarn", "bun")
ASSIGNERS = ("export", "declare", "typeset", "local", "readonly")
# Variables that change which code a program runs.
_STEERING = (
    r"(PATH|ENV|BASH_ENV|IFS|SHELL|ZDOTDIR|PROMPT_COMMAND|PS4|NODE_OPTIONS|(LD|DYLD|GIT)_\w+|\w*(PAGER|EDITOR))\+?="
)


class Inherited(NamedTuple):
    """What a command inherits from those around it."""

    feeders: tuple[range, ...] = ()
    """The runs whose output reaches it, by position."""
    given: str | None = None
    """The text on its standard input, where that can be told."""
    is_piped: bool = False
    is_redirected: bool = False
    """Its output goes into a file."""
    is_guess: bool = False
    """It stands where a command might, such as behind an unknown program."""
    in_bulk: bool = False
    """It is run for each of many files, by `find`, `xargs` or a loop that reads them."""
    wrappers: tuple[Sequence[str], ...] = ()
    functions: tuple[str, ...] = ()


class Invocation(NamedTuple):
    """One command. With no `program` it only has redirects, or the words of a loop."""

    program: str
    words: Sequence[str]
    redirects: Sequence[Redirect]
    folders: tuple[str, ...]
    """Where it may run, each relative to the call's folder. There are several if a `cd` might have failed."""
    setting: Inherited
    needs_allowing: bool = False
    is_steered: bool = False
    runs_unseen_code: bool = False
    origin: tuple[int, int] = (0, 0)
    """Which of the line's own commands it is or stands in, from 1, and where in the text that starts."""


class TracedScript(NamedTuple):
    runs: list[Invocation]
    doubts: list[str]
    looked_up: dict[str, bool]
    """The names whose being watched decided anything, each with whether it was."""


def trace(command: str | tuple[str, ...], watched: frozenset[str]) -> TracedScript:
    """`watched` names the programs to look for among an unknown program's words. Raises `TooMuch`."""
    tracer = _Tracer(watched)
    if isinstance(command, str):
        tracer.script(command, Inherited())
    else:
        tracer.command(command, (), Inherited())
    return TracedScript(tracer.runs, tracer.effort.doubts, tracer.looked_up)


def is_watched(name: str, watched: frozenset[str]) -> bool:
    return name in watched or name.partition(".")[0] + ".*" in watched


def writes_file(redirect: Redirect) -> bool:
    is_copy = redirect.operator == ">&" and redirect.target.rstrip("-").strip("0123456789") == ""
    is_stream = redirect.target in ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd/" + SOMETHING)
    return ">" in redirect.operator and not is_copy and not is_stream


class _Tracer:
    def __init__(self, watched: frozenset[str]) -> None:
        self.runs: list[Invocation] = []
        self.effort = Effort()
        self.looked_up: dict[str, bool] = {}
        self._watched = watched
        self._variables: dict[str, str] = {}
        self._temporary: dict[str, str] = {}
        """The variables that `mktemp` has set, and nothing else has."""
        self._read: set[str] = set()
        """The variables that `read` has set."""
        self._is_steered = False
        self._folders: tuple[str, ...] = (".",)
        self._left: tuple[str, ...] = ()
        """The folders that `cd` has moved out of."""
        self._output: str | None = None
        self._origin = (0, 0)
        self._is_inside = False

    def script(self, text: str, setting: Inherited) -> None:
        if HOLE in text:
            self.effort.doubts.append("a script held in a variable")
        self._tokens(scan(text, self.effort), setting)

    def _tokens(self, tokens: list[Token], setting: Inherited) -> None:
        self._apart(parse(tokens, self.effort), setting)

    def _apart(self, items: Sequence[Item], setting: Inherited) -> None:
        """Commands in a process of their own, whose `cd` ends with it."""
        before = self._folders, self._left
        self._items(items, setting)
        self._folders, self._left = before

    def _items(self, items: Sequence[Item], setting: Inherited) -> None:
        with self.effort:
            for item in items:
                if isinstance(item, Simple):
                    self._simple(item, setting)
                elif item is not None:
                    self._group(item, setting)
                elif self._left:
                    self._folders = _bounded((*self._folders, *self._left))

    def _group(self, group: CommandGroup, setting: Inherited) -> None:
        if group.kind == "pipeline":
            start, inherited = len(self.runs), setting.feeders
            for stage in group.items:
                self._output = None
                self._apart([stage], setting)
                if isinstance(stage, CommandGroup) and self._output is not None:
                    self._output += "\n" + SOMETHING  # Only its last command's output is known.
                feeders = (*inherited, range(start, len(self.runs)))
                setting = setting._replace(feeders=feeders, given=self._output, is_piped=True)
            return
        if group.kind == "function":
            # Its input is whatever a caller pipes in.
            named = tuple(group.extra.words) if group.extra else ()
            setting = setting._replace(functions=setting.functions + named, is_piped=True)
        elif group.extra is not None:
            setting = self._simple(group.extra, setting)
        (self._apart if group.kind == "subshell" else self._items)(group.items, setting)

    def _simple(self, simple: Simple, outer: Inherited) -> Inherited:
        was_inside, self._is_inside = self._is_inside, True
        if not was_inside:
            self._origin = (self._origin[0] + 1, simple.start)
        setting = self._parts(simple, outer)
        self._is_inside = was_inside
        return setting

    def _parts(self, simple: Simple, outer: Inherited) -> Inherited:
        start, setting = len(self.runs), outer
        for tokens, is_fed in simple.substitutions:
            if not is_fed:
                self._tokens(tokens, outer._replace(is_redirected=False, wrappers=()))
        if len(self.runs) > start:
            setting = setting._replace(feeders=(*setting.feeders, range(start, len(self.runs))))
        for redirect in simple.redirects:
            if redirect.operator.startswith("<<"):
                setting = setting._replace(given=redirect.target, is_piped=redirect.descriptor not in ("", "0"))
            elif writes_file(redirect):
                setting = setting._replace(is_redirected=True)
            elif redirect.operator == "<&" or redirect.target.startswith(("/dev/fd/", "/dev/tcp/", HOLE)):
                setting = setting._replace(is_piped=True)
        fresh = self._set_by_mktemp(simple, self.runs[start:])
        self._assign(simple.assignments)
        if simple.is_run and simple.words:
            self._with_variables(simple, setting)
        elif simple.redirects or simple.words:
            redirects = self._filled_redirects(simple)
            program = "test" if simple.words[:1] == ["[["] else ""
            run = Invocation(program, ["", *simple.words], redirects, self._folders, setting, setting.is_redirected)
            self.runs.append(run._replace(origin=self._origin))
        if fresh is not None:
            self._variables[fresh] = self._temporary[fresh] = f"/tmp/tmp.{fresh}"
        for tokens, is_fed in simple.substitutions:
            if is_fed:
                feeders = (*outer.feeders, range(start, len(self.runs)))
                self._tokens(tokens, outer._replace(feeders=feeders, given=self._output, is_piped=True))
        return setting

    def _set_by_mktemp(self, simple: Simple, substituted: Sequence[Invocation]) -> str | None:
        """The name in `name=$(mktemp ...)`, if the line has not set it before."""
        words = simple.words[1:] if simple.words[:1] in (["export"], ["local"]) else simple.words
        programs = [run.words[0] for run in substituted if run.setting.is_guess == substituted[0].setting.is_guess]
        if len(words) + len(simple.assignments) != 1 or programs != ["mktemp"]:
            return None
        name, _, value = (*simple.assignments, *words)[0].partition("=")
        return name if value in (SOMETHING, PRINTED_WORDS) and name not in self._variables else None

    def _with_variables(self, simple: Simple, setting: Inherited) -> None:
        """A variable set earlier in the line may or may not still hold that value, so both readings are judged."""
        before = self._folders
        typed = simple.words
        if typed[0] == "read":
            self._read.update(typed[1:], ("REPLY",))
        elif self._read and any(not self._read.isdisjoint(re.findall(f"{HOLE}(\\w+)", word)) for word in typed):
            setting = setting._replace(in_bulk=True)
        if self._temporary:
            for word in typed:
                self._temporary.pop(word, None)  # As in `read name`.
            typed = [typed[0], *(each for word in typed[1:] for each in filled(word, self._temporary))]
        self.command(typed, self._filled_redirects(simple), setting)
        if self._variables:
            words = [each for word in simple.words for each in filled(word, self._variables)]
            if words != typed:
                self.effort.spend(sum(map(len, words)) // 20)
                after, self._folders = self._folders, before
                self.command(words, (), setting)
                self._folders = _bounded((*self._folders, *after))

    def _filled_redirects(self, simple: Simple) -> list[Redirect]:
        return [
            Redirect(each.descriptor, each.operator, " ".join(filled(each.target, self._variables)))
            for each in simple.redirects
        ]

    def _assign(self, assignments: Sequence[str]) -> None:
        for assignment in assignments:
            name, _, value = assignment.partition("=")
            self._temporary.pop(name.partition("[")[0].removesuffix("+"), None)
            self._variables[name] = " ".join(filled(value, self._variables))[:1024]
            self._is_steered = self._is_steered or re.match(_STEERING, assignment) is not None
            if name.startswith("GIT_CONFIG_") and "alias." in value.lower():
                self.effort.doubts.append("a git alias held in a variable")

    def command(self, words: Sequence[str], redirects: Sequence[Redirect], setting: Inherited) -> None:
        if not words:
            return
        self.effort.spend(len(words) + len(setting.given or "") // 200)
        program, arguments = program_name(words[0]), words[1:]
        is_unnamed = HOLE in words[0] or has_wildcard(words[0]) or words[0].startswith("=")
        # $HOME and $PWD are read as folders, unless the line makes other use of them.
        is_reused = words[0].startswith(("~", "./.")) and not self._variables.keys().isdisjoint(("HOME", "PWD"))
        if is_unnamed or is_reused or words[0] in ("~", "./."):
            self.effort.doubts.append("a program named by a variable or a wildcard")
        if program == "exec" and any(each.operator.startswith("<<") for each in redirects):
            self.effort.doubts.append("text kept as the input of later commands")
        if words[0] in setting.functions:
            self.effort.doubts.append("a function that calls itself")
        started = launch(program, arguments, setting.given) or _NOTHING
        is_unseen = started.runs_input or started.doubt is not None or any(HOLE in text for text in started.scripts)
        is_seen_through = started.is_wrapper and is_system_program(words[0])
        if started.runs_input and setting.given is None:
            is_seen_through = False
        needs_allowing = not is_seen_through and not setting.is_guess
        folders, is_steered = self._folders, self._is_steered
        self.runs.append(
            Invocation(program, words, redirects, folders, setting, needs_allowing, is_steered, is_unseen, self._origin)
        )
        if started is not _NOTHING:
            self._launched(started, words, setting)
        elif program in ("cd", "pushd", "popd"):
            target = next((word for word in arguments if word == "-" or not word.startswith("-")), "~")
            self._move(None if program == "popd" or target == "-" else target)
        elif program in ASSIGNERS:
            self._assign([word for word in arguments if "=" in word])
        elif not is_known(program) and not is_launcher(program):
            if (inside := run_by(program, arguments)) is not None:
                self._launched(inside, words, setting)
            if not setting.is_guess:
                self._guess(program, arguments, setting)
        if not started.is_wrapper:
            self._output = _printed(program, arguments, setting.given)

    def _launched(self, started: Launch, words: Sequence[str], setting: Inherited) -> None:
        doubts, before = len(self.effort.doubts), (self._folders, self._left)
        inner = setting._replace(is_guess=setting.is_guess or started.is_guess, wrappers=(), functions=())
        if program_name(words[0]) in ("find", "xargs", "gxargs", "parallel"):
            inner = inner._replace(in_bulk=True)
        self._assign([*started.assignments, *(f"{at}={word}" for at, word in enumerate(started.parameters[:10]))])
        if started.folder:
            self._move(started.folder)
        with self.effort:
            for command in started.commands:
                self.command(command, (), inner._replace(wrappers=(*setting.wrappers, words)))
            for script in started.scripts:
                self.script(script, inner)
            if started.runs_input and setting.given is not None:
                self.script(setting.given, inner._replace(given=None, is_piped=False))
        if started.runs_input and setting.is_piped:
            self.effort.doubts.append("a shell that reads a pipe")
        if started.doubt is not None:
            self.effort.doubts.append(started.doubt)
        if started.is_guess:
            del self.effort.doubts[doubts:]
        if program_name(words[0]) not in ("builtin", "command", "time"):
            self._folders, self._left = before

    def _guess(self, program: str, arguments: Sequence[str], setting: Inherited) -> None:
        """An unknown program may be a wrapper, so any of its words may start a command."""
        doubts, before = len(self.effort.doubts), (self._folders, self._left)
        for position in possible_starts(program, arguments):
            word = arguments[position]
            if "@" in word and program in _PACKAGE_RUNNERS:
                word = word.rpartition("@")[0] or word  # As in `npx prisma@latest`.
            name = program_name(word)
            if is_launcher(name) or is_runner(name) or self.looked_up.setdefault(name, is_watched(name, self._watched)):
                self.command([word, *arguments[position + 1 :]], (), setting._replace(is_guess=True))
        del self.effort.doubts[doubts:]
        self._folders, self._left = before

    def _move(self, target: str | None) -> None:
        """With no target, go back to an earlier folder."""
        moved = self._left or [SOMETHING] if target is None else [joined(each, target) for each in self._folders]
        self._left = _bounded((*self._folders, *self._left))
        if any(len(folder) > 1024 for folder in moved):
            self.effort.doubts.append("more changes of folder than can be followed")
            moved = [SOMETHING]
        self._folders = _bounded(moved)


def joined(folder: str, path: str) -> str:
    return path if folder == "." or path.startswith(("/", "~", HOLE)) or path[1:2] == ":" else f"{folder}/{path}"


def _bounded(folders: Sequence[str]) -> tuple[str, ...]:
    """The latest folders, and the first."""
    distinct = tuple(dict.fromkeys(folders))
    return distinct if len(distinct) <= _MOST_FOLDERS else (*distinct[: _MOST_FOLDERS - 1], distinct[-1])


def _printed(program: str, arguments: Sequence[str], given: str | None) -> str | None:
    if program in ("echo", "printf"):
        start = next((at for at, word in enumerate(arguments) if word not in ("-n", "-e", "-E", "-ne", "--")), 0)
        has_format = program == "printf" and "%" in "".join(arguments[start : start + 1])
        text = "\n".join(arguments[start + 1 :]) if has_format else " ".join(arguments[start:])
        return unescape(text) if "\\" in text and HOLE not in text else text
    if program == "find":
        is_plain = not any(word.startswith(("-printf", "-exec", "-ok", "-ls")) for word in arguments)
        return "\n".join(found_by(arguments)) if is_plain else None
    operands = [word for word in arguments if not word.startswith("-") and not word.isdigit()]
    if program == "ls" and operands:
        return "\n".join(operands)
    if given is None or program not in ("cat", "tee", "sort", "uniq", "head", "tail", "grep"):
        return None
    is_changed = program == "grep" and any(word[:1] == "-" and word.strip("-viEFz") for word in arguments)
    adds_files = program != "tee" and len(operands) > (program == "grep")
    return f"{given}\n{SOMETHING}" if adds_files or is_changed else given
