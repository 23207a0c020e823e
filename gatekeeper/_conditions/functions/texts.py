"""The functions of text, with those of CEL's strings extension."""

import operator
from typing import Any

from gatekeeper._conditions.failures import REFUSED, WRONG_TYPE, failed
from gatekeeper._conditions.functions.overload import Overload
from gatekeeper._conditions.metering import BYTES_A_VALUE, CHARACTERS_A_STEP, Meter, bytes_of

# A search may compare every character with every other.
_CHARACTER_PAIRS_A_STEP = 20_000
_PATTERN_STATES_A_STEP = 100
_LONGEST_PATTERN = 100_000
# Unicode's White_Space. Python's own `strip` takes four control characters more.
_SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))
_QUOTED = {ord(plain): f"\\{letter}" for plain, letter in zip('\\"\a\b\f\n\r\t\v', '\\"abfnrtv', strict=True)}


def _charge_search(meter: Meter, text: str, part: str) -> None:
    # Searching for less costs about as much as reading the text did.
    if len(part) > CHARACTERS_A_STEP:
        meter.charge(work=max(0, len(text) - len(part)) * len(part) // _CHARACTER_PAIRS_A_STEP)


def _contains(meter: Meter, text: str, part: str) -> bool:
    _charge_search(meter, text, part)
    return part in text


def _index_of(meter: Meter, text: str, part: str, start: int = 0) -> int:
    _charge_search(meter, text, part)
    return text.find(part, _within(text, start))


def _last_index_of(meter: Meter, text: str, part: str, start: int | None = None) -> int:
    _charge_search(meter, text, part)
    return text.rfind(part, 0, None if start is None else _within(text, start) + len(part))


def _substring(text: str, start: int, end: int | None = None) -> str:
    end = len(text) if end is None else _within(text, end)
    if not 0 <= start <= end:
        raise failed(REFUSED)
    return text[start:end]


def _within(text: str, position: int) -> int:
    if not 0 <= position <= len(text):
        raise failed(REFUSED)
    return position


def _replace(meter: Meter, text: str, old: str, new: str, most: int = -1) -> str:
    found = text.count(old) if most < 0 else min(text.count(old), most)
    width = 1 if text.isascii() and new.isascii() else 4
    meter.charge(size=found * max(0, len(new) - len(old)) * width)
    return text.replace(old, new, most)


def _split(meter: Meter, text: str, separator: str, most: int = -1) -> list[str]:
    _charge_search(meter, text, separator)
    cuts = text.count(separator) if separator else max(0, len(text) - 1)
    cuts = cuts if most < 0 else min(cuts, most - 1)
    if most == 0:
        return []
    meter.charge(size=(cuts + 1) * BYTES_A_VALUE)
    return text.split(separator, cuts) if separator else [*text[:cuts], text[cuts:]]


def _join(meter: Meter, items: list[Any], separator: str = "") -> str:
    if set(map(type, items)) - {str}:
        raise failed(WRONG_TYPE)
    meter.charge(size=sum(map(bytes_of, items)) + len(items) * bytes_of(separator))
    return separator.join(items)


def _quote(meter: Meter, text: str) -> str:
    meter.keep(text)
    return f'"{text.translate(_QUOTED)}"'


def _matches(meter: Meter, text: str, pattern: str) -> bool:
    """For a pattern that is computed, whose size is therefore charged for."""
    import re2

    if len(pattern) > _LONGEST_PATTERN:
        raise failed(f"a pattern that it computes is longer than {_LONGEST_PATTERN:,} characters")
    meter.charge(work=len(pattern))
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern.encode(), options)
    except re2.error as failure:
        # One that is too large is refused only after as much work as the largest takes.
        meter.charge(work=_LONGEST_PATTERN * 5 if b"too large" in failure.args[0] else 0)
        raise failed("a pattern is not valid") from None
    meter.charge(work=compiled.programsize + compiled.programsize * len(text) // _PATTERN_STATES_A_STEP)
    return compiled.search(text.encode()) is not None


OVERLOADS = (
    *(Overload(name, f"{kind} -> int", len) for name in ("size", ".size") for kind in ("string", "bytes")),
    *(Overload(name, "string string -> bool", _matches, is_metered=True) for name in ("matches", ".matches")),
    Overload(".contains", "string string -> bool", _contains, is_metered=True),
    Overload(".startsWith", "string string -> bool", str.startswith),
    Overload(".endsWith", "string string -> bool", str.endswith),
    Overload(".charAt", "string int -> string", lambda text, at: text[_within(text, at) : at + 1]),
    Overload(".lowerAscii", "string -> string", lambda text: text.encode().lower().decode()),
    Overload(".upperAscii", "string -> string", lambda text: text.encode().upper().decode()),
    Overload(".trim", "string -> string", operator.methodcaller("strip", _SPACE)),
    Overload(".reverse", "string -> string", lambda text: text[::-1]),
    Overload("strings.quote", "string -> string", _quote, is_metered=True),
    *(Overload(".join", f"list(string) {more} -> string", _join, is_metered=True) for more in ("", "string")),
    *(
        overload
        for more in ("", "int")
        for overload in (
            Overload(".indexOf", f"string string {more} -> int", _index_of, is_metered=True),
            Overload(".lastIndexOf", f"string string {more} -> int", _last_index_of, is_metered=True),
            Overload(".substring", f"string int {more} -> string", _substring),
            Overload(".replace", f"string string string {more} -> string", _replace, is_metered=True),
            Overload(".split", f"string string {more} -> list(string)", _split, is_metered=True),
        )
    ),
)
