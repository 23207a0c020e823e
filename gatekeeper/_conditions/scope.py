"""What a condition is compiled in and evaluated over. Every policy imports this, so it stays small."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from gatekeeper._gate.answer import Answer
from gatekeeper._gate.context import State
from gatekeeper._model.events import ToolCall

NAMES = {
    "tool": "string", "args": "map(string,dyn)", "agent": "string", "facts": "map(string,dyn)",
    "last_user_message": "string", "now": "timestamp", "result": "dyn", "caller": "dyn",
    "last_assistant_message": "string", "answered_message": "string", "calls_since_user_message": "map(string,dyn)",
}  # fmt: skip
"""What every condition can read, each with its type."""
ASSISTANT_ROOTS = ("last_assistant_message", "answered_message")
MAY_BE_DEFINED = ("caller", *ASSISTANT_ROOTS, "calls_since_user_message")
"""Released policies may have a definition of such a name, which then wins."""


class Scope(NamedTuple):
    """What the conditions of one policy share."""

    now: float | None = None
    facts: Mapping[str, dict[str, Any]] = {}
    """The settings of each `[[fact]]`, by its name."""
    definitions: Mapping[str, str] = {}
    """The expressions that `[define]` names."""


class Subject(NamedTuple):
    """What a condition is evaluated over. For a result gate, `result` is the call that wraps the result."""

    call: ToolCall
    result: ToolCall | None
    state_of: Callable[[str], State]


def outcome_of(value: bool | Answer) -> str:
    """What a chain calls a condition's value, or the answer that stands in for one."""
    if isinstance(value, bool):
        return "true" if value else "false"
    return "error" if value.error else "unknown" if value.action == "unknown" else value.rule
