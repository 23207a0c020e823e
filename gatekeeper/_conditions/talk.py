"""What conditions remember of a conversation."""

from collections.abc import Callable
from typing import Any, NamedTuple

from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._gate.context import State
from gatekeeper._gate.history import HistoryReader, PastCall
from gatekeeper._model.events import Gap, Message

_LAST, _ANSWERED = "last", "answered"


def _is_from_a_human(message: Message) -> bool:
    return message.role == "user" and message.source == "human"


class LastUserMessage(HistoryReader):
    """Remembers what a human said last."""

    owner = "engine/last_user_message"

    def on_message(self, message: Message, state: State) -> None:
        if _is_from_a_human(message):
            state["text"] = None if message.masked else message.text

    def on_gap(self, gap: Gap, state: State) -> None:
        state["text"] = None

    @staticmethod
    def text(state: State) -> str:
        if "text" not in state:
            raise MissingEvidence("no user message was recorded")
        if state["text"] is None:
            raise MissingEvidence("the last user message was masked, lost or not recorded")
        return str(state["text"])


class AssistantMessages(HistoryReader):
    """What the assistant said last, and what it had said last when a human last spoke."""

    owner = "engine/assistant_messages"

    def on_message(self, message: Message, state: State) -> None:
        if message.role == "assistant" and message.text != "":
            state[_LAST] = None if message.masked else message.text
        elif _is_from_a_human(message) and _LAST in state:
            state[_ANSWERED] = state[_LAST]

    def on_gap(self, gap: Gap, state: State) -> None:
        state[_LAST] = state[_ANSWERED] = None

    @staticmethod
    def last(state: State) -> str:
        return _text(state, _LAST, "no message of the assistant's was recorded")

    @staticmethod
    def answered(state: State) -> str:
        return _text(state, _ANSWERED, "no message of the assistant's was recorded before the user's last")


def _text(state: State, key: str, lack: str) -> str:
    if key not in state:
        raise MissingEvidence(lack)
    if state[key] is None:
        raise MissingEvidence("the assistant's message was masked, lost or not recorded")
    return str(state[key])


class CallsSinceUserMessage(HistoryReader):
    """For each tool, the calls that were let through or wait for approval since a human last spoke."""

    owner = "engine/calls_since_user_message"
    watches = ("*",)

    def on_message(self, message: Message, state: State) -> None:
        if _is_from_a_human(message):
            state["counts"], state["doubts"], state["latest"] = {}, 0, state.get("calls", 0)
            state.pop("lost", None)

    def on_call(self, past: PastCall, state: State) -> None:
        # An approver's edit is charged again, and may be of a call that came before the message.
        state["calls"] = max(state.get("calls", 0), past.number)
        self._count(past, state, 1)

    def on_denial(self, past: PastCall, state: State) -> None:
        self._count(past, state, -1)

    def on_gap(self, gap: Gap, state: State) -> None:
        state["lost"] = True

    def _count(self, past: PastCall, state: State, change: int) -> None:
        if "counts" not in state or past.number <= state["latest"]:
            return
        if not past.certain:
            state["doubts"] += change
            return
        counts = state["counts"] | {past.call.tool: state["counts"].get(past.call.tool, 0) + change}
        state["counts"] = {tool: count for tool, count in counts.items() if count > 0}

    @staticmethod
    def counts(state: State) -> dict[str, int]:
        if "counts" not in state:
            raise MissingEvidence("no user message was recorded")
        if state["doubts"] or "lost" in state:
            raise MissingEvidence("the calls since the user's last message depend on what was not recorded")
        return dict(state["counts"])


class Remembered(NamedTuple):
    reader: HistoryReader
    value_in: Callable[[State], Any]
    owner: str


REMEMBERED = {
    name: Remembered(kind(), value_in, kind.owner)
    for name, kind, value_in in (
        ("last_user_message", LastUserMessage, LastUserMessage.text),
        ("last_assistant_message", AssistantMessages, AssistantMessages.last),
        ("answered_message", AssistantMessages, AssistantMessages.answered),
        ("calls_since_user_message", CallsSinceUserMessage, CallsSinceUserMessage.counts),
    )
}
"""By the name that conditions use."""
