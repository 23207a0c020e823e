"""Words after quote removal. They are plain text in which each part that only the running shell knows is a hole."""

import re
from collections.abc import Mapping

HOLE = "\0"
"""Opens a hole. The variable's name follows, if it is a plain variable, and then one of the two ends."""
SPLIT_END = "\1"
QUOTED_END = "\2"
SOMETHING = HOLE + QUOTED_END
PRINTED_WORDS = HOLE + SPLIT_END
"""Any number of words, as an unquoted `$(...)` gives."""

SYSTEM_FOLDERS = frozenset(
    ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin")
)


class TooMuch(Exception):
    """A limit was passed. The message says which."""


def names(text: str) -> frozenset[str]:
    """A table of names, written as one text."""
    return frozenset(text.split())


def program_name(word: str) -> str:
    """The base name. Letter case and `.exe` are dropped, as macOS and Windows find the program either way."""
    return word.rpartition("/")[2].rpartition("\\")[2].lower().removesuffix(".exe")


def is_system_program(word: str) -> bool:
    folder, slash, _ = word.rpartition("/")
    return not slash or folder in SYSTEM_FOLDERS


def filled(word: str, variables: Mapping[str, str]) -> list[str]:
    """The words that `word` becomes with the known variables put in."""
    if HOLE not in word:
        return [word]
    text = re.sub("\0(\\w+)[\1\2]", lambda hole: variables.get(hole[1], hole[0]), word[:4096]) + word[4096:]
    return text.split() if SPLIT_END in word else [text]
