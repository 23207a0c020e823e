"""Counting earlier calls, some of which may not have happened, and naming their values."""

from hashlib import blake2b
from math import inf
from typing import Any, Literal

from gatekeeper.plugin import Gap, Place, State, parse_container, to_number, value_key

_MOST_NAMED = 5
_SHORTEST_PAST_A_LIMIT = 400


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


def identity(value: Any, mode: Literal["possibly", "surely"] = "possibly") -> str:
    """A short name that two values share if they are the same in this mode. Raises `MissingEvidence`."""
    key = value_key(value, mode)
    # JSON text that was not read could be another spelling of any value. No limit is passed in so few characters.
    if len(key) > _SHORTEST_PAST_A_LIMIT:
        _require_readable(value)
    return blake2b(key.encode(), digest_size=12).hexdigest()


def _require_readable(value: Any) -> None:
    parts = Place("", ()).container(value) if isinstance(value, str) else value
    for part in parts.values() if isinstance(parts, dict) else parts if isinstance(parts, (list, tuple)) else ():
        _require_readable(part)


def spellings(value: Any) -> list[str]:
    """For values of one `identity`, in one order: a name for each number written as text, and "" for each other."""
    parts = parse_container(value) if isinstance(value, str) else value
    if isinstance(parts, dict):
        parts = [parts[key] for key in sorted(parts, key=str)]
    if isinstance(parts, (list, tuple)):
        return [name for part in parts for name in spellings(part)]
    if to_number(value) is None or value_key(value, "possibly") == value_key(value, "surely"):
        return []
    return [identity(value, "surely") if isinstance(value, str) else ""]
