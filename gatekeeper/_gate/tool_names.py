"""Splitting all possible tool names into the kinds that some globs can tell apart."""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from fnmatch import translate
from functools import cache, lru_cache

_TOKEN = re.compile(r"\[!?\]?+[^\]]*\]|.", re.DOTALL)
_PLAIN_FIRST = "xyzabcdefghijklmnopqrstuvw0123456789_"
_MOST_STEPS = 40_000

_Rest = tuple[str, ...]
_State = frozenset[tuple[int, _Rest]]
"""For each list of globs, by its number, what is left to match of each glob that still can."""


class TooManyKinds(Exception):
    """Globs with several stars each can tell apart more kinds of name than can be listed."""


def kinds_of_name(glob_lists: Iterable[Iterable[str]]) -> list[str]:
    """A shortest name for each way in which a name can match some of the lists and not the others."""
    return _kinds_of_name(tuple(dict.fromkeys(frozenset(map(str.casefold, globs)) for globs in glob_lists)))


@lru_cache(maxsize=64)
def _kinds_of_name(lists: tuple[frozenset[str], ...]) -> list[str]:
    # `ToolPatterns` also takes a glob's own text as a name.
    start = _with_empty_stars(
        (number, tokens)
        for number, globs in enumerate(lists)
        for glob in globs
        for tokens in (tuple(_TOKEN.findall(glob)), tuple(f"[{mark}]" if mark in "*?" else mark for mark in glob))
    )
    names: dict[frozenset[int], str] = {}
    seen: set[_State] = set()
    waiting, steps = deque([("", start)]), 0
    while waiting:
        name, state = waiting.popleft()
        for character in _telling_characters(state):
            after, steps = _step(state, character), steps + 1
            if after not in seen:
                seen.add(after)
                waiting.append((name + character, after))
                names.setdefault(frozenset(number for number, rest in after if not rest), name + character)
        if steps > _MOST_STEPS:
            raise TooManyKinds
    return list(names.values())


def _step(state: _State, character: str) -> _State:
    return _with_empty_stars(
        (number, rest if rest[0] == "*" else rest[1:]) for number, rest in state if rest and _takes(rest[0], character)
    )


def _with_empty_stars(places: Iterable[tuple[int, _Rest]]) -> _State:
    found = set()
    for number, rest in places:
        found.add((number, rest))
        while rest[:1] == ("*",):
            found.add((number, rest := rest[1:]))
    # Once a list matches whatever follows, its other globs add nothing but states.
    settled = {number for number, rest in found if rest == ("*",)}
    return frozenset((number, rest) for number, rest in found if number not in settled or rest in ((), ("*",)))


def _takes(token: str, character: str) -> bool:
    if len(token) == 1:
        return token in ("*", "?", character)
    return _character_class(token).match(character) is not None


@cache
def _character_class(token: str) -> re.Pattern[str]:
    return re.compile(translate(token))


def _telling_characters(state: _State) -> list[str]:
    """One character for each way in which the next can be taken."""
    tokens = {rest[0] for _, rest in state if rest} - {"*", "?"}
    named = {character for token in tokens for character in token}
    ends = {character for token in tokens if len(token) > 1 for character in token}
    others = [each for each in _PLAIN_FIRST if each not in named][:1]
    # A range can start or stop only at a character that is written.
    for after in ends if others and not ends else {"\0", *named}:
        others.append(next(each for each in _folded_after(after) if each not in named))
    return [*others[:1], *sorted(named | set(others[1:]))]


def _folded_after(character: str) -> Iterator[str]:
    following = map(chr, range(ord(character) + 1, 0x110000))
    yield from (each for each in following if each.casefold() == each)
    yield "\0"
