"""What the engine hands to a gate beside the call."""

from collections.abc import MutableMapping
from typing import Any, NamedTuple, Protocol, TypeAlias

from gatekeeper._gate.answer import Answer
from gatekeeper._model.events import ToolCall

State: TypeAlias = MutableMapping[str, Any]
"""One gate's memory of one session. Values are plain JSON; replace them, and never change one in place."""

LASTING = "lasting"
"""Shared state that has this key does not expire."""


class SharedKey(NamedTuple):
    """Names state that all sessions share. It may be dropped once it has gone unused for `seconds`."""

    owner: str
    key: str | None
    seconds: float


class Truth(NamedTuple):
    """A condition's value, with the detail for the chain. Where `holds` is None, `answer` is the gate's answer."""

    holds: bool | None
    answer: Answer


class Context(Protocol):
    """What a gate may know beyond the call."""

    @property
    def state(self) -> State:
        """What its hooks have stored for this session. `check` may only read it."""

    def evaluate(self, expression: str, call: ToolCall) -> Truth:
        """The value of one of the gate's `expressions`."""

    def value(self, formula: str, call: ToolCall) -> tuple[Any, Answer]:
        """The value of one of the gate's `formulas`. An answer that is no `allow` stands in for it."""

    @property
    def session(self) -> str:
        """The session's id."""

    def shared(self, key: str | None) -> State:
        """For a gate that `shares`: what all sessions have stored under a key. `check` may only read it.

        None is for what concerns every key. In a store, the first few entries in sorted order cost nothing to read.
        """
