from typing import Any

from gatekeeper_formats._api_log import ApiLog
from gatekeeper_formats._bodies import Exchange
from gatekeeper_formats._chat import is_chat_message
from gatekeeper_formats._items import is_tool_item
from gatekeeper_formats._steps import mapping


class OpenAIResponses(ApiLog):
    """OpenAI's Responses API: items, requests, replies, streams, batch files and rollouts."""

    format = "openai-responses"

    @classmethod
    def recognises(cls, record: Any) -> bool:
        exchange = Exchange.of(record)
        events = exchange.reply if isinstance(exchange.reply, list) else [exchange.record]
        if any(map(_is_stream_event, events)) or any(map(is_tool_item, [record, *exchange.entries])):
            return True
        reply, request = mapping(exchange.reply), mapping(exchange.request)
        if reply.get("object") == "response" or any(map(_is_output_item, reply.get("output") or ())):
            return True
        # Embeddings requests and evaluation sets have an `input` too.
        if isinstance(request.get("input"), str):
            return "model" in request and not request.keys().isdisjoint(
                ("tools", "instructions", "previous_response_id")
            )
        asks = "model" in request or "responses_create_params" in exchange.record
        return asks and "input" in request and any(map(is_chat_message, exchange.entries))


def _is_stream_event(event: Any) -> bool:
    keys = mapping(event).keys()
    return str(mapping(event).get("type")).startswith("response.") and not keys.isdisjoint(("response", "output_index"))


def _is_output_item(item: Any) -> bool:
    return is_tool_item(item) or (is_chat_message(item) and item.get("type") == "message")
