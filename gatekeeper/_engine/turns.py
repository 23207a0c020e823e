"""When an outcome enters a session's history: not before the turn of its call is over."""

from gatekeeper._engine.history_feed import HistoryFeed
from gatekeeper._engine.open_calls import OpenCall, OpenCalls
from gatekeeper._gate.context import State
from gatekeeper._gate.history import Outcome
from gatekeeper._model.events import NOT_RECORDED, ToolCall

UNKNOWN_OUTCOME = Outcome("unknown")


class Turns:
    """Calls of one turn were proposed together, so none of them can have relied on another's result."""

    __slots__ = ("_feed", "_open", "_state")

    def __init__(self, state: State, open_calls: OpenCalls, feed: HistoryFeed) -> None:
        self._state = state
        self._open = open_calls
        self._feed = feed

    def arrive(self, call: ToolCall) -> None:
        """A call of another turn, or of none, ends the one before."""
        state = self._state
        if call.turn != state.get("turn"):
            state["turn"] = call.turn
        elif call.turn is not None:
            return
        if "hidden" not in state and "unanswered" not in state:
            return
        hidden = [state.pop(f"hidden {count}") for count in range(1, state.pop("hidden", 0) + 1)]
        # A call that never ran could have ended after any other of its turn, so no result may settle the doubt.
        for entry, plain in sorted(hidden, key=lambda each: each[1]["status"] == "unknown"):
            self._feed.tell_outcome(entry, Outcome(**plain))
        running = self._open.ancestors(call)
        for entry in filter(None, map(self._open.get, state.pop("unanswered", ()))):
            if entry["index"] in running:
                self.expect(entry["index"])
            else:
                # The model has gone on, so it saw some result, though the capture has none so far.
                self._feed.tell_outcome(entry, UNKNOWN_OUTCOME)

    def expect(self, index: int) -> None:
        """Unless this open call has its result when the turn ends, its outcome is unknown."""
        self._state["unanswered"] = [*self._state.get("unanswered", ()), index]

    def reveal(self, entry: OpenCall, outcome: Outcome) -> None:
        if entry["call"] is None or not self._feed.awaits_result(entry["charged"]):
            return
        turn = entry["call"].get("turn")
        if turn is None or turn != self._state.get("turn"):
            self._feed.tell_outcome(entry, outcome)
            return
        plain = {name: value for name, value in outcome._asdict().items() if value is not NOT_RECORDED}
        count = self._state["hidden"] = self._state.get("hidden", 0) + 1
        self._state[f"hidden {count}"] = [entry, plain]
