"""A suggested gate, and the estimates by which it is judged."""

from dataclasses import dataclass, field
from decimal import Decimal
from math import log
from typing import Any, Literal

Doubt = Literal["misfits", "gaps", "evidence"]

_LEAST_HEADROOM = 2
_MOST_HEADROOM = 10
_ONE_SESSION_IN = 50


@dataclass
class SuggestedGate:
    """One gate, with the traffic behind it."""

    id: str
    type: str
    settings: dict[str, Any]
    basis: str
    """What was seen. It holds no captured value."""
    calls: int
    sessions: int
    false_alarms: float = 0
    """How many calls it is expected to stop in as much traffic again."""
    essential: bool = False
    """Enforced however thin the evidence."""
    misfits: int = 0
    """At most this many of the calls learnt from would be stopped by it."""
    observes_because: Doubt | None = None
    calls_by_entry: dict[str, int] = field(default_factory=dict)
    """For the list of tools."""
    examples: list[list[dict[str, Any]]] = field(default_factory=list)
    """Each a session of made-up calls."""

    def table(self) -> dict[str, Any]:
        """Its `[[gate]]` table."""
        table = {"id": self.id, "type": self.type, **self.settings}
        if self.observes_because:
            table["mode"] = "observe"
        if self.examples:
            table["examples"] = [calls[0] if len(calls) == 1 else {"calls": calls} for calls in self.examples]
        return table


def example(tool: str, arguments: dict[str, Any], expect: str | None = None) -> dict[str, Any]:
    return {"tool": tool, "arguments": arguments} | ({"expect": expect} if expect else {})


def headroom(sessions: int) -> float:
    """The multiple of the record that one session in fifty would pass.

    A new session beats the record of n with chance 1/(n+1), and in a tail as heavy as 1/x, k times it with 1/k of that.
    """
    return min(max(_ONE_SESSION_IN / (sessions + 1), _LEAST_HEADROOM), _MOST_HEADROOM)


def limit_above(record: float, sessions: int) -> float:
    """With headroom, and rounded up to one digit: at most 20 times the record, which it does not give away."""
    exact = Decimal(repr(record * headroom(sessions)))
    rounded = exact.quantize(Decimal(1).scaleb(exact.adjusted()), "ROUND_CEILING")
    return int(rounded) if 1 <= rounded < 10**15 else float(rounded)


def beyond_limit(calls: int, sessions: int) -> float:
    """The calls expected to pass `limit_above` in as many sessions again."""
    return calls / (sessions + 1) / headroom(sessions)


def outside_set(calls: int, sessions: int, members: int) -> float:
    """The calls expected to bring a new member, where none was seen only once and Good-Turing would say none.

    Sets grow with about the logarithm of the sessions, so the more members so far, the sooner the next.
    """
    return calls / (sessions + 1) * members / (1 + log(sessions))
