"""C-style escapes, which the shell and git both write."""

import json
import re

_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))


def unescape(text: str) -> str:
    """The value of C-style escapes, as in `$'...'`."""
    escape = r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U([0-9a-fA-F]{1,8})|c(.)|(.))"
    value = re.sub(escape, _escaped, text, flags=re.DOTALL).partition("\0")[0]
    try:
        return value.encode("utf-8", "surrogateescape").decode("utf-8", "replace")
    except UnicodeEncodeError:
        return value


def unescape_loosely(text: str) -> str:
    """A whole document with the escapes in its strings undone, whether it is JSON, YAML or Python."""
    escape = r"(?P<json>(?:\\u[0-9a-fA-F]{4})+|\\/)|\\x(?P<byte>[0-9a-fA-F]{2})|\\U[0-9a-fA-F]{8}|\\."

    def value(match: re.Match[str]) -> str:
        if match["json"]:
            return str(json.loads(f'"{match[0]}"'))
        return chr(int(match["byte"], 16)) if match["byte"] else unescape(match[0])

    return re.sub(escape, value, text)


def _escaped(match: re.Match[str]) -> str:
    octal, hexadecimal, short, long, control, letter = match.groups()
    if octal or hexadecimal:
        byte = (int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF
        return chr(byte if byte < 0x80 else 0xDC00 + byte)
    if short or long:
        return chr(min(int(short or long, 16), 0x10FFFF))
    return chr(ord(control) & 0x1F) if control else _LETTERS.get(letter, match[0])
