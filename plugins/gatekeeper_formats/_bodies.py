"""Requests to a model's API and its replies, found inside whatever a log wraps them in.

A gateway's log may mix the three APIs, and a request with no tool in it fits two, so each body is read by its shape.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.plugin import Message, SessionInfo, ToolCall, ToolResult, Turn, calls_in, parse_container, parse_json
from gatekeeper_formats._chat import is_chat_message, message_steps, role_of
from gatekeeper_formats._items import is_from_model, is_tool_item, item_steps, kind_of, ran_at_provider
from gatekeeper_formats._results import restore
from gatekeeper_formats._steps import Broken, Step, each, identifier, listed, mapping, moment, text_of, turn_of
from gatekeeper_formats._written_calls import WrittenCalls, holds_written_call

_REQUEST_KEYS = ("request", "request_body", "responses_create_params", "body", "params", "kwargs", "input")
_REPLY_KEYS = ("response", "response_body", "response_obj", "completion", "body", "result", "output", "chunks",
               "outputs", "reply", "assistant")  # fmt: skip
_ANSWER_KEYS = ("expected", "ground_truth", "reference")
_PROMPT_KEYS = ("messages", "input", "system", "instructions", "prompt", "tools", "functions")
_DEEPEST_WRAPPING = 3
_SESSION_KEYS = ("session_id", "sessionId", "conversation_id", "thread_id")
_LABEL_KEYS = ("reward", "resolved", "instance_id", "task_id", "trial", "custom_id")
_STREAM_TYPES = ("message_start", "message_delta", "message_stop", "content_block_", "response.")


@dataclass
class Exchange:
    """What one record holds. `reply` is a body, or the events of a stream."""

    record: dict[str, Any]
    request: dict[str, Any] | None
    reply: dict[str, Any] | list[Any] | None
    echoes: list[Any] = field(default_factory=list)
    """Messages that the record holds twice, and that are read in their other place."""

    @classmethod
    def of(cls, record: Any) -> "Exchange":
        if isinstance(record, list):
            record = {"chunks": record} if any(map(is_stream_event, record)) else {"messages": record}
        # An item's `input` and `output` are its tool's.
        if "jsonrpc" in record or is_tool_item(record):
            return cls(record, None, None)
        exchange = cls(record, _find_request(record), _find_reply(record))
        exchange._drop_echo()
        return exchange

    def _drop_echo(self) -> None:
        """Some logs keep the reply among the messages too, or the messages in front of the reply."""
        sent, reply = mapping(self.request).get("messages"), mapping(self.reply)
        if not (sent and reply and isinstance(sent, list)):
            return
        output = reply.get("output", [reply])
        if isinstance(output, list) and output and sent[-len(output) :] == output:
            self.request = {**mapping(self.request), "messages": sent[: -len(output)]}
            self.echoes = sent[-len(output) :]
        elif isinstance(output, list) and output[: len(sent)] == sent:
            self.reply = {**reply, "output": output[len(sent) :]}
            self.echoes = output[: len(sent)]

    @property
    def no_calls(self) -> list[Any]:
        """The parts that look like calls and are none, or are read elsewhere."""
        parts = (self.record, mapping(self.request))
        return [part[key] for part in parts for key in part if key.startswith(_ANSWER_KEYS)] + self.echoes

    def other_calls(self) -> list[tuple[str, Any]]:
        """What looks like a call outside the request's messages and the reply, each with its key in the record."""
        request, reply = mapping(self.request), mapping(self.reply)
        read = [self.reply, request.get("messages", request.get("input"))]
        read += [reply.get(key) for key in ("choices", "output", "content")]
        skipped = set(map(id, read + self.no_calls))
        held = ((key, value) for key, value in self.record.items() if isinstance(value, (dict, list)))
        return [(key, call) for key, value in held for call in calls_in({key: value}, skipped)]

    def keys_with_written_calls(self) -> list[str]:
        """The keys of a record with no reply that may hold one as text, such as a completion or an export's column."""
        if self.reply is not None or self.request is None:
            return []
        skipped = set(map(id, [*self.no_calls, *map(self.request.get, _PROMPT_KEYS)]))
        held = ((key, value) for key, value in self.record.items() if _find_request(value, 1) is None)
        return [key for key, value in held if holds_written_call(value, skipped)]

    @property
    def session(self) -> str | None:
        request, reply = mapping(self.request), mapping(self.reply)
        holders = (self.record, mapping(self.record.get("metadata")), mapping(request.get("metadata")))
        names = [holder.get(key) for holder in holders for key in _SESSION_KEYS]
        stored = request.get("conversation") or reply.get("conversation")
        return next(filter(None, map(identifier, [*names, stored, mapping(stored).get("id")])), None)

    @property
    def key(self) -> str | None:
        """What ties a request to a reply in another record."""
        return identifier(self.record.get("request_id")) or identifier(self.record.get("custom_id"))

    @property
    def labels(self) -> dict[str, Any]:
        return {key: self.record[key] for key in _LABEL_KEYS if self.record.get(key) is not None}

    @property
    def entries(self) -> list[Any]:
        """The messages or items that the request sends."""
        request = mapping(self.request)
        sent = request.get("messages", request.get("input"))
        return [{"role": "user", "content": sent}] if isinstance(sent, str) else listed(sent, "messages")


class Entries:
    """Reads messages and items in order. A run of the model's items is one turn."""

    def __init__(self) -> None:
        self._replying = False
        self._after_item = False
        self._written = WrittenCalls()

    def steps(self, entry: Any) -> list[Step]:
        steps = list(each([entry], self._steps, "a message" if "role" in mapping(entry) else "an item"))
        for step in steps:
            if isinstance(step, ToolResult):
                restore(step)
        if self._after_item and not any(isinstance(step, ToolCall) for step in steps):
            return steps  # It may answer a tool that ran at the provider.
        return self._written.among(steps)

    def _steps(self, entry: Any) -> Iterator[Step]:
        was_replying, after_item = self._replying, self._after_item
        self._replying = is_from_model(entry) or role_of(entry) == "assistant"
        self._after_item = "role" not in mapping(entry) and kind_of(entry) is not None
        if not self._after_item:
            same_turn = was_replying and after_item
            yield from (step for step in message_steps(entry) if not (same_turn and isinstance(step, Turn)))
            return
        if self._replying and not was_replying:
            yield Turn()
        yield from ran_at_provider(entry) or item_steps(entry)


def is_stream_event(record: Any) -> bool:
    kind, choices = mapping(record).get("type"), mapping(record).get("choices")
    if isinstance(choices, list):
        whole = any(mapping(choice).get("message") for choice in choices)
        piece = record.get("object") == "chat.completion.chunk" or any("delta" in mapping(choice) for choice in choices)
        return not whole and (piece or not choices)
    return isinstance(kind, str) and (kind == "ping" or kind.startswith(_STREAM_TYPES))


def is_reply(body: Any) -> bool:
    body = mapping(body)
    if isinstance(body.get("choices"), list):
        return any("message" in mapping(choice) for choice in body["choices"])
    if isinstance(body.get("output"), list):
        return body.get("object") == "response" or any(map(kind_of, body["output"]))
    return role_of(body) == "assistant" and isinstance(body.get("content"), list) and "stop_reason" in body


def request_steps(exchange: Exchange) -> list[tuple[Any, list[Step]]]:
    """Each message or item that the request sends, with its steps."""
    request = mapping(exchange.request)
    rules = text_of(request.get("system", request.get("instructions")))
    opening: list[Step] = [Message("system", rules)] if rules else []
    read = Entries().steps
    return [(None, opening), *((entry, read(entry)) for entry in exchange.entries)]


def reply_steps(body: dict[str, Any]) -> list[list[Step]]:
    """The steps of each alternative that a reply offers."""
    if "choices" not in body:
        return [_output_steps(body) if "output" in body else Entries().steps({"role": "assistant"} | body)]
    # The usage is that of all the choices together, and is counted once.
    counted = [(choice, None if position else body.get("usage")) for position, choice in enumerate(body["choices"])]
    return [_dated(list(each([pair], _choice_steps, "a choice")), body.get("created")) for pair in counted]


def _choice_steps(counted: tuple[dict[str, Any], Any]) -> list[Step]:
    choice, usage = counted
    ending = {"finish_reason": choice.get("finish_reason"), "usage": usage}
    return Entries().steps({"role": "assistant"} | choice["message"] | ending)


def _output_steps(body: dict[str, Any]) -> list[Step]:
    steps = list(each(body["output"], Entries().steps, "an item"))
    starts = [position for position, step in enumerate(steps) if isinstance(step, Turn)]
    if not starts:
        steps.insert(0, Turn())
    last = starts[-1] if starts else 0
    reason = mapping(body.get("incomplete_details")).get("reason")
    if body.get("status") == "completed":
        reason = "tool_calls" if any(isinstance(step, ToolCall) for step in steps[last:]) else "stop"
    if len(starts) <= 1:
        steps[last] = turn_of(reason, body.get("usage"))
        return _dated(steps, body.get("created_at"))
    # A whole episode in one reply: its usage is a total, and its time is no one call's.
    total, steps[last] = turn_of(None, body.get("usage")), turn_of(reason, None)
    counts = {"input": total.input_tokens, "output": total.output_tokens}
    usage = {side: count for side, count in counts.items() if count is not None}
    return [*steps, SessionInfo(usage=usage)] if usage else steps


def _dated(steps: list[Step], timestamp: Any) -> list[Step]:
    for step in steps:
        if isinstance(step, (Turn, Message, ToolCall)) and step.timestamp is None:
            step.timestamp = moment(timestamp) or None
    return steps


def _find_request(value: Any, depth: int = 0) -> dict[str, Any] | None:
    body = mapping(parse_container(value) if isinstance(value, str) else value)
    sent = body.get("input")
    if "messages" in body or (isinstance(sent, list) and any(map(kind_of, sent))):
        return body
    if isinstance(sent, (str, list)) and ("model" in body or depth):
        return body
    inner = (_find_request(body[key], depth + 1) for key in _REQUEST_KEYS if key in body and depth < _DEEPEST_WRAPPING)
    return next(filter(None, inner), None)


def _find_reply(value: Any, depth: int = 0) -> dict[str, Any] | list[Any] | None:
    if isinstance(value, str):
        value = parse_container(value) or list(_server_sent_events(value))
    if isinstance(value, list):
        if any(map(is_stream_event, value)):
            return value
        replies = (is_tool_item(each) or (is_chat_message(each) and is_from_model(each)) for each in value)
        return {"output": value} if any(replies) else None
    body = mapping(value)
    if is_reply(body):
        return body
    if depth and ("role" not in body or role_of(body) == "assistant"):
        if is_chat_message(body):
            return body
        if isinstance(body.get("tool_calls"), list) and body["tool_calls"]:
            return {"role": "assistant"} | body
    keys = (*_REPLY_KEYS, "message") if depth else _REPLY_KEYS
    inner = (_find_reply(body[key], depth + 1) for key in keys if key in body and depth < _DEEPEST_WRAPPING)
    return next(filter(None, inner), None)


def _server_sent_events(text: str) -> Iterator[Any]:
    """A proxy keeps a streamed reply as the text that it relayed."""
    for line in text.split("\n"):
        if line.startswith("data:") and (data := line.removeprefix("data:").strip()) not in ("", "[DONE]"):
            try:
                yield parse_json(data)
            except ValueError:
                yield Broken("an event of a streamed reply is not valid JSON")
