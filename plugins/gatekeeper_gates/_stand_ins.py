"""Lone surrogates, as in text cut inside an emoji, made fit for a library that takes only valid Unicode."""

import re
from itertools import chain
from typing import Any

from gatekeeper_gates._sources import leaves

SURROGATE = re.compile("[\ud800-\udfff]")
# Like a surrogate, a character for private use is no letter, digit or space.
_PRIVATE_USE = (range(0xE000, 0xF900), range(0xF0000, 0xFFFFE), range(0x100000, 0x10FFFE))


def with_stand_ins(value: Any, reserved: str) -> Any:
    """Each surrogate becomes a character that is in neither `value` nor `reserved`, so no two texts become equal."""
    if not _has_surrogate(value):
        return value
    used = set("".join(leaves(value, keys=True))).union(reserved)
    surrogates = sorted(ord(each) for each in used if SURROGATE.match(each))
    free = (point for point in chain(*_PRIVATE_USE) if chr(point) not in used)
    # Any that are left over make the library raise, which blocks.
    return _translated(value, dict(zip(surrogates, free, strict=False)))


def _has_surrogate(value: Any) -> bool:
    if isinstance(value, str):
        return not value.isascii() and SURROGATE.search(value) is not None
    if isinstance(value, dict):
        return any(map(_has_surrogate, value)) or any(map(_has_surrogate, value.values()))
    return isinstance(value, (list, tuple)) and any(map(_has_surrogate, value))


def _translated(value: Any, table: dict[int, int]) -> Any:
    if isinstance(value, dict):
        return {_translated(key, table): _translated(item, table) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_translated(item, table) for item in value]
    return value.translate(table) if isinstance(value, str) else value
