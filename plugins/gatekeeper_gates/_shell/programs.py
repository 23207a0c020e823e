"""What is known of common programs' options, so that one rule covers every way to spell them."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from gatekeeper_gates._shell.words import HOLE, PRINTED_WORDS, names

SHELLS = names("sh bash zsh dash ksh ash mksh rbash csh tcsh fish")
SUBCOMMAND_PROGRAMS = names(
    "git gh docker podman kubectl oc helm npm pnpm yarn bun cargo go pip uv poetry terraform tofu pulumi systemctl "
    "brew apt apt-get"
)
"""Their first operand is a subcommand, so the same word further on is only an argument."""
_WHOLE_WORD_OPTIONS = names("find terraform tofu go java openssl sqlite3 remove-item")
_BARE_FILES = names(
    "Makefile GNUmakefile Dockerfile Containerfile Gemfile Rakefile Pipfile Procfile Jenkinsfile Vagrantfile Justfile "
    "Brewfile Podfile LICENSE COPYING NOTICE README CHANGELOG CHANGES AUTHORS CODEOWNERS VERSION BUILD WORKSPACE"
)
_KEEPING_CHECKOUTS = names("-b -B --orphan -t --track --detach")
_VERSION_ENDINGS = names("x rc dev post alpha beta final release ga lts")

GIT_VALUED = names("-C -c --git-dir --work-tree --namespace --config-env --super-prefix --attr-source")

# Spellings joined by "=" are one option. A final ":" means that it takes a value, and "X>a+b" that X is a with b.
_OWNER = "-R=--recursive -f=--silent=--quiet -v=--verbose"
_CONTAINERS = "-f=--force -a=--all -v=--volumes=--volume"
_OPTIONS = {
    "rm": "-r=-R=--recursive -f=--force -d=--dir -v=--verbose",
    "cp": "-r=-R=--recursive -f=--force -a=--archive -n=--no-clobber -t=--target-directory: -S=--suffix:",
    "mv": "-f=--force -n=--no-clobber -t=--target-directory: -S=--suffix:",
    "ln": "-s=--symbolic -f=--force -t=--target-directory: -S=--suffix:",
    "install": "-t=--target-directory: -m=--mode: -o=--owner: -g=--group:",
    "mkdir": "-p=--parents -m=--mode:",
    "chmod": _OWNER,
    "chown": _OWNER,
    "chgrp": _OWNER,
    "sed": "-i=--in-place=-I -e=--expression: -f=--file: -n=--quiet=--silent",
    "grep": "-r=-R=--recursive -e=--regexp: -f=--file: -A: -B: -C: -m:",
    "rg": "-e=--regexp: -f=--file: -g=--glob: -t=--type: -A: -B: -C: -m:",
    "rsync": "-r=--recursive -a=--archive -n=--dry-run -e=--rsh: --delete=--del",
    "shred": "-u=--remove -f=--force -z=--zero",
    "kill": "-9=-KILL=-SIGKILL",
    "crontab": "-r=--remove",
    "curl": "-X=--request: -d=--data: -o=--output: -T=--upload-file: -F=--form: -H=--header: -u=--user: "
    "-k=--insecure -O=--remote-name -L=--location -s=--silent -f=--fail",
    "wget": "-O=--output-document: -q=--quiet -r=--recursive",
    "psql": "-c=--command: -f=--file: -d=--dbname:",
    "mysql": "-e=--execute:",
    "mariadb": "-e=--execute:",
    "npm": "-g=--global -f=--force -y=--yes",
    "pip": "-U=--upgrade -r=--requirement: -e=--editable: -y=--yes",
    "docker": _CONTAINERS,
    "podman": _CONTAINERS,
    "yq": "-i=--inplace=--in-place -o=--output-format: -p=--input-format:",
    "sort": "-o=--output:",
    "kubectl": "-n=--namespace: -A=--all-namespaces -f=--filename: -l=--selector: --all",
    "gh": "-X=--method: -R=--repo: -y=--yes",
    "git": "-f=--force -q=--quiet -v=--verbose",
    "git push": "-d=--delete -n=--dry-run -u=--set-upstream -o=--push-option: --force-with-lease --all --tags",
    "git add": "-A=--all -u=--update -n=--dry-run -p=--patch",
    "git commit": "-a=--all -n=--no-verify -m=--message: -F=--file: -s=--signoff",
    "git clean": "-n=--dry-run -e=--exclude: -i=--interactive",
    "git branch": "-d=--delete -m=--move -D>-d+-f -M>-m+-f -r=--remotes -a=--all",
    "git tag": "-d=--delete -m=--message: -a=--annotate",
    "git checkout": "-b: -B: --orphan: -p=--patch",
    "git switch": "-f=--force=--discard-changes -c=--create: -C=--force-create:",
    "git restore": "-S=--staged -W=--worktree -s=--source:",
    "git rebase": "-i=--interactive -x=--exec:",
    "git stash": "-m=--message: -u=--include-untracked -a=--all",
    "git update-ref": "-d=--delete",
}


class Arguments(NamedTuple):
    """A command's words, sorted. Each flag has one spelling, whichever was typed."""

    flags: frozenset[str]
    abbreviations: frozenset[str]
    """Long options that are not known, and so may be the start of another."""
    operands: list[str]
    values: list[tuple[str, str]]
    """Each value that belongs to an option, after its flag."""
    subcommands: int
    """How many of the first operands could be the subcommand, the others being values of global options."""


@cache
def _options(*scopes: str) -> tuple[dict[str, list[str]], frozenset[str]]:
    meanings: dict[str, list[str]] = {}
    valued: set[str] = set()
    for entry in " ".join(_OPTIONS.get(scope, "") for scope in scopes).split():
        spelt, _, parts = entry.removesuffix(":").partition(">")
        spellings = spelt.split("=")
        meanings |= dict.fromkeys(spellings, parts.split("+") if parts else spellings[:1])
        valued.update(spellings if entry.endswith(":") else ())
    return meanings, frozenset(valued)


def git_subcommand(words: Sequence[str]) -> int:
    """The position of the subcommand among git's arguments."""
    at = 0
    while at < len(words) and words[at].startswith("-"):
        at += 2 if words[at] in GIT_VALUED else 1
    return at


def sort_arguments(program: str, words: Sequence[str]) -> Arguments:
    start = git_subcommand(words) if program == "git" else 0
    scope = f"git {words[start]}" if program == "git" and start < len(words) else ""
    meanings, valued = _options(program if program in _OPTIONS else "", scope if scope in _OPTIONS else "")
    flags = {word.partition("=")[0] for word in words[:start] if word.startswith("-")} if start else set()
    values = [("", word) for word in words[:start] if not word.startswith("-")] if start else []
    unknown: set[str] = set()
    operands: list[str] = []
    subcommands, may_be_value = 0, False
    rest = iter(words[start:])
    for word in rest:
        if word == "--":
            flags.add(word)
            operands += rest
        elif not word.startswith("-") or word == "-":
            operands.append(word)
            if not subcommands and not may_be_value and not word.startswith("+"):
                subcommands = len(operands)
            may_be_value = False
        else:
            options, value = _split_option(word, program, meanings, valued)
            for option in options:
                flags.update(meanings.get(option, (option,)))
                if option.startswith("--") and option not in meanings:
                    unknown.add(option)
            if value is None and options[-1] in valued:
                value = next(rest, None)
            if value is not None:
                values.append((meanings.get(options[-1], options[-1:])[0], value))
            may_be_value = value is None
    if scope:
        flags |= _implied(scope, flags, operands)
    return Arguments(frozenset(flags), frozenset(unknown), operands, values, subcommands or len(operands))


def _split_option(
    word: str, program: str, meanings: dict[str, list[str]], valued: frozenset[str]
) -> tuple[list[str], str | None]:
    name, equals, value = word.partition("=")
    if program in _WHOLE_WORD_OPTIONS:
        return ["-" + name.lstrip("-")], value if equals else None
    if name in meanings and (len(name) > 2 or not equals):
        return [name], value if equals else None
    if word.startswith("--"):
        longer = [option for option in meanings if option.startswith(name)] if len(name) > 2 else []
        # The typed form stays, as it may also be the start of an option that is not in the table.
        return [name, *longer[:1]], value if equals else None
    letters = []
    for position, letter in enumerate(word[1:256], 2):
        letters.append("-" + letter)
        if letters[-1] in valued:
            return letters, word[position:] or None
    return letters, None


def _implied(scope: str, flags: set[str], operands: list[str]) -> set[str]:
    if scope == "git push":
        return {flag for mark, flag in (("+", "-f"), (":", "-d")) if any(each[:1] == mark for each in operands)}
    if scope == "git checkout" and not flags & _KEEPING_CHECKOUTS:
        if flags & {"--ours", "--theirs"}:
            # Settling a conflict in a named file is ordinary. A folder or pattern takes other files' changes too.
            return set() if all(map(_is_one_file, operands[1:])) else {"--"}
        return {"--"} if len(operands) > 2 or any(map(_is_no_branch, operands[1:])) else set()
    return {"-W"} if scope == "git restore" and "-S" not in flags else set()


def _is_one_file(word: str) -> bool:
    return _is_no_branch(word) and not (word.endswith((".", "/")) or "*" in word or HOLE in word)


def _is_no_branch(word: str) -> bool:
    """Git refuses most of these as names of branches, and people do not choose the rest."""
    if word == PRINTED_WORDS:
        return True
    name = word.rpartition("/")[2]
    if word.startswith(("/", ":")) or word.endswith("/") or "/." in f"/{word}" or "*" in word or name in _BARE_FILES:
        return True
    stem, _, ending = name.rpartition(".")
    is_version = stem[-1:].isdigit() and ending.rstrip("0123456789").lower() in _VERSION_ENDINGS
    return bool(stem) and ending[:1].isalpha() and ending.isalnum() and not is_version
