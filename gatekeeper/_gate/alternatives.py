"""Comparing two RE2 expressions by their alternatives. No operator of RE2 makes more of those match less."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_TOKEN = re.compile(r"\\.|\[\^?\]?+(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]|\(\?(?:[\w-]*[:)]|P?<\w+>)|.", re.DOTALL)
_LEADING_FLAGS = re.compile(r"(?:\(\?[\w-]*\))*")
_DEEPEST = 50


class _Group(NamedTuple):
    opening: str
    alternatives: list[list["str | _Group"]]


def has_each_alternative(new: str, old: str) -> bool:
    if new == old:
        return True
    flags = [re.findall(_LEADING_FLAGS, each)[0] for each in (new, old)]
    tokens = [_TOKEN.findall(each.removeprefix(flags[0])) for each in (new, old)]
    # Flags further in, and quoting, change the meaning of the alternatives after them.
    if flags[0] != flags[1] or any(_changes_what_follows(token) for each in tokens for token in each):
        return False
    return all(each.count("(") < _DEEPEST for each in (new, old)) and _covers(*(_group("", iter(t)) for t in tokens))


def matches_more_in_any_case(expression: str) -> bool:
    """A negated class matches less."""
    return re.search(r"[\[{:]\^|\\[PW]", expression) is None


def _changes_what_follows(token: str) -> bool:
    return token == r"\Q" or (token.startswith("(?") and token.endswith(")"))


def _group(opening: str, tokens: Iterator[str]) -> _Group:
    group = _Group(opening, [[]])
    for token in tokens:
        if token == ")":
            break
        if token == "|":
            group.alternatives.append([])
        else:
            group.alternatives[-1].append(_group(token, tokens) if token[0] == "(" else token)
    return group


def _covers(new: "str | _Group", old: "str | _Group") -> bool:
    if isinstance(new, str) or isinstance(old, str):
        return new == old
    return new.opening == old.opening and all(
        wanted in new.alternatives
        or any(len(each) == len(wanted) and all(map(_covers, each, wanted)) for each in new.alternatives)
        for wanted in old.alternatives
    )
