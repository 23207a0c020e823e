from typing import Any

from gatekeeper_formats._api_log import ApiLog
from gatekeeper_formats._bodies import Exchange
from gatekeeper_formats._chat import is_chat_message
from gatekeeper_formats._steps import mapping

_TELLING_KEYS = {"message_start": "message", "content_block_start": "content_block", "content_block_delta": "index"}


class AnthropicMessages(ApiLog):
    """Anthropic's Messages API: conversations, requests, replies, streams and batch files."""

    format = "anthropic-messages"

    @classmethod
    def recognises(cls, record: Any) -> bool:
        exchange = Exchange.of(record)
        events = exchange.reply if isinstance(exchange.reply, list) else [exchange.record]
        if any(_TELLING_KEYS.get(mapping(event).get("type", "")) in mapping(event) for event in events):
            return True
        request = mapping(exchange.request)
        messages = list(filter(is_chat_message, [record, *exchange.entries]))
        declares = any("input_schema" in mapping(tool) for tool in request.get("tools") or ())
        return (
            "stop_reason" in mapping(exchange.reply)
            or any(map(_has_tool_block, messages))
            or (bool(messages) and (declares or {"system", "max_tokens"} <= request.keys()))
        )


def _has_tool_block(message: dict[str, Any]) -> bool:
    content = message.get("content")
    if not isinstance(content, list) or message.get("tool_calls"):
        return False
    return any(mapping(block).get("type") == "tool_use" or "tool_use_id" in mapping(block) for block in content)
