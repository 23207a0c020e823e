"""Command lines on each side of a shell gate's rules. They are guesses, for probes."""

from collections.abc import Iterator
from shlex import quote

from gatekeeper_gates._shell.judging import ShellRules
from gatekeeper_gates._shell.rules import CommandRule

_USES = {"paths": ("ls", "cat"), "reads": ("cat",), "writes": ("touch",), "overwrites": ("tee",), "deletes": ("rm -r",)}


def sample_commands(rules: ShellRules) -> Iterator[str]:
    named = [rule for each in rules.commands.values() for rule in each]
    yield from map(_typed, named)
    for setting, globs in rules.globs.items():
        for program in _USES[setting.partition("_")[2]]:
            yield from (f"{program} {_quoted(path)}" for path in globs.samples())
    yield from ("unlisted", "echo hello", "$UNKNOWN")
    for exception in (rule for rule in named if rule.is_exception):
        alike = (rule for rule in named if rule.program == exception.program and not rule.is_exception)
        yield from (_typed(exception, *(word for word in rule.words if word not in exception.words)) for rule in alike)
    yield from (_typed(rule, "x") for rule in named)


def sample_folders(rules: ShellRules) -> list[str]:
    """Absolute ones, which need no working folder."""
    paths = ["scratch", *rules.globs["ask_deletes"].samples()[:4]]
    return [_quoted(path if path.startswith("/") else f"/{path}") for path in paths]


def _typed(rule: CommandRule, *more: str) -> str:
    line = " ".join(_quoted(word.replace("*", "x")) for word in (*rule.words, *more))
    return line if rule.source is None else f"{_typed(rule.source)} | {line}"


def _quoted(word: str) -> str:
    """A leading ~ is left for the shell."""
    return word if quote(word.replace("~", "x")) == word.replace("~", "x") else quote(word)
