from typing import Any

from gatekeeper_formats._api_log import ApiLog
from gatekeeper_formats._bodies import Exchange
from gatekeeper_formats._chat import is_chat_message
from gatekeeper_formats._steps import mapping


class OpenAIChat(ApiLog):
    """OpenAI chat completions: conversations, requests, replies, streams and batch files."""

    format = "openai-chat"
    # Many formats hold messages like these.
    priority = -1

    @classmethod
    def recognises(cls, record: Any) -> bool:
        exchange = Exchange.of(record)
        if any(map(is_chat_message, [record, *exchange.entries])):
            return True
        bodies = exchange.reply if isinstance(exchange.reply, list) else [exchange.reply or record]
        choices = [mapping(choice) for body in bodies for choice in mapping(body).get("choices", ())]
        return any(isinstance(choice.get("message", choice.get("delta")), dict) for choice in choices)
