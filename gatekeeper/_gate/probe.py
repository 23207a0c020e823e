"""What a gate suggests trying, when two policies are searched for a call that they treat differently."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Probe(NamedTuple):
    """A change to a session that may make a gate object to its last call, or stop objecting. Values are plain JSON."""

    values: Mapping[str, Any] = {}
    """For the call, by argument path. None takes an argument out. A result gate's path is `result`."""
    before: Sequence[Mapping[str, Any]] = ()
    """Native records that come first. A `tool` may be a glob, and `arguments` are given by path, as `values` are."""
    repeats: int = 0
    """How often the call is first made as it is."""
    blocks: int = 0
    """How many calls that are blocked, whatever they are, come first."""
    seconds_later: float = 0
    """How long after everything else the call is made."""
    formulas: Mapping[str, Any] = {}
    """What its formulas should give, by setting."""
    in_new_session: bool = False
    """Whether the call is made in another session than its repeats."""
