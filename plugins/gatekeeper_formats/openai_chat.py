from typing import Any

from gatekeeper_formats._chat import is_chat_message, message_steps
from gatekeeper_formats._steps import each
from gatekeeper_formats._transcript import Transcript, TranscriptReader


class OpenAIChat(TranscriptReader):
    """OpenAI chat messages: one conversation, or one in each record."""

    format = "openai-chat"
    priority = -1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._loose: Transcript | None = None

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return any(map(is_chat_message, _messages(record) or [record]))

    def take(self, record: Any) -> None:
        messages = _messages(record)
        if messages is None:
            self._loose = self._loose or Transcript(self.output, self.new_session())
            self._loose.extend(message_steps(record))
        else:
            conversation = Transcript(self.output, self.new_session())
            conversation.extend(each(messages, message_steps, "a message"))
            conversation.end()

    def close(self) -> None:
        if self._loose:
            self._loose.flush()


def _messages(record: Any) -> list[Any] | None:
    messages = record.get("messages") if isinstance(record, dict) else record
    return messages if isinstance(messages, list) else None
