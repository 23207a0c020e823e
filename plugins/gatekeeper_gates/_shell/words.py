"""Words after quote removal. They are plain text in which each part that only the running shell knows is a hole."""

import re
from collections.abc import Mapping

HOLE = "\0"
"""Opens a hole. The variable's name follows, if it is a plain variable, and then one of the two ends."""
SPLIT_END = "\1"
QUOTED_END = "\2"
SOMETHING = HOLE + QUOTED_END

SYSTEM_FOLDERS = frozenset(
    ("/bin", "/sbin", "/usr/bin", "/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin", "/run/current-system/sw/bin")
)
_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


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


def unescape(text: str) -> str:
    """The value of C-style escapes, as in `$'...'`."""
    escape = r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|c(.)|(.))"
    value = re.sub(escape, _escaped, text, flags=re.DOTALL).partition("\0")[0]
    try:
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    except UnicodeEncodeError:
        return value


def _escaped(match: re.Match[str]) -> str:
    octal, hexadecimal, short, long, control, letter = match.groups()
    if octal or hexadecimal:
        byte = (int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF
        return chr(byte if byte < 0x80 else 0xDC00 + byte)
    if short or long:
        return chr(min(int(short or long, 16), 0x10FFFF))
    return chr(ord(control) & 0x1F) if control else _LETTERS.get(letter, match[0])
