"""How tool-name globs relate. Where that cannot be told, `covers` says no and `may_overlap` says yes."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import lru_cache

from gatekeeper._gate.patterns import ToolPatterns


def is_glob(pattern: str) -> bool:
    return any(mark in pattern for mark in "*?[")


def covers(patterns: ToolPatterns, pattern: str) -> bool:
    """Whether every name that `pattern` matches is in `patterns`."""
    if not is_glob(pattern):
        return pattern in patterns
    # Read as a name, the pattern's own wildcards are matched only by wildcards that are at least as wide.
    return any(
        wide == pattern.casefold() or ("[" not in wide and fnmatchcase(_widened(pattern), wide.replace("?", "[!*]")))
        for wide in map(str.casefold, patterns.written)
    )


def may_overlap(patterns: ToolPatterns, others: Iterable[str]) -> bool:
    """False only if no name is matched by both."""
    return any(
        any(_meet(_widened(other), _widened(each)) for each in patterns.written)
        if is_glob(other)
        else other in patterns
        for other in others
    )


def _widened(pattern: str) -> str:
    return re.sub(r"\[.*\]|\[", "*", pattern.casefold(), flags=re.DOTALL)


@lru_cache(maxsize=4096)
def _meet(left: str, right: str) -> bool:
    """Walks both globs at once, looking for a name that takes each to its end."""
    waiting, seen = [(0, 0)], set()
    while waiting:
        i, j = place = waiting.pop()
        if place in seen or i > len(left) or j > len(right):
            continue
        seen.add(place)
        first, second = left[i : i + 1], right[j : j + 1]
        if "*" in (first, second):
            waiting += [(i + 1, j), (i, j + 1)]
        elif first == second or "?" in (first, second):
            waiting.append((i + 1, j + 1))
    return (len(left), len(right)) in seen
