"""Programs that are no plain wrappers: those that take a quoted command line, and those that take no command."""

from collections.abc import Iterator, Sequence

from gatekeeper_gates._shell.launchers import Launch
from gatekeeper_gates._shell.words import names, program_name

# The options whose value is a command line. With none listed, any operand may be one.
_RUNNERS = {
    **dict.fromkeys(("npx", "npm"), "-c --call"),
    **dict.fromkeys(("fly", "flyctl"), "-C --command"),
    "nix-shell": "--run --command",
    "nodemon": "-x --exec",
    "vagrant": "-c --command",
    "gcloud": "--command",
    "ansible": "-a --args",
    **dict.fromkeys(names("tmux screen concurrently hyperfine watchexec entr sg heroku adb wsl pnpm uv"), ""),
}
_ELSEWHERE = names("fly flyctl vagrant gcloud ansible")
_TESTERS = names("pytest py.test unittest jest vitest mocha rspec phpunit ctest make gmake ninja gradle gradlew mvn")
_TOOLCHAINS = names("go cargo npm pnpm yarn bun deno dotnet mix swift pip pip3")
_OWN_WORK = names("test t bench build check vet install add list show")
_SELECTORS = names("-k -t -g -m -run --grep --filter")


def is_runner(program: str) -> bool:
    return program in _RUNNERS


def run_by(program: str, words: Sequence[str]) -> Launch | None:
    if program not in _RUNNERS:
        return None
    if program == "uv":
        return Launch([["python", "-"]]) if "run" in words and _first_operand(words, after="run") == "-" else None
    if program == "npm" and len(words) > 2 and words[0] in ("run", "run-script"):
        # A script that takes arguments is often named after the program that it starts.
        return Launch([[word for word in words[1:] if word != "--"]], is_guess=True)
    if program == "pnpm" and not {"-c", "--shell-mode"} & set(words):
        return None
    options = _RUNNERS[program].split()
    if not options:
        return Launch(scripts=[word for word in words if len(word.split(None, 1)) > 1], is_guess=True)
    scripts: list[str] = []
    for at, word in enumerate(words):
        name, equals, value = word.partition("=")
        if name in options:
            scripts += [value] if equals else words[at + 1 : at + 2]
        is_value = at > 0 and words[at - 1] in ("-p", "--package", "-w", "--workspace", *options)
        is_operand = word == "--" or not (word.startswith("-") or is_value or word in ("exec", "x"))
        if is_operand and program in ("npx", "npm"):
            break  # Later options belong to the package's program, as in `npx jest -c FILE`.
    return Launch(scripts=scripts, is_guess=program in _ELSEWHERE)


def _first_operand(words: Sequence[str], after: str) -> str | None:
    valued = ("--with", "--python", "-p", "--project", "--directory")
    for at in range(words.index(after) + 1, len(words)):
        if (words[at] == "-" or not words[at].startswith("-")) and words[at - 1] not in valued:
            return words[at]
    return None


def possible_starts(program: str, words: Sequence[str]) -> Iterator[int]:
    """Where among a program's arguments a command could start. The names of tests and targets are not commands."""
    if _takes_no_command(program, words[:2]):
        return
    follows_tester = False
    for at, word in enumerate(words):
        previous = words[at - 1] if at else program
        if _takes_no_command(program_name(word), words[at + 1 : at + 3]):
            yield at
            if previous in ("run", "exec", "-m", "npx", "bunx", "uvx", "pnpm", "yarn"):
                return
            follows_tester = True
        elif not (follows_tester and previous in _SELECTORS):
            yield at


def _takes_no_command(program: str, first: Sequence[str]) -> bool:
    if program not in _TOOLCHAINS or not first:
        return program in _TESTERS
    return first[0] in _OWN_WORK or (first[0] == "run" and (program == "npm" or first[-1].startswith("test")))
