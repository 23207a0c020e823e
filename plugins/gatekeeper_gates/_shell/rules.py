"""Rules, which are commands as typed, and whether a command matches one."""

import re
import shlex
from collections.abc import Hashable, Sequence
from functools import cached_property
from posixpath import normpath

from gatekeeper.plugin import SettingError
from gatekeeper_gates._files.wildcards import alternatives, fits
from gatekeeper_gates._shell.programs import SUBCOMMAND_PROGRAMS, Arguments, sort_arguments
from gatekeeper_gates._shell.words import HOLE, SPLIT_END, program_name

_HINT = 'write one command as typed, like "git push --force"; deny and ask also take "curl | sh"'
_OPERATORS = frozenset(("&&", ";", "&", ">", ">>", "<"))
_REGULAR = r"""^\^|\$$|\\[sSbwd](?![A-Za-z0-9])|\\b\w+\\b|\.\+|(^|\s)\.\*|\.\*-|^[^'"]*[()]"""


class CommandRule:
    """One command, or with `source` the receiving end of a pipe."""

    def __init__(self, written: str, words: list[str], source: "CommandRule | None" = None) -> None:
        self.written = written
        self.is_exception = written.startswith("!")
        # A bare * stands for any words, and a rule passes over other words anyway.
        self.words = [words[0], *(word for word in words[1:] if word != "*")] if "*" in words else words
        self._skips_subcommand = words[1:2] == ["*"]
        self.source = source
        self.program = program_name(words[0])

    @cached_property
    def _wanted(self) -> Arguments:
        # After one-letter flags, as in -rf*, a star adds nothing.
        words = [word.rstrip("*") if word[:1] == "-" != word[1:2] else word for word in self.words[1:]]
        return sort_arguments(self.program, ["*", *words] if self._skips_subcommand else words)

    @cached_property
    def subcommand(self) -> str | None:
        """The plain word that it wants as the subcommand, if any."""
        first = self._wanted.operands[0] if self.program in SUBCOMMAND_PROGRAMS and self._wanted.operands else "*"
        return None if "*" in first or "/" in first else first

    @property
    def meaning(self) -> Hashable:
        """Equal for two ways to write one rule."""
        return tuple(self.words), self._skips_subcommand, self.source and self.source.meaning

    def is_prefix_of(self, words: Sequence[str]) -> bool:
        return len(words) >= len(self.words) and all(
            wanted == word or (position > 0 and _is_pattern(wanted) and HOLE not in word and _fits(wanted, word))
            for position, (wanted, word) in enumerate(zip(self.words, words, strict=False))
        )

    def match(self, words: Sequence[str], arguments: Arguments, given: str | None) -> bool | None:
        """Whether a command of this rule's program matches. None if that depends on a variable."""
        has_flags = self._has_flags(words, arguments)
        if not has_flags and not _may_hide_flags(words):
            return False
        values = [value for _, value in arguments.values]
        has_words = self._has_words(arguments, [*values, given] if given else values)
        return has_words if has_flags or has_words is False else None

    def spares(self, words: Sequence[str], arguments: Arguments) -> bool:
        """Whether an exception surely holds, which it does not for `--dry-run=false`."""
        wanted = self._wanted
        is_undone = (
            "false" in arguments.operands
            or any(f"--no-{flag[2:]}" in arguments.flags for flag in wanted.flags)
            or any(each[0] in wanted.flags and each not in wanted.values for each in arguments.values)
        )
        return not is_undone and wanted.flags <= arguments.flags and self.match(words, arguments, None) is True

    def _has_flags(self, words: Sequence[str], arguments: Arguments) -> bool:
        wanted, abbreviations = self._wanted, arguments.abbreviations
        for flag in wanted.flags - arguments.flags:
            if "*" in flag and any(fits(flag, typed) for typed in (*arguments.flags, *words[1:])):
                continue
            if not (abbreviations and any(len(start) > 2 and flag.startswith(start) for start in abbreviations)):
                return False
        if not wanted.values:
            return True
        typed_values = (*(value for _, value in arguments.values), *arguments.operands)
        return all(any(_same(value, word) for word in typed_values) for _, value in wanted.values)

    def _has_words(self, arguments: Arguments, loose: list[str]) -> bool | None:
        operands, position = arguments.operands, 0
        outcome: bool | None = True
        for number, wanted in enumerate(self._wanted.operands):
            if wanted == "*":
                continue
            is_subcommand = number == 0 and self.program in SUBCOMMAND_PROGRAMS
            end = arguments.subcommands if is_subcommand else len(operands)
            found = next((at for at in range(position, end) if _same(wanted, operands[at])), None)
            if found is not None:
                position = found + 1
            elif not is_subcommand and any(_same(wanted, text) for text in loose):
                continue
            elif not _is_pattern(wanted) and _may_be(
                wanted, operands[position : end if is_subcommand else position + 1]
            ):
                outcome, position = None, position + 1
            else:
                return False
        return outcome


def sure_subcommand(arguments: Arguments) -> str | None:
    """The word in the subcommand's place, if it can be no other. Then no rule for another `subcommand` matches."""
    return arguments.operands[0] if arguments.subcommands == 1 and arguments.operands[0].isalpha() else None


def parse_rules(setting: str, rules: Sequence[str]) -> list[CommandRule]:
    """Raises `SettingError`."""
    parsed = []
    for position, rule in enumerate(rules):
        hint = _HINT
        try:
            text = rule.strip().removeprefix("!")
            if text.endswith(")") and text.partition("(")[0].isidentifier():
                hint = f'leave out the tool\'s name: "{text.partition("(")[2][:-1]}"'
                raise ValueError("it names a tool")
            if _is_regular_expression(text):
                hint = f"{_HINT}. * is the wildcard; for a regular expression, use an argument_pattern gate"
                raise ValueError("it looks like a regular expression")
            if setting == "allow" and (rule.startswith("!") or "*" in text.rstrip("* ").split() or text[:1] == "*"):
                hint = "an allow rule is the first words of a command"
                raise ValueError("it has an exception, or a * before its end")
            texts = alternatives(text)
            if text.endswith(":*" if setting == "allow" else (":*", ".*")) and text[-3:-2] not in (" ", "/", ""):
                texts += alternatives(text[:-2])  # `git push:*` covers `git push` itself.
            parsed += [_parse(rule.strip(), each, pipes=setting != "allow") for each in texts]
        except (ValueError, OverflowError) as failure:
            problem = f"'{rule}' is not a usable rule: {str(failure).lower() or 'it has too many alternatives'}"
            raise SettingError((setting, position), problem, hint) from None
    if parsed and all(rule.is_exception for rule in parsed):
        raise SettingError(setting, f"'{setting}' has only exceptions", "add the rules that they are taken from")
    return parsed


def _is_regular_expression(text: str) -> bool:
    # Most rules have none of the marks, and a hook is spared compiling the pattern.
    has_mark = any(map(f" {text}".__contains__, ("^", "$", "\\", "(", ".+", " .*", ".*-")))
    return has_mark and re.search(_REGULAR, text) is not None


def _parse(written: str, text: str, *, pipes: bool) -> CommandRule:
    is_quoted = "'" in text or '"' in text or "\\" in text
    words = shlex.split(text) if is_quoted else text.replace("|", " | ").split()
    if "$" in text:
        words = [word.replace("${HOME}", "~").replace("$HOME", "~") for word in words]
    if not words or not words[0]:
        raise ValueError("it is empty")
    if not _OPERATORS.isdisjoint(words) or words.count("|") > pipes or "|" in (words[0], words[-1]):
        raise ValueError("it is not one command")
    if "|" not in words:
        return CommandRule(written, words)
    cut = words.index("|")
    return CommandRule(written, words[cut + 1 :], CommandRule(written, words[:cut]))


def _is_pattern(word: str) -> bool:
    return "*" in word


def _fits(pattern: str, word: str) -> bool:
    if not pattern.endswith(("/*", "/[*]")) or "://" in pattern:
        return fits(pattern, word)
    path = _tidy(word)
    # Nearly everything lies somewhere below these folders, so there the star is one name, as at a prompt.
    is_shallow = pattern.rpartition("/")[0].rpartition("/")[2].lower() in ("", "~", "home", "users")
    return fits(_tidy(pattern), path) and not (is_shallow and path.count("/") > pattern.count("/"))


def _same(wanted: str, word: str) -> bool:
    if _is_pattern(wanted):
        return _fits(wanted.lower(), " ".join(word.lower().split()))
    return wanted == word or (("/" in word or "/" in wanted) and _tidy(wanted) == _tidy(word))


def _tidy(path: str) -> str:
    return normpath(path).replace("//", "/") if path and HOLE not in path else path


def _may_be(wanted: str, words: Sequence[str]) -> bool:
    """Whether a variable or a wildcard could turn one of `words` into `wanted`."""
    for word in words:
        if HOLE in word:
            ending = word.replace(SPLIT_END, "\2").rpartition("\2")[2]
            if wanted.startswith(word.partition(HOLE)[0]) and wanted.endswith(ending):
                return True
        elif len(word) < 256 and wanted.isalpha() and fits(word, wanted):
            return True
    return False


def _may_hide_flags(words: Sequence[str]) -> bool:
    """Whether a variable stands where options do. One that is quoted, or comes last, is taken for an operand."""
    if HOLE not in "".join(words):
        return False
    for position, word in enumerate(words[1:], 2):
        if word == "--":
            break
        if word.startswith("-") and HOLE in word.partition("=")[0]:
            return True
        is_value = words[position - 2] in ("-C", "-m") or (words[position - 2] in ("-b", "-c") and words[0] == "git")
        spreads = word[1:2] in ("@", "*") or (position < len(words) and (SPLIT_END in word or word[1:2].isdigit()))
        if word.startswith(HOLE) and spreads and "/" not in word and not is_value:
            return True
    return False
