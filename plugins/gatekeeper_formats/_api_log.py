"""The reader behind the three model APIs' formats: conversations, requests, replies and streams, in any mix."""

from collections.abc import Iterable, Iterator
from copy import copy
from itertools import chain
from typing import Any

from gatekeeper.plugin import Accounted, Gap, Message, RecordError, SessionInfo, ToolCall, ToolResult, Turn, Unsupported
from gatekeeper_formats._bodies import Entries, Exchange, is_stream_event, reply_steps, request_steps
from gatekeeper_formats._histories import Conversations, KnownHistory, Trail
from gatekeeper_formats._items import is_tool_item, kind_of
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._steps import MISSHAPEN, Broken, Step, each, identifier, mapping, moment, unknown
from gatekeeper_formats._streams import Stream, Streams
from gatekeeper_formats._transcript import Transcript, TranscriptReader
from gatekeeper_formats._unread import accounted, lost


class ApiLog(TranscriptReader):
    """Each record has a number, and a conversation is named after its first, so a lost record renames no other."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._conversations = Conversations()
        self._streams = Streams()
        self._awaiting: Recent[str | None, str] = Recent()
        self._session_of_reply: Recent[str | None, str] = Recent()
        self._loose: Transcript | None = None
        self._loose_entries = Entries()
        self._numbered: str | None = None
        self._chained = False

    def take(self, record: Any) -> None:
        self._numbered = self.new_session()
        if is_stream_event(record):
            done: list[Stream] = []
            try:
                self._streams.add(record, done, self._numbered)
            finally:
                self._streamed(done)
        else:
            if not isinstance(record, (dict, list)):
                raise RecordError("not a JSON object")
            self._streamed(self._streams.close())
            self._record(record, self._numbered)
        self._numbered = None

    def close(self) -> None:
        self._streamed(self._streams.close())
        self._conversations.end_all()
        if self._loose:
            self._loose.flush()

    def owner_of(self, damaged: str) -> str | None:
        own, self._numbered = self._numbered or self.new_session(), None
        self._streams.lose_event()
        if self._chained or any(f'"{key}"' in damaged for key in ("session_id", "conversation_id")):
            return None
        if self._loose:
            return self._loose.session
        # A later request repeats what a lost one held, so no other conversation is the poorer. A first record, though,
        # may have been one message of a file of messages.
        whole = any(f'"{key}"' in damaged for key in ("messages", "input", "choices", "responses_create_params"))
        return own if whole or self._episodes > 1 else None

    def _record(self, record: Any, name: str) -> None:
        exchange = Exchange.of(record)
        is_message = exchange.request is None and "role" in exchange.record
        if is_tool_item(record) or (is_message and (self._loose or exchange.reply is None)):
            self._loose_entry(exchange, name)
        elif exchange.request is not None or exchange.reply is not None:
            others = exchange.other_calls()
            self._exchange(exchange, name, _choices(exchange), others)
        elif exchange.record.get("error") or exchange.record.get("type") == "error" or _failed(exchange.record):
            self._awaiting.pop(exchange.key, None)
        elif kind_of(record):
            self._loose_entry(exchange, name)
        else:
            raise RecordError("neither a message, a request nor a reply")

    def _loose_entry(self, exchange: Exchange, name: str) -> None:
        if exchange.session:
            self._chained = True
            conversation = self._conversations.named(exchange.session) or self._start(exchange, exchange.session)
            self._conversations.keep(conversation, conversation.trail)
            transcript = conversation.transcript
        else:
            transcript = self._loose = self._loose or Transcript(self.output, name)
        transcript.extend(each([exchange.record], self._loose_entries.steps, "a message"))

    def _streamed(self, streams: list[Stream]) -> None:
        for stream in streams:
            self._exchange(Exchange({}, None, stream.body()), stream.name, stream.steps(), [])

    def _exchange(
        self, exchange: Exchange, name: str, choices: list[list[Step]], others: list[tuple[str, Any]]
    ) -> None:
        entries = request_steps(exchange)
        history = [step for _, steps in entries for step in steps]
        unread = _keys_with_unread_calls(others, chain(history, *choices)) if others else []
        unread = unread or exchange.keys_with_written_calls()
        conversation, trail, news = self._place(exchange, name, history)
        self.output += [*map(Accounted, exchange.no_calls), *_repeats(entries, news)]
        transcript = conversation.transcript
        transcript.timestamp = None
        if exchange.labels:
            transcript.add(SessionInfo(labels=exchange.labels))
        if not choices and not unread and _has_unread_reply(exchange):
            transcript.add(Unsupported("a reply in a shape that no model API has"))
        for position, steps in enumerate(choices[1:], 2):
            self._alternative(f"{name}/choice-{position}", history, trail.branch(), steps)
        transcript.extend(news)
        if choices:
            transcript.timestamp = moment(exchange.record.get("timestamp"))
            transcript.extend(choices[0])
            trail.extend(choices[0])
        for key in unread:
            transcript.add(lost(unknown("key", key)))
        self._conversations.keep(conversation, trail)
        if not conversation.recorded and _is_whole(exchange, history):
            self._conversations.end(conversation)
        elif not choices:
            self._awaiting.put(exchange.key, transcript.session)
        elif reply_id := identifier(mapping(exchange.reply).get("id")):
            self._session_of_reply.put(reply_id, transcript.session)

    def _place(self, exchange: Exchange, name: str, history: list[Step]) -> tuple[KnownHistory, Trail, list[Step]]:
        """The conversation that an exchange belongs to, its trail, and the request's steps that are new to it."""
        conversations, trail = self._conversations, Trail(history)
        if exchange.request is None:
            asked = conversations.named(self._awaiting.pop(exchange.key, None))
            if asked and exchange.session in (None, asked.transcript.session):
                return asked, asked.trail, []
        earlier = mapping(exchange.request).get("previous_response_id") or mapping(exchange.reply).get(
            "previous_response_id"
        )
        if identifier(earlier):
            # The provider holds the history, so the request has only what is new.
            self._chained = True
            if found := conversations.named(self._session_of_reply.get(earlier) or exchange.session):
                return found, trail, history
            return self._start(exchange, name), trail, [Gap(), *history]
        is_request = exchange.reply is not None or "model" in mapping(exchange.request)
        if exchange.session:
            self._chained = True
            found = conversations.named(exchange.session)
        elif "responses_create_params" in exchange.record:
            found = None
        else:
            found = conversations.continued_by(trail, edits_allowed=is_request)
        if found:
            news = found.news(history, trail)
            # The same request again is a retry, but the same conversation again is another conversation.
            if any(isinstance(step, (Message, ToolCall, ToolResult)) for step in news) or found.recorded:
                return found, trail, news
            if is_request and not _ends_with_reply(history):
                return found, trail, []
        return self._start(exchange, name), trail, history

    def _start(self, exchange: Exchange, name: str) -> KnownHistory:
        return KnownHistory(Transcript(self.output, exchange.session or name), recorded=exchange.session is not None)

    def _alternative(self, name: str, history: list[Step], trail: Trail, steps: list[Step]) -> None:
        """Choices exclude each other, so each has a session. Earlier calls are counted in the first one's only."""
        conversation = KnownHistory(Transcript(self.output, name))
        had_calls = not history or any(isinstance(step, ToolCall) for step in history)
        said: list[Step] = [copy(step) for step in history if isinstance(step, Message)]
        conversation.transcript.extend([*said, *([Gap()] if had_calls and trail.marks else []), *steps])
        trail.extend(steps)
        self._conversations.keep(conversation, trail)


def _choices(exchange: Exchange) -> list[list[Step]]:
    if not isinstance(exchange.reply, list):
        return reply_steps(exchange.reply) if exchange.reply else []
    streams, done = Streams(), list[Stream]()
    broken: list[Step] = []
    for event in exchange.reply:
        try:
            if is_stream_event(event) or not event.get("error"):
                streams.add(event, done)
        except (RecordError, *MISSHAPEN):
            streams.lose_event()
            broken = [Broken("an event of a streamed reply cannot be read")]
    done += streams.close()
    exchange.reply = done[-1].body() if done else {}
    replies = [stream.steps() or [[]] for stream in done]
    first = broken + [step for choices in replies for step in choices[0]]
    return [first, *(steps for choices in replies for steps in choices[1:])]


def _failed(record: dict[str, Any]) -> bool:
    """The provider refused the request, so there is no reply."""
    outcome = mapping(record.get("response", record.get("result")))
    refusal = outcome.get("error") or mapping(outcome.get("body")).get("error")
    return bool(refusal) or outcome.get("type") in ("errored", "canceled", "expired")


def _repeats(entries: list[tuple[Any, list[Step]]], news: list[Step]) -> Iterator[Accounted]:
    """The parts of a history that an earlier request gave."""
    fresh = set(map(id, news))
    for entry, steps in entries:
        old = [step for step in steps if id(step) not in fresh]
        yield from (step for step in old if isinstance(step, Accounted))
        yield from (Accounted(step.result) for step in old if isinstance(step, ToolResult))
        calls = [step for step in steps if isinstance(step, ToolCall)]
        if calls and fresh.isdisjoint(map(id, calls)):
            yield from accounted(entry, len(calls))


def _keys_with_unread_calls(others: list[tuple[str, Any]], steps: Iterable[Step]) -> list[str]:
    """Gateways log a reply more than once, so a call that was read elsewhere is no loss."""
    read = {(step.tool, step.id) for step in steps if isinstance(step, ToolCall) and step.id}
    return list(dict.fromkeys(key for key, call in others if (call.tool, call.id) not in read))


def _has_unread_reply(exchange: Exchange) -> bool:
    held = exchange.record.get("response") or exchange.record.get("response_body")
    return isinstance(held, (dict, list)) and not _failed(exchange.record)


def _ends_with_reply(history: list[Step]) -> bool:
    last = history[-1] if history else None
    return isinstance(last, (ToolCall, Turn)) or (isinstance(last, Message) and last.role == "assistant")


def _is_whole(exchange: Exchange, history: list[Step]) -> bool:
    """A rollout or a training example, which no later record goes on with."""
    if "responses_create_params" in exchange.record:
        return True
    return exchange.reply is None and "model" not in mapping(exchange.request) and _ends_with_reply(history)
