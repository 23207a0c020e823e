"""Putting a streamed reply back together, as the body that the API would have sent whole."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from gatekeeper.plugin import Gap, ToolCall, Turn
from gatekeeper_formats._bodies import reply_steps
from gatekeeper_formats._steps import Step, identifier, listed, mapping, word
from gatekeeper_formats._unread import accounted


@dataclass
class _Piecemeal:
    """A call, block or item whose text comes in pieces."""

    start: dict[str, Any]
    pieces: list[str] = field(default_factory=list)
    whole: bool = False
    damaged: bool = False

    def add(self, piece: Any) -> None:
        if piece is not None and not isinstance(piece, str):
            raise TypeError
        self.pieces.append(piece or "")

    @property
    def text(self) -> str:
        return "".join(self.pieces)

    @property
    def arguments(self) -> str | None:
        """With a piece missing the rest may still be JSON, but not what the model sent."""
        return None if self.damaged or not (self.whole or self.text) else self.text


class Stream:
    """One reply. `name` is for its session, if it turns out to start one."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.ended = False
        self._lost = False
        self._parts: dict[Any, _Piecemeal] = {}
        self._head: dict[str, Any] = {}
        self._repeats: list[Any] = []
        """What shows a call again, or shows one that is the provider's own."""

    def is_followed_by(self, event: dict[str, Any]) -> bool:
        """Whether this event belongs to a later reply."""
        raise NotImplementedError

    def add(self, event: dict[str, Any]) -> None:
        raise NotImplementedError

    def body(self) -> dict[str, Any]:
        raise NotImplementedError

    def lose_event(self) -> None:
        self._lost = self._lost or not self.ended
        for part in self._parts.values():
            part.damaged = not part.whole or part.damaged

    def steps(self) -> list[list[Step]]:
        choices = reply_steps(self.body())
        for steps in choices:
            for step in steps:
                if isinstance(step, Turn):
                    step.streamed = True
                elif isinstance(step, ToolCall) and isinstance(step.arguments, str) and not self.ended:
                    # The log stops short. The model did not.
                    step.arguments = None
        for steps in choices[:1]:
            steps += [step for repeat in self._repeats for step in accounted(repeat)]
        return [[Gap(), *steps] for steps in choices or [[]]] if self._lost else choices


class _ChatStream(Stream):
    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._texts: defaultdict[int, list[str]] = defaultdict(list)
        self._reasons: dict[int, Any] = {}
        self._latest: dict[tuple[int, Any], _Piecemeal] = {}

    def is_followed_by(self, event: dict[str, Any]) -> bool:
        deltas = [mapping(mapping(choice).get("delta")) for choice in event["choices"]]
        goes_on = any(delta.get("content") or delta.get("tool_calls") for delta in deltas)
        fresh = any(mapping(choice).get("index", 0) not in self._texts for choice in event["choices"])
        return self.ended and goes_on and not fresh

    def add(self, event: dict[str, Any]) -> None:
        self._head |= {key: event[key] for key in ("id", "created", "usage") if event.get(key)}
        for choice in event["choices"]:
            index, delta = choice.get("index") or 0, choice.get("delta") or {}
            self._texts[index].append(word(delta.get("content")) or word(delta.get("refusal")) or "")
            legacy = [{"function": delta["function_call"]}] if delta.get("function_call") else []
            for entry in listed(delta.get("tool_calls"), "tool_calls") or legacy:
                self._add_to_call(index, entry)
            if choice.get("finish_reason"):
                self._reasons[index] = choice["finish_reason"]
                for (owner, _), part in self._parts.items():
                    part.whole = part.whole or owner == index
        self.ended = bool(self._reasons) and self._reasons.keys() == self._texts.keys()

    def _add_to_call(self, choice: int, entry: dict[str, Any]) -> None:
        slot, call_id = (choice, entry.get("index")), identifier(entry.get("id"))
        function = entry.get("function") or entry.get("custom") or {}
        part, name = self._latest.get(slot), function.get("name")
        # Some servers give every call the same index, or none.
        if part is None or (
            name and part.start["name"] and (call_id != part.start["id"] if call_id else "index" not in entry)
        ):
            part = _Piecemeal({"id": call_id, "name": name, "custom": bool(entry.get("custom"))})
            self._latest[slot] = self._parts[choice, len(self._parts)] = part
        else:
            self._repeats.append(entry if "index" in entry else function)
        part.start |= {"id": part.start["id"] or call_id, "name": part.start["name"] or name}
        sent = function.get("arguments", function.get("input"))
        part.add(json.dumps(sent) if isinstance(sent, dict) else sent)

    def body(self) -> dict[str, Any]:
        calls: defaultdict[int, list[Any]] = defaultdict(list)
        for (choice, _), part in self._parts.items():
            kind, key = ("custom", "input") if part.start["custom"] else ("function", "arguments")
            sent = part.arguments if part.whole or kind == "function" else None
            calls[choice].append({"id": part.start["id"], kind: {"name": part.start["name"], key: sent}})
        choices = [
            {
                "message": {"content": "".join(texts), "tool_calls": calls[index]},
                "finish_reason": self._reasons.get(index),
            }
            for index, texts in self._texts.items()
        ]
        return self._head | {"choices": choices}


class _MessageStream(Stream):
    def is_followed_by(self, event: dict[str, Any]) -> bool:
        kind = event["type"]
        restarts = kind == "content_block_start" and event.get("index") in self._parts
        return kind == "message_start" or restarts or (self.ended and kind.startswith("content_block"))

    def add(self, event: dict[str, Any]) -> None:
        kind, index = event["type"], event.get("index")
        if kind == "message_start":
            self._head = dict(event["message"])
        elif kind == "content_block_start":
            self._parts[index] = _Piecemeal(dict(event["content_block"]))
            if event["content_block"].get("type") == "server_tool_use":
                self._repeats.append(event["content_block"])
        elif kind == "content_block_delta":
            delta = event["delta"]
            # A call whose start was lost has no name, and is reported as broken.
            orphan = _Piecemeal({"type": "tool_use" if "partial_json" in delta else "text"})
            self._parts.setdefault(index, orphan).add(delta.get("partial_json", delta.get("text")))
        elif kind == "content_block_stop" and index in self._parts:
            self._parts[index].whole = True
        elif kind == "message_delta":
            counts = {key: count for key, count in mapping(event.get("usage")).items() if count is not None}
            self._head |= mapping(event.get("delta")) | {"usage": mapping(self._head.get("usage")) | counts}
        self.ended = self.ended or kind in ("message_delta", "message_stop")

    def body(self) -> dict[str, Any]:
        opening = self._head.get("content") or []
        blocks = list(opening) if isinstance(opening, list) else [opening]
        for part in self._parts.values():
            block = part.start
            if block.get("type") == "text":
                block = block | {"text": (word(block.get("text")) or "") + part.text}
            elif part.text or not (block.get("input") or part.whole) or part.damaged:
                block = block | {"input": part.arguments}
            blocks.append(block)
        return self._head | {"role": "assistant", "content": blocks}


class _ResponseStream(Stream):
    """A call is shown as it starts, when it is done, and in the final response."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._shown: dict[tuple[str | None, ...], Any] = {}

    def _show(self, item: Any) -> None:
        """Only an item's latest showing stands for its call."""
        fields = mapping(item)
        key = tuple(map(identifier, (fields.get("type"), fields.get("name"), fields.get("call_id", fields.get("id")))))
        if key in self._shown:
            self._repeats.append(self._shown[key])
        self._shown[key] = item

    def is_followed_by(self, event: dict[str, Any]) -> bool:
        return self.ended or event["type"] == "response.created"

    def add(self, event: dict[str, Any]) -> None:
        kind, index = event["type"].removeprefix("response."), event.get("output_index")
        if isinstance(event.get("response"), dict):
            self._head = event["response"]
            for item in listed(self._head.get("output"), "output"):
                self._show(item)
            self.ended = kind in ("completed", "incomplete", "failed", "done")
            self._lost = self._lost and not (self.ended and self._head.get("output"))
        elif kind in ("output_item.added", "output_item.done"):
            self._show(item := event["item"])
            self._parts[item.get("id") or item.get("call_id") if index is None else index] = _Piecemeal(
                item, whole=kind.endswith("done")
            )
        elif part := self._parts.get(event.get("item_id") if index is None else index):
            if kind in ("function_call_arguments.delta", "custom_tool_call_input.delta", "output_text.delta"):
                part.add(event.get("delta"))
            elif kind in ("function_call_arguments.done", "custom_tool_call_input.done"):
                part.start = part.start | {key: event[key] for key in ("arguments", "input") if key in event}
                self._repeats.append(event)
                part.whole = True

    def body(self) -> dict[str, Any]:
        # Some servers leave the final response's output empty.
        if self.ended and self._head.get("output"):
            return self._head
        return self._head | {"output": [self._item(part) for part in self._parts.values()]}

    def _item(self, part: _Piecemeal) -> dict[str, Any]:
        if part.whole:
            return part.start
        if part.start.get("type") == "message":
            return part.start | {"content": part.text}
        return part.start | {"arguments": part.arguments, "input": None, "action": None, "operation": None}


class Streams:
    """The replies that are being streamed. Only chat chunks say which reply they belong to, so only they may mix."""

    def __init__(self) -> None:
        self._open: dict[tuple[type[Stream], str | None], Stream] = {}
        self._latest_id: str | None = None

    def add(self, event: dict[str, Any], done: list[Stream], name: str = "") -> None:
        """Replies that this event shows to be over are added to `done`."""
        if event.get("type") == "ping":
            return
        kind: type[Stream] = _ResponseStream if str(event.get("type")).startswith("response.") else _MessageStream
        reply_id = None
        if "choices" in event:
            kind, reply_id = _ChatStream, self._chat_reply(event)
        key = (kind, reply_id)
        if key not in self._open or self._open[key].is_followed_by(event):
            over = [other for other, stream in self._open.items() if stream.ended or other == key]
            done += map(self._open.pop, over)
            self._open[key] = kind(name)
        self._open[key].add(event)

    def lose_event(self) -> None:
        for stream in self._open.values():
            stream.lose_event()

    def close(self) -> list[Stream]:
        done, self._open = list(self._open.values()), {}
        return done

    def _chat_reply(self, chunk: dict[str, Any]) -> str | None:
        """Some servers give each chunk a new id, so a new id starts a reply only along with a role."""
        chunk_id = identifier(chunk.get("id"))
        starts = any(mapping(mapping(choice).get("delta")).get("role") for choice in chunk["choices"])
        latest = self._open.get((_ChatStream, self._latest_id))
        if latest is None or (chunk_id and (starts or (_ChatStream, chunk_id) in self._open)):
            self._latest_id = chunk_id
        return self._latest_id
