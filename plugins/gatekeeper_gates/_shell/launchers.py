"""Programs that run other commands, and where in their arguments those commands are."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

from gatekeeper_gates._shell.finding import found_by
from gatekeeper_gates._shell.programs import SHELLS, git_subcommand, sort_arguments
from gatekeeper_gates._shell.words import HOLE, PRINTED_WORDS, SOMETHING, SPLIT_END, names


class Launch(NamedTuple):
    """What one command would start."""

    commands: Sequence[Sequence[str]] = ()
    scripts: Sequence[str] = ()
    is_wrapper: bool = False
    """It does nothing else that a rule needs to allow."""
    runs_input: bool = False
    """It runs its standard input as shell commands."""
    is_guess: bool = False
    """The commands may run elsewhere, later, or not at all."""
    doubt: str | None = None
    folder: str | None = None
    assignments: Sequence[str] = ()
    parameters: Sequence[str] = ()


# For each wrapper: its options that take a value, and how many operands come before the command.
_WRAPPERS = {
    "sudo": ("-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --close-from --chdir --chroot "
             "--command-timeout --other-user --role --type", 0),
    "doas": ("-u -C", 0),
    "pkexec": ("--user", 0),
    "env": ("-u -C -S -P -a --unset --chdir --split-string --argv0", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n --class --classdata", 0),
    "time": ("-f -o --format --output", 0),
    "exec": ("-a", 0),
    "stdbuf": ("-i -o -e --input --output --error", 0),
    "caffeinate": ("-t -w", 0),
    "chroot": ("--userspec --groups", 1),
    "chrt": ("", 1),
    "taskset": ("", 1),
    "flock": ("-w -E -c --timeout --wait --conflict-exit-code --command", 1),
    "watch": ("-n -q --interval --equexit", 0),
    "xargs": ("-a -d -E -I -J -L -n -P -R -S -s --arg-file --delimiter --max-args --max-procs --max-chars "
              "--process-slot-var", 0),
    **dict.fromkeys(names("nohup command builtin setsid busybox toybox unbuffer noglob nocorrect chronic"), ("", 0)),
}  # fmt: skip
_WRAPPERS |= {"g" + name: _WRAPPERS[name] for name in ("timeout", "env", "nice", "xargs", "time")}
_SSH_VALUED = "-b -B -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w"
_GIT_RUNS = names("pager editor sshcommand fsmonitor external askpass helper command cmd textconv clean smudge program")
_LOGIN = names("-s -i --shell --login")
STANDARD_INPUT = ("-", "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0")


def launch(program: str, words: Sequence[str], given: str | None) -> Launch | None:
    """What `program` starts with these arguments. `given` is the text on its standard input, if that is known."""
    if program in SHELLS:
        return _shell(words)
    if program in _WRAPPERS:
        return _wrapper(program, words, given)
    return _OTHERS[program](words) if program in _OTHERS else None


def is_launcher(program: str) -> bool:
    return program in SHELLS or program in _WRAPPERS or program in _OTHERS


def _leading_options(words: Sequence[str], takes_value: str) -> tuple[dict[str, str], list[str]]:
    """The options before the first operand, and the words from there on."""
    options: dict[str, str] = {}
    valued, at = takes_value.split(), 0
    # What env's -S holds comes before the words that follow it.
    last = {"--", "-S", "--split-string"} if "--split-string" in valued else {"--"}
    while at < len(words) and words[at].startswith("-") and not any(name in options for name in last):
        word, at = words[at], at + 1
        if word.startswith("--"):
            name, equals, value = word.partition("=")
            name = next((option for option in valued if len(name) > 2 and option.startswith(name)), name)
        else:
            end = next((end for end, letter in enumerate(word) if "-" + letter in valued), len(word) - 1)
            options |= {"-" + letter: "" for letter in word[1:end]}
            name, equals, value = "-" + word[end], "", word[end + 1 :]
        if name in valued and not (equals or value) and at < len(words):
            value, at = words[at], at + 1
        options[name] = value
    return options, list(words[at:])


def _wrapper(program: str, words: Sequence[str], given: str | None) -> Launch | None:
    valued, operands = _WRAPPERS[program]
    program = program.removeprefix("g")
    options, rest = _leading_options(words, valued)
    rest = rest[operands:]
    if rest[:1] == ["--"]:
        del rest[0]
    doubt = "a wrapper's option held in a variable" if SPLIT_END in "".join(words[: len(words) - len(rest)]) else None
    if program == "command" and options.keys() & {"-v", "-V"}:
        return None
    if program == "env" and (line := options.get("-S", options.get("--split-string"))) is not None:
        return Launch(scripts=["env " + line.replace("\\_", " ") + _quoted(rest)], is_wrapper=True)
    if program == "flock" and rest[:1] in (["-c"], ["--command"]):
        return Launch(scripts=rest[1:2], is_wrapper=True)
    if program == "watch" and not options.keys() & {"-x", "--exec"}:
        return Launch(scripts=[" ".join(rest)], is_wrapper=True)
    if program == "xargs":
        return Launch(_xargs_commands(words, options, rest or ["echo"], given), is_wrapper=True)
    count = next((at for at, word in enumerate(rest) if "=" not in word), len(rest))
    count = count if program in ("env", "sudo", "time") else 0
    if not rest[count:]:
        starts_shell = program == "chroot" or (program in ("sudo", "doas") and options.keys() & _LOGIN)
        return Launch(runs_input=True) if starts_shell else None
    folder = options.get("--chdir") or options.get({"env": "-C", "sudo": "-D"}.get(program, ""))
    is_wrapper = not (program == "time" and options.keys() & {"-o", "--output"}) and program != "chroot"
    if program == "sudo" and options.keys() & _LOGIN and len(rest) == 1:
        return Launch(scripts=rest, is_wrapper=True)
    return Launch([rest[count:]], is_wrapper=is_wrapper, doubt=doubt, folder=folder, assignments=rest[:count])


def _quoted(words: Sequence[str]) -> str:
    return "".join(" '" + word.replace("'", "'\\''") + "'" for word in words)


def _xargs_commands(
    words: Sequence[str], options: dict[str, str], command: list[str], given: str | None
) -> list[list[str]]:
    mark = options.get("-I") or options.get("-J") or options.get("--replace")
    if not mark and options.keys() & {"-i", "--replace"}:
        mark = next((word[2:] for word in words if word.startswith("-i")), "") or "{}"
    is_told = given is not None and not options.keys() & {"-a", "--arg-file", "-d", "--delimiter"}
    if not mark:
        return [[*command, *(given or "").split(), *(() if is_told else (PRINTED_WORDS,))]]
    # Inside a longer word, such as a script, the mark is left to stand for a file name.
    unknown = [SOMETHING if word == mark or (at == 0 and mark in word) else word for at, word in enumerate(command)]
    lines = given.splitlines()[:8] if given and len(given) < 4096 else []
    told = [[word.replace(mark, line) for word in command] for line in lines]
    return told if is_told and 0 < len(lines) < 8 and mark not in command[0] else [unknown, *told]


def _shell(words: Sequence[str]) -> Launch | None:
    letters, at = "", 0
    while at < len(words) and words[at].startswith(("-", "+")):
        word, at = words[at], at + 1
        if word in ("-", "--"):
            break
        if word in ("--version", "--help"):
            return None
        if word.startswith("--command"):
            return Launch(scripts=[word.partition("=")[2] or "".join(words[at : at + 1])], is_wrapper=True)
        if word.startswith("--"):
            at += word in ("--rcfile", "--init-file")
        else:
            letters += word[1:]
            at += word.count("o") + word.count("O")
    if HOLE in letters:
        return Launch(scripts=words[at : at + 1], doubt="a shell's option held in a variable")
    if "c" in letters:
        is_plain = not any(word in ("--rcfile", "--init-file") for word in words[:at])
        return Launch(scripts=words[at : at + 1] or [SOMETHING], is_wrapper=is_plain, parameters=words[at + 1 :])
    return _source(words[at:]) if words[at:] and "s" not in letters else Launch(runs_input=True, is_wrapper=True)


def _source(words: Sequence[str]) -> Launch | None:
    file = next((word for word in words if word != "--"), "")
    if file in STANDARD_INPUT:
        return Launch(runs_input=True, is_wrapper=True)
    if file.startswith(("/dev/fd/", "/proc/self/fd/")) or (file.startswith(HOLE) and "/" not in file):
        return Launch(doubt="a script that is made as it runs")
    return None


def _command_option(words: Sequence[str]) -> Launch:
    """`su`, `runuser` and `script`, which take a command line after `-c`."""
    for at, word in enumerate(words):
        name, equals, value = word.partition("=")
        if name in ("--command", "--session-command") or (word[:1] == "-" != word[1:2] and word.endswith("c")):
            return Launch(scripts=[value] if equals else words[at + 1 : at + 2])
        if word.startswith("-c") or word == "--":
            return Launch(scripts=[word[2:]]) if word[2:] else Launch([words[at + 1 :]])
    return Launch([words[2:]] if words[2:] else (), runs_input=True, is_guess=bool(words[2:]))


def _find(words: Sequence[str]) -> Launch:
    commands: list[list[str]] = []
    found, is_open = found_by(words)[:16], False
    for at, word in enumerate(words):
        if not is_open:
            is_open = word in ("-exec", "-execdir", "-ok", "-okdir")
            commands += [[]] if is_open else []
        elif word == ";" or (word == "+" and words[at - 1] == "{}"):
            is_open = False
        elif not commands[-1] and "{}" in word:
            commands[-1].append(SOMETHING)
        else:
            commands[-1] += found if word == "{}" else [word]
    return Launch(commands)


def _git(words: Sequence[str]) -> Launch:
    at = git_subcommand(words)
    subcommand, rest = "".join(words[at : at + 1]), words[at + 1 :]
    scripts, doubt = [], None
    for option, setting in pairwise(words[: at + 1]):
        if option.startswith("--config-env") and "alias." in (option + setting).lower():
            doubt = "a git alias held in a variable"
        key, _, value = setting.partition("=")
        if option == "-c" and key.lower().startswith("alias."):
            is_called = key[6:].lower() == subcommand.lower()
            scripts.append(_alias(value) + (_quoted(rest) if is_called else ""))
            doubt = doubt if is_called else "a git alias"
        elif option == "-c" and (key.rpartition(".")[2].lower() in _GIT_RUNS or HOLE in key):
            scripts.append(SOMETHING if HOLE in key else value.removeprefix("!"))
    if subcommand == "rebase":
        scripts += [value for flag, value in sort_arguments("git", words).values if flag == "-x"]
    elif subcommand == "submodule" and "foreach" in rest:
        scripts.append(" ".join(_leading_options(rest[rest.index("foreach") + 1 :], "")[1]))
    elif subcommand == "bisect" and "run" in rest[:1]:
        scripts.append(_quoted(rest[1:]))
    elif subcommand == "config" and not scripts and not doubt:
        aliases = [_alias(value) for key, value in pairwise(rest) if key.startswith("alias.")]
        return Launch(scripts=aliases, is_guess=True)
    return Launch(scripts=scripts, doubt=doubt)


def _alias(value: str) -> str:
    return value[1:] if value.startswith("!") else "git " + value


def _ssh(words: Sequence[str]) -> Launch:
    remote = _leading_options(_leading_options(words, _SSH_VALUED)[1][1:], _SSH_VALUED)[1]
    return Launch(scripts=[" ".join(remote)], runs_input=not remote, is_guess=True)


def _windows_shell(words: Sequence[str]) -> Launch:
    """Their languages are not bash, but a plain command reads the same."""
    from gatekeeper_gates._shell.powershell import as_bash

    lowered = [word.lower() for word in words]
    if any(word in ("-e", "-ec") or word.startswith("-enc") for word in lowered):
        return Launch(doubt="an encoded command")
    start = next((at + 1 for at, word in enumerate(lowered) if word in ("-c", "-command", "/c", "/k")), 0)
    line = " ".join(words[start:])
    return Launch(scripts=[line.replace("\\", "/"), as_bash(line)], is_guess=True)


_OTHERS: dict[str, Callable[[Sequence[str]], Launch | None]] = {
    "eval": lambda words: Launch(scripts=[" ".join(words)], doubt="eval"),
    "trap": lambda words: Launch(scripts=_leading_options(words, "")[1][:-1][:1]),
    "alias": lambda words: (
        Launch(scripts=values, doubt="an alias")
        if (values := [word.partition("=")[2] for word in words if "=" in word])
        else None
    ),
    "hash": lambda words: Launch(doubt="a renamed program") if "-p" in words else None,
    "find": _find,
    "git": _git,
    "ssh": _ssh,
    "parallel": lambda words: Launch([words[at:] for at in range(min(len(words), 8))], words, is_guess=True),
    **dict.fromkeys(("source", "."), _source),
    **dict.fromkeys(("su", "runuser", "script"), _command_option),
    **dict.fromkeys(("powershell", "pwsh", "cmd"), _windows_shell),
}
