"""Counting earlier calls, some of which may not have happened, and telling when two values are the same."""

import json
from collections.abc import Callable
from hashlib import blake2b
from math import inf
from typing import Any

from gatekeeper.plugin import Gap, State, parse_container, to_number

_MOST_NAMED = 5


class Occurrences:
    """How often something surely happened and how often it may have, with the latest calls of each kind."""

    def __init__(self, state: State, name: str) -> None:
        self._state = state
        self._name = name
        self.sure: int
        self.possible: int
        self.sure_calls: list[int]
        self.possible_calls: list[int]
        self.sure, self.possible, self.sure_calls, self.possible_calls = state.get(name, (0, 0, [], []))

    def add(self, number: int, *, certain: bool) -> None:
        if certain:
            self.sure, self.sure_calls = self.sure + 1, [*self.sure_calls, number][-_MOST_NAMED:]
        else:
            self.possible, self.possible_calls = self.possible + 1, [*self.possible_calls, number][-_MOST_NAMED:]
        self._save()

    def remove(self, number: int, *, certain: bool) -> None:
        # The counts stop at zero, since the policy may have been edited while the call was open.
        if certain:
            self.sure, self.sure_calls = max(self.sure - 1, 0), [each for each in self.sure_calls if each != number]
        else:
            self.possible = max(self.possible - 1, 0)
            self.possible_calls = [each for each in self.possible_calls if each != number]
        self._save()

    def _save(self) -> None:
        self._state[self._name] = [self.sure, self.possible, self.sure_calls, self.possible_calls]


def note_gap(gap: Gap, state: State) -> None:
    known = state.get("lost", 0)
    state["lost"] = None if known is None or gap.calls is None else known + gap.calls


def lost_calls(state: State) -> float:
    """The most calls that the session's lost records can have held."""
    lost = state.get("lost", 0)
    return inf if lost is None else lost


def had_gap(state: State) -> bool:
    return "lost" in state


def first_outcome(state: State, number: int, *, final: bool) -> bool:
    """Whether this is the first outcome heard for a call. One that is not final may be followed by another."""
    key = f"open {number}"
    first = key not in state
    if first and not final:
        state[key] = True
    elif final and not first:
        del state[key]
    return first


def identity(value: Any) -> str:
    """A short name that two values share if some tool would take them as the same: 7, 7.0, "7" and "007"."""
    return _digest(_as_seen(value, _as_number))


def exact_identity(value: Any) -> str:
    """A short name that two values share only if any tool would: 7, 7.0 and "7", but no two texts that differ."""
    return _digest(_as_seen(value, lambda each: each if isinstance(each, str) else str(_as_number(each))))


def spellings(value: Any) -> list[str]:
    """For values of one `identity`, in one order: a name for each number written as text, and "" for each other."""
    found: list[str] = []

    def note(each: Any) -> None:
        if not isinstance(_as_number(each), str):
            found.append(_digest(each) if isinstance(each, str) else "")

    _as_seen(value, note)
    return found


def _digest(value: Any) -> str:
    return blake2b(json.dumps(value).encode(), digest_size=12).hexdigest()


def _as_seen(value: Any, read: Callable[[Any], Any]) -> Any:
    """With JSON text decoded, keys in order, and each text and number as `read` gives it."""
    if isinstance(value, str) and (container := parse_container(value)) is not None:
        value = container
    if isinstance(value, dict):
        return {str(key): _as_seen(value[key], read) for key in sorted(value, key=str)}
    if isinstance(value, (list, tuple)):
        return [_as_seen(item, read) for item in value]
    return value if value is None or isinstance(value, bool) else read(value)


def _as_number(value: Any) -> int | float | str:
    number = to_number(value)
    # Past 2**53 a float stands for many numbers, and ids such as "12e45678" would run together.
    if number is None or (isinstance(number, float) and abs(number) > 2**53):
        return str(value)
    return int(number) if number == int(number) else number
