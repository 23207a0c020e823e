from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, Message, Reader, RecordError, ToolCall, ToolResult, Turn, Unsupported
from gatekeeper_formats._langchain import reply_reason, reply_usage, tool_failed
from gatekeeper_formats._quoted import proposals_in, unwrapped
from gatekeeper_formats._recorded import ROLES, Item, as_list, plain_text
from gatekeeper_formats._results import block_value, restore
from gatekeeper_formats._steps import identifier, mapping, word
from gatekeeper_formats._unread import passed_over_in


class LangChainMessages(Reader):
    """LangChain messages from `dumpd`, `messages_to_dict` or `model_dump`, alone or in a LangGraph state."""

    format = "langchain-messages"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._by_opening: dict[str | None, _MessageThread] = {}

    @classmethod
    def recognises(cls, record: Any) -> bool:
        return any(map(_is_message, _history(record) or _update(record) or [record]))

    def read(self, record: Any) -> Iterator[Item]:
        history = _history(record)
        if history is None:
            conversation, messages = self._conversation(None), _update(record) or [record]
        else:
            # Snapshots of one state repeat its messages, under their ids.
            opening = next(filter(None, (identifier(unwrapped(message).get("id")) for message in history)), None)
            conversation = self._conversation(opening) if opening else _MessageThread(self.new_session())
            messages = history
        yield from conversation.read(messages, repeats=history is not None)

    def _conversation(self, opening: str | None) -> "_MessageThread":
        if opening not in self._by_opening:
            self._by_opening[opening] = _MessageThread(self.new_session())
        return self._by_opening[opening]


class _MessageThread:
    def __init__(self, session: str) -> None:
        self._session = session
        self._turns = 0
        self._seen: set[tuple[str | None, int]] = set()

    def read(self, messages: list[Any], *, repeats: bool) -> Iterator[Item]:
        keys = []
        for message in map(unwrapped, messages):
            if repeats:
                # An edited message keeps its id, so only one that says the same is a repeat.
                said = [message.get(key) for key in ("content", "tool_calls", "tool_call_id")]
                keys.append((identifier(message.get("id")), hash(repr(said))))
                if keys[-1] in self._seen:
                    continue
            yield from self._message(message)
        self._seen.update(keys)

    def _message(self, message: dict[str, Any]) -> Iterator[Item]:
        kind = message.get("role") if message.get("type") in (None, "chat") else message["type"]
        role, content = ROLES.get(str(kind)), message.get("content", NOT_RECORDED)
        if role == "assistant":
            yield from self._reply(message)
        elif role is not None:
            summary = mapping(message.get("additional_kwargs")).get("lc_source") == "summarization"
            yield Message(role, plain_text(content), source="agent" if summary else None, session=self._session)
        elif kind in ("tool", "function"):
            call_id = identifier(message.get("tool_call_id"))
            value = block_value(message, "content")
            result = ToolResult(value, id=call_id, error=tool_failed(message), session=self._session)
            restore(result)
            yield result
        elif kind is None:
            yield RecordError("a message has no type")
        elif kind != "remove":
            yield from passed_over_in(self._session, Unsupported("a message of an unknown type"), message)

    def _reply(self, message: dict[str, Any]) -> Iterator[Item]:
        self._turns += 1
        sent, received = reply_usage(message)
        reason = reply_reason(message)
        yield Turn(finish_reason=reason, input_tokens=sent, output_tokens=received, session=self._session)
        if text := plain_text(message.get("content")):
            yield Message("assistant", text, session=self._session)
        # Older versions keep the calls only as the provider sent them.
        raw = mapping(message.get("additional_kwargs"))
        calls = as_list(message.get("tool_calls")) + as_list(message.get("invalid_tool_calls"))
        calls = calls or as_list(raw.get("tool_calls") or raw.get("function_call"))
        agent = word(message.get("name"))
        for tool, call_id, arguments in proposals_in({**message, "tool_calls": calls}):
            if tool is None:
                yield Reader.bad_item("a tool call has no name", self._session)
            else:
                yield ToolCall(tool, arguments, call_id, self._session, agent=agent, turn=self._turns)


def _is_message(value: Any) -> bool:
    message = unwrapped(value)
    kind = message.get("type")
    own = "additional_kwargs" in message or "lc" in mapping(value)
    return "content" in message and (kind in ("human", "ai") or (own and kind in ("system", "tool")))


def _history(record: Any) -> list[Any] | None:
    """The messages of a whole conversation."""
    state = mapping(record)
    for holder in (state, *(mapping(state.get(key)) for key in ("values", "channel_values", "outputs", "output"))):
        if isinstance(messages := holder.get("messages"), list):
            return messages
    return record if isinstance(record, list) else None


def _update(record: Any) -> list[Any]:
    """The messages that one step of a LangGraph stream adds, which stand under the node's name."""
    nodes = mapping(record)
    return (
        [] if "type" in nodes else [each for node in nodes.values() for each in as_list(mapping(node).get("messages"))]
    )
