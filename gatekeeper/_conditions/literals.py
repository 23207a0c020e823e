"""The values that literals stand for. One that is not valid raises `ValueError`."""

import re

from gatekeeper._conditions.values import INT64, UINT64, Unsigned

_ESCAPE = r"(?s)\\(?:[0-3][0-7]{2}|[xX][0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)"
_ESCAPED = dict(zip("abfnrtv\\?\"'`", "\a\b\f\n\r\t\v\\?\"'`", strict=True))
_MOST_DIGITS = 20


def number_value(literal: str) -> int | float:
    digits = literal.lower().lstrip("-").removesuffix("u")
    if "x" not in digits and not digits.isdigit():
        return float(literal)
    significant = digits.removeprefix("0x").lstrip("0") or "0"
    if len(significant) <= _MOST_DIGITS:
        number = int(significant, 16 if "x" in digits else 10) * (-1 if literal[0] == "-" else 1)
        if number in (UINT64 if literal[-1] in "uU" else INT64):
            return Unsigned(number) if literal[-1] in "uU" else number
    raise ValueError("a whole number must fit in 64 bits")


def text_value(literal: str) -> str | bytes:
    quoted = literal.lstrip("bBrR")
    prefix = literal.removesuffix(quoted).lower()
    quotes = 3 if quoted[:3] in ('"""', "'''") else 1
    text = quoted[quotes:-quotes]
    if "b" in prefix:
        # With a character for each byte, an escape means the same as in text.
        text = text.encode().decode("latin-1")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "r" not in prefix and "\\" in text:
        text = re.sub(_ESCAPE, lambda escape: _unescaped(escape[0][1:], "b" in prefix), text)
    return text.encode("latin-1") if "b" in prefix else text


def _unescaped(escape: str, in_bytes: bool) -> str:
    if escape in _ESCAPED:
        return _ESCAPED[escape]
    if len(escape) > 1 and not (in_bytes and escape[0] in "uU"):
        code = int(escape, 8) if escape[0].isdigit() else int(escape[1:], 16)
        if code < 0xD800 or 0xDFFF < code <= 0x10FFFF:
            return chr(code)
    raise ValueError(f"illegal escape sequence: \\{escape}")
