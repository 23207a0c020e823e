"""Limits on what a condition builds and goes over. The CEL library limits only the steps of loops."""

import re
from collections.abc import Callable
from itertools import chain
from typing import Any

from gatekeeper._conditions.carrying import CHARACTERS_A_STEP
from gatekeeper._conditions.failures import LOOPS_TOO_LONG, failed

MOST_BYTES = 128 * 2**20
MOST_WORK = 4_000_000
"""In steps, each about as long as going over one value."""

_LOOP_STEPS = 10_000
_BYTES_A_VALUE = 32
# The library's searches and its `distinct` may compare everything with everything.
_CHARACTER_PAIRS_A_STEP = 20_000
_VALUE_PAIRS_A_STEP = 10
_PATTERN_STATES_A_STEP = 100
_LONGEST_PATTERN = 100_000
_DIGITS_OF_A_DOUBLE = 320


class Meter:
    """The account of one evaluation. Each method raises `NoValue` before the cost is paid that would pass a limit."""

    def __init__(self) -> None:
        self.bytes = self.work = 0
        self.loop_steps = 0
        """Of the part that is running, as the library counts them anew for each."""

    def charge(self, *, size: int = 0, work: int = 0) -> None:
        self.bytes += size
        self.work += work
        if self.bytes > MOST_BYTES:
            raise failed(f"it builds more than {MOST_BYTES // 2**20} MiB of text and lists")
        if self.work > MOST_WORK:
            raise failed(f"its searches and repeated uses of values take more than {MOST_WORK:,} steps")

    def keep(self, value: Any) -> None:
        values, size = _weight(value)
        self.charge(size=size + values * _BYTES_A_VALUE)

    def use(self, value: Any) -> None:
        values, size = _weight(value)
        self.charge(work=values + size // CHARACTERS_A_STEP)

    def measure(self, length: int) -> None:
        self.charge(work=length // CHARACTERS_A_STEP)

    def loop(self, length: int) -> None:
        """For a loop that cannot end early. The library would find out only after over a gigabyte of copying."""
        self.loop_steps += length
        if self.loop_steps >= _LOOP_STEPS:
            raise failed(LOOPS_TOO_LONG)

    def replace(self, text: str, old: str, new: str, most: int = -1) -> str:
        found = text.count(old) if most < 0 else min(text.count(old), most)
        # One wide character makes Python store the whole text wide.
        width = 1 if text.isascii() and new.isascii() else 4
        self.charge(size=found * max(0, len(new) - len(old)) * width)
        return text.replace(old, new, most)

    def _join(self, items: list[Any], separator: str = "") -> None:
        self.charge(size=_weight(items)[1] + len(items) * _size(separator))

    def _split(self, text: str, separator: str, most: int = -1) -> None:
        self._search(text, separator)
        parts = text.count(separator) if most < 0 else min(text.count(separator), most)
        self.charge(size=parts * _BYTES_A_VALUE)

    def _format(self, template: str) -> None:
        self.charge(size=template.count("%") * _DIGITS_OF_A_DOUBLE)
        self.charge(size=sum(map(int, re.findall(r"%\.0*([0-9]{1,4})", template))))

    def _range(self, length: int) -> None:
        self.charge(size=max(0, length) * _BYTES_A_VALUE)

    def _search(self, text: str, part: str, *_: int) -> None:
        self.charge(work=max(0, len(text) - len(part)) * len(part) // _CHARACTER_PAIRS_A_STEP)

    def _match(self, text: str, pattern: str) -> None:
        if len(pattern) > _LONGEST_PATTERN:
            raise failed(f"a pattern that it computes is longer than {_LONGEST_PATTERN:,} characters")
        states = _states(pattern)
        self.charge(work=states + states * len(text) // _PATTERN_STATES_A_STEP)

    def _distinct(self, items: list[Any]) -> None:
        # It finds text and whole numbers by their hash.
        others = [item for item in items if not isinstance(item, (str, int))]
        different = len(set(map(repr, others)))
        self.charge(work=different * len(others) // _VALUE_PAIRS_A_STEP)


COSTS: dict[str, Callable[..., None]] = {
    "join": Meter._join, "split": Meter._split, "format": Meter._format, "quote": Meter.keep, "range": Meter._range,
    "contains": Meter._search, "indexOf": Meter._search, "lastIndexOf": Meter._search, "matches": Meter._match,
    "distinct": Meter._distinct,
}  # fmt: skip
"""The library's functions that can cost far more than their operands, each with what charges for those operands."""


def _size(text: str | bytes | bytearray) -> int:
    return len(text) * (1 if text.isascii() else 4)


def _weight(value: Any) -> tuple[int, int]:
    """How many values it is made of, and the bytes of their text."""
    values, size, level = 0, 0, [value]
    while level:
        values += len(level)
        kinds = set(map(type, level))
        if kinds & {str, bytes, bytearray}:
            size += sum(_size(each) for each in level if isinstance(each, (str, bytes, bytearray)))
        holders = [each for each in level if isinstance(each, (list, dict))] if kinds & {list, dict} else []
        level = list(chain(*holders, *(each.values() for each in holders if isinstance(each, dict))))
    return values, size


def _states(pattern: str) -> int:
    import re2

    options = re2.Options()
    options.log_errors = False
    try:
        return int(re2.compile(pattern, options).programsize)
    except re2.error:
        return len(pattern)  # The library refuses it too, and says why.
