"""What a command does to the files that it names. An unknown program may read or write any of them."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from gatekeeper_gates._files.wildcards import choices
from gatekeeper_gates._shell.finding import found_by
from gatekeeper_gates._shell.launchers import is_launcher
from gatekeeper_gates._shell.programs import SHELLS, Arguments, git_subcommand, sort_arguments
from gatekeeper_gates._shell.words import PRINTED_WORDS, names


class PathUse(NamedTuple):
    """Which of the settings' kinds of path it counts as, and whether all that is in a folder goes with it."""

    kinds: frozenset[str]
    contents: bool = False


NAME = PathUse(names("paths"))
READ = PathUse(names("paths reads"))
AMEND = PathUse(names("paths writes"))
"""A write that loses none of what the file holds."""
WRITE = PathUse(names("paths writes overwrites"))
ANY = PathUse(names("paths reads writes overwrites"))
MOVE = ANY._replace(contents=True)
DELETE = PathUse(names("paths writes overwrites deletes"), contents=True)

_PRINTERS = names("echo printf man help info whatis apropos tldr which type whereis true false : export unset command")
_LOOKERS = names("ls tree stat test [ du df file wc cd pushd mkdir realpath readlink dirname basename")
_SEARCHERS = names("grep egrep fgrep rg ag ack sed awk gawk jq yq gojq jaq")
_READERS = names(
    "cat tac head tail less more bat nl diff cmp comm cut paste column od hexdump strings base64 md5sum sha1sum "
    "sha256sum shasum source . gatekeeper cksum b2sum sha512sum md5 rev fold zcat batcat shellcheck yamllint code"
)
_WRITERS = names("rm remove-item rmdir unlink shred touch tee truncate chmod chown chgrp")
TREE_REMOVERS = names("rimraf del-cli")
_AMENDERS = names("touch chmod chown chgrp")
_COPIERS = names("cp mv ln install rsync scp")
_KNOWN = _PRINTERS | _LOOKERS | _SEARCHERS | _READERS | _WRITERS | _COPIERS
_GIT_LOOKS = names("status check-ignore ls-files commit branch tag push fetch pull switch merge rebase reset")
GIT_READS = names("diff log show blame grep add cat-file")
_FILTERS = names("json.tool uniq xxd")
"""They read their first operand and write their second."""
_OUTPUT_OPTIONS = {"openssl": ("-out", "-keyout"), "ssh-keygen": ("-f",)}
_NOT_FILES = ("--exclude", "--ignore", "--message", "--title", "--body")


def is_known(program: str) -> bool:
    """Whether it is known not to run its arguments."""
    return program in _KNOWN


def files_used(program: str, words: Sequence[str], given: str | None, in_bulk: bool) -> Iterator[tuple[str, PathUse]]:
    """Each path among a command's arguments, and in a patch that it applies. `in_bulk` is for `find` and `xargs`."""
    if words and ((program.startswith("python") and words[0] == "-m") or (program == "uv" and words[0] == "venv")):
        at = int(words[0] == "-m")
        if (module := "".join(words[at : at + 1])) in ("json.tool", "venv", "virtualenv"):
            program, words = module, words[at + 1 :]
    if program in _PRINTERS:
        return
    if program in ("apply_patch", "applypatch", "patch") or (program == "git" and "apply" in words):
        from gatekeeper_gates._files.patches import patched_paths

        yield from ((path, WRITE) for text in (*words, given or "") for path in patched_paths(text))
        words = [word for word in words if "\n" not in word]
    if program == "find":
        yield from ((path, DELETE if "-delete" in words else NAME) for path in found_by(words))
        pairs = pairwise(words)
        yield from ((path, WRITE) for option, path in pairs if option.startswith(("-fprint", "-fls")))
    elif program == "git":
        yield from _git(words)
    else:
        excluded = {at + 1 for at, word in enumerate(words) if word.startswith(_NOT_FILES) and "=" not in word}
        kept = [word for at, word in enumerate(words) if at not in excluded or word[:1] == "-"] if excluded else words
        arguments = sort_arguments(program, kept)
        if program in TREE_REMOVERS:
            yield from ((path, DELETE) for path in arguments.operands)
        elif program in ("rm", "unlink", "remove-item"):
            is_recursive = any(flag.lower() in ("-r", "-rec", "-recurse") for flag in arguments.flags)
            for path in arguments.operands:
                if is_recursive or in_bulk or _is_everything(path) or PRINTED_WORDS in path:
                    yield path, DELETE
                else:
                    yield path, DELETE._replace(contents=False) if "*" in path or "?" in path else WRITE
        elif program in _OUTPUT_OPTIONS and (program == "openssl" or _makes_ssh_key(arguments)):
            outputs = {at for at, word in enumerate(kept[:-1], 1) if word in _OUTPUT_OPTIONS[program]}
            yield from ((kept[at], WRITE) for at in sorted(outputs))
            rest = [word for at, word in enumerate(kept) if at not in outputs]
            yield from _by_role(program, rest, sort_arguments(program, rest))
        else:
            yield from _by_role(program, kept, arguments)


def _makes_ssh_key(arguments: Arguments) -> bool:
    return arguments.flags <= {"-t", "-b", "-f", "-N", "-C", "-q", "-a", "-m", "-o"}


def _is_everything(path: str) -> bool:
    """Whether a wildcard takes all of a folder's files, or goes down through its folders."""
    name = path.rpartition("/")[2]
    return "**" in path or ("*" in name and not name.strip("*?."))


def _by_role(program: str, words: Sequence[str], arguments: Arguments) -> Iterator[tuple[str, PathUse]]:
    operands, flags = arguments.operands, arguments.flags
    values = [(flag, value) for flag, value in arguments.values if not flag.startswith(_NOT_FILES)]
    if program in _COPIERS:
        yield from _copied(program, arguments)
    elif program in _SEARCHERS:
        in_place = (program in ("sed", "yq") and "-i" in flags) or "inplace" in operands
        if program == "yq":
            operands = operands[1:] if operands[:1] in (["e"], ["eval"], ["ea"], ["eval-all"]) else operands
            flags -= {"-e"}
        files = operands if flags & {"-e", "-f"} else operands[1:]
        yield from ((path, ANY if in_place else READ) for path in files)
        globs = (value for flag, value in values if flag != "-e" and not value.startswith("!"))
        yield from ((path, READ) for glob in globs for path in choices(glob, most=32))
    elif program in _FILTERS:
        files = [path for path in operands if not path.isdigit()]
        yield from ((path, ANY if position else READ) for position, path in enumerate(files))
    elif program == "ssh-keygen" and flags <= {"-l", "-f", "-v", "-E"} and "-l" in flags:
        yield from ((path, READ) for path in operands)
    elif program == "sort":
        yield from ((path, READ) for path in operands)
        yield from ((path, WRITE if flag == "-o" else READ) for flag, path in values)
    elif program in ("venv", "virtualenv"):
        yield from ((path, WRITE if "--clear" in flags else AMEND) for path in operands)
    elif program in _LOOKERS or program in _READERS or program in _WRITERS:
        use = NAME if program in _LOOKERS else READ if program in _READERS else WRITE
        if program == "shred":
            use = DELETE
        elif program in _AMENDERS or (program == "tee" and not flags.isdisjoint(("-a", "--append"))):
            use = AMEND
        yield from ((path, use) for path in (*operands, *(value for _, value in values)))
    else:
        if program in SHELLS and "-c" in flags:
            operands = operands[1:]
        # A launcher's words are judged in the command that it starts.
        use = READ if program in SHELLS or not program else NAME if is_launcher(program) else ANY
        attached = [word[2:] for word in words if word[:1] == "-" and word[2:3] in ("/", "~", ".")]
        for word in (*operands, *(value for _, value in values), *attached):
            # As in of=FILE, -d @FILE, -F name=@FILE and -v FILE:/mount.
            inside = (word.partition("=")[2].lstrip("@<"), word.lstrip("@"), word.partition(":")[0])
            is_input = program == "dd" and word.startswith("if=")
            yield from ((path, READ if is_input else use) for path in dict.fromkeys((word, *inside)) if path)


def _copied(program: str, arguments: Arguments) -> Iterator[tuple[str, PathUse]]:
    sources = list(arguments.operands)
    target = next((value for flag, value in arguments.values if flag == "-t"), None)
    if target is None:
        target = sources.pop() if len(sources) > 1 else "."
    if any(flag.startswith("--delete") for flag in arguments.flags):
        yield target, DELETE
    # `cp -r a/. b` and `rsync a/ b` may replace anything in b.
    merges = "-T" in arguments.flags or any(source.endswith(("/.", "/")) for source in sources)
    keeps = program in ("cp", "mv") and arguments.flags & {"-n", "-f", "-i"} == {"-n"}
    use = AMEND if keeps else WRITE
    yield target, use._replace(contents=merges)
    for source in sources:
        # A link is a second name, through which the file can be written.
        yield source, MOVE if program in ("mv", "ln") else READ
        yield _within(target, source.rstrip("/").rpartition("/")[2], use)


def _within(folder: str, name: str, use: PathUse) -> tuple[str, PathUse]:
    # Repeating a huge folder for each name would take quadratic time, so it stands for all that is in it.
    return (f"{folder}/{name}", use) if len(folder) < 1024 else (folder, use._replace(contents=True))


def _git(words: Sequence[str]) -> Iterator[tuple[str, PathUse]]:
    arguments = sort_arguments("git", words)
    subcommand, *operands = arguments.operands or [""]
    use = NAME if subcommand in _GIT_LOOKS else READ if subcommand in GIT_READS else ANY
    if subcommand == "rm":
        use = NAME if "--cached" in arguments.flags else WRITE._replace(contents=True)
        # Without -f git refuses to lose uncommitted work, so removing one named folder is ordinary.
        is_all = any(_is_everything(path) or not path.strip("./:") for path in operands)
        if use is not NAME and "-n" not in arguments.flags and (is_all or {"-r", "-f"} <= arguments.flags):
            use = DELETE
    folders = [words[at + 1] for at in range(min(git_subcommand(words), len(words) - 1)) if words[at] == "-C"]
    yield from ((folder, NAME) for folder in folders)
    folder = "/".join(folders) or "."
    for operand in operands[subcommand == "grep" :]:
        path = operand.rpartition(":")[2]  # As in HEAD:FILE.
        yield (path, use) if path.startswith(("/", "~")) else _within(folder, path, use)
    yield from ((value, WRITE) for flag, value in arguments.values if flag == "--output")


def downloaded_to(program: str, words: Sequence[str]) -> list[str]:
    """The names of the files that `curl` or `wget` may save."""
    if program not in ("curl", "wget"):
        return []
    arguments = sort_arguments(program, words)
    named = [value for flag, value in arguments.values if flag in ("-o", "-O")]
    return named or (arguments.operands if program == "wget" or "-O" in arguments.flags else [])
