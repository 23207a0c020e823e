"""Messages in the shape of OpenAI's chat API, which several formats wrap."""

from collections.abc import Iterable, Iterator
from typing import Any

from gatekeeper.plugin import (
    NOT_RECORDED,
    Event,
    Message,
    RecordError,
    ToolCall,
    ToolResult,
    Turn,
    Unsupported,
    parse_arguments,
)


def is_chat_message(value: Any) -> bool:
    return isinstance(value, dict) and value.get("role") in ("system", "developer", "user", "assistant", "tool")


def text_of(content: Any) -> str | None:
    """The text of a `content` that is text or a list of parts."""
    if isinstance(content, list):
        texts = [part if isinstance(part, str) else part.get("text") for part in content]
        return "\n".join(text for text in texts if isinstance(text, str))
    return content if isinstance(content, str) else None


class Conversation:
    """Turns one session's messages into events."""

    def __init__(self, session: str) -> None:
        self.session = session
        self._turns = 0

    def read_all(self, messages: Iterable[Any]) -> Iterator[Event]:
        for message in messages:
            yield from self.read(message)

    def read(self, message: Any) -> Iterator[Event]:
        if not isinstance(message, dict) or "role" not in message:
            raise RecordError("a message has no role")
        role, text = message["role"], text_of(message.get("content"))
        place: dict[str, Any] = {"session": self.session, "timestamp": message.get("timestamp")}
        if role == "assistant":
            self._turns += 1
            yield self.turn(message, place)
            if text:
                yield Message("assistant", text, **place)
            yield from (self._call(call, place) for call in message.get("tool_calls") or ())
        elif role == "tool":
            content = message.get("content", NOT_RECORDED)
            result = text if isinstance(content, list) else content
            yield ToolResult(
                result, id=message.get("tool_call_id", message.get("id")), error=self.failed(message), **place
            )
        elif role in ("system", "developer", "user"):
            yield Message("user" if role == "user" else "system", text, **place)
        else:
            yield Unsupported("a message with an unknown role")

    def turn(self, message: dict[str, Any], place: dict[str, Any]) -> Turn:
        usage = message.get("usage") or {}
        return Turn(
            finish_reason=(message.get("raw_data") or message).get("finish_reason"),
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            **place,
        )

    def failed(self, message: dict[str, Any]) -> bool | None:
        """Whether a tool's message reports a failure. OpenAI's own format cannot say."""
        error = message.get("error")
        return error if isinstance(error, bool) else None

    def _call(self, call: dict[str, Any], place: dict[str, Any]) -> ToolCall:
        function = call.get("function") or call
        name, sent = function.get("name"), function.get("arguments")
        if not name or not isinstance(name, str):
            raise RecordError("a tool call has no name")
        # Clients take empty text for a call with no arguments.
        return ToolCall(name, {} if sent == "" else parse_arguments(sent), call.get("id"), turn=self._turns, **place)
