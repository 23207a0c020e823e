from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import Event, Reader, SessionEnd
from gatekeeper_formats._chat import Conversation, is_chat_message


class OpenAIChat(Reader):
    """OpenAI chat messages: one conversation, or one in each record."""

    format = "openai-chat"
    priority = -1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._loose: Conversation | None = None

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return any(map(is_chat_message, _messages(record) or [record]))

    def read(self, record: Any) -> Iterator[Event]:
        messages = _messages(record)
        if messages is None:
            self._loose = self._loose or Conversation(self.new_session())
            yield from self._loose.read(record)
        else:
            conversation = Conversation(self.new_session())
            yield from conversation.read_all(messages)
            yield SessionEnd(session=conversation.session)


def _messages(record: Any) -> list[Any] | None:
    messages = record.get("messages") if isinstance(record, dict) else record
    return messages if isinstance(messages, list) else None
