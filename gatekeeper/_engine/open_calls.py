"""The calls of a session that still wait for an approval or a result, kept as plain JSON."""

from collections.abc import Callable
from dataclasses import fields
from operator import attrgetter
from typing import Any, NotRequired, TypedDict

from gatekeeper._gate.context import State
from gatekeeper._model.events import ToolCall

_USUAL_FIELDS = ("tool", "arguments", "id", "session", "timestamp", "turn", "cwd")
_RARE_FIELDS = {
    field.name: field.default
    for field in fields(ToolCall)
    if field.name not in (*_USUAL_FIELDS, "verdict", "sequence", "trace_id")
}
_RARE_VALUES, _RARE_DEFAULTS = attrgetter(*_RARE_FIELDS), tuple(_RARE_FIELDS.values())


class OpenCall(TypedDict):
    """What must be remembered of a call until it is answered."""

    index: int
    call: dict[str, Any] | None
    """With its final arguments. None if only its place among the calls that share its id matters."""
    action: str
    """This policy's. After an approval it is `allow`, and after a denial, `block`."""
    recorded: str | None
    """The action that was enforced, if the capture is a live recording."""
    charged: dict[str, bool]
    """The owners of the state that heard of it, and whether each was sure that it counts."""
    below: int | None
    """The nearest earlier open call with the same id."""
    answered: NotRequired[bool]
    """The capture has an answer to an ask that this policy did not make."""


def pack(call: ToolCall, arguments: Any) -> dict[str, Any]:
    kept = {"tool": call.tool, "arguments": arguments, "id": call.id, "session": call.session}
    kept["timestamp"], kept["turn"], kept["cwd"] = call.timestamp, call.turn, call.cwd
    if (rare := _RARE_VALUES(call)) != _RARE_DEFAULTS:
        kept |= {name: value for name, value in zip(_RARE_FIELDS, rare, strict=True) if value != _RARE_FIELDS[name]}
    return kept


def unpack(entry: OpenCall) -> ToolCall:
    call = ToolCall(**entry["call"] or {"tool": ""})
    call.masked = tuple(call.masked)
    return call


class OpenCalls:
    """A stack for each id, since real traffic reuses ids."""

    __slots__ = ("_state",)

    def __init__(self, state: State) -> None:
        self._state = state

    def has(self, call_id: str | None) -> bool:
        return f"top {call_id!r}" in self._state

    def get(self, index: int | None) -> OpenCall | None:
        return self._state.get(f"call {index}")

    def push(self, call_id: str | None, entry: OpenCall) -> None:
        entry["below"] = self._state.get(top := f"top {call_id!r}")
        self._state[top] = entry["index"]
        self.update(entry)

    def update(self, entry: OpenCall) -> None:
        self._state[f"call {entry['index']}"] = entry

    def nearest(self, call_id: str | None, wanted: Callable[[OpenCall], bool] | None = None) -> OpenCall | None:
        entry = self.get(self._state.get(f"top {call_id!r}"))
        while wanted is not None and entry is not None and not wanted(entry):
            entry = self.get(entry["below"])
        return entry

    def pop(self, call_id: str | None) -> OpenCall | None:
        entry = self.nearest(call_id)
        if entry is not None:
            self.remove(call_id, entry)
        return entry

    def remove(self, call_id: str | None, entry: OpenCall) -> None:
        above, current = None, self.nearest(call_id)
        while current is not None and current["index"] != entry["index"]:
            above, current = current, self.get(current["below"])
        del self._state[f"call {entry['index']}"]
        if above is not None:
            self.update({**above, "below": entry["below"]})
        elif entry["below"] is None:
            del self._state[f"top {call_id!r}"]
        else:
            self._state[f"top {call_id!r}"] = entry["below"]

    def nearest_ask(self, call_id: str | None) -> OpenCall | None:
        """The nearest call with this id that waits for an approval."""
        return self.nearest(call_id, lambda entry: entry["action"] == "ask")

    def ancestors(self, call: ToolCall) -> set[int]:
        """The indexes of the open calls that this one is made from within, as a sub-agent's are."""
        found: set[int] = set()
        parent = call.parent
        while parent is not None and (entry := self.nearest(parent)) and entry["index"] not in found:
            found.add(entry["index"])
            parent = (entry["call"] or {}).get("parent")
        return found
