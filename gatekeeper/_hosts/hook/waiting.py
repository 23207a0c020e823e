"""Finding the call that an after event answers, in a later process, with or without an id from the host."""

from typing import Any

from gatekeeper._gate.context import State
from gatekeeper._hosts.hook.hashing import short_hash
from gatekeeper._live.decision import Decision
from gatekeeper._model.sameness import value_key

# A call that the user turns down gets no event, so without a limit the list for a tool would grow for ever.
_MOST_WAITING = 256


class WaitingCalls:
    """Calls are kept under the host's id, or for want of one, under their tool and told apart by their arguments."""

    def __init__(self, state: State, tool: str, host_id: str | None) -> None:
        self._state = state
        self._key = f"tool {tool}" if host_id is None else f"id {host_id}"

    def expect(self, decision: Decision) -> None:
        inputs = [_mark(decision.call.arguments), _mark(decision.verdict.arguments)]
        waiting = {"id": decision.call.id, "asked": decision.action == "ask", "inputs": inputs}
        self._state[self._key] = [*self._state.get(self._key, ()), waiting][-_MOST_WAITING:]

    def has_any(self) -> bool:
        return self._key in self._state

    def take(self, arguments: Any) -> tuple[str | None, bool, bool]:
        """The call's id, whether it was an ask, and whether it had other arguments: then it is the latest."""
        waiting, mark = self._state.pop(self._key, []), _mark(arguments)
        if not waiting:
            return None, False, False
        found = next((each for each in reversed(waiting) if mark in each["inputs"]), waiting[-1])
        if rest := [each for each in waiting if each is not found]:
            self._state[self._key] = rest
        return found["id"], found["asked"], mark not in found["inputs"]


def _mark(arguments: Any) -> str:
    return short_hash(value_key(arguments, "json"))
