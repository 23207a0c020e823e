from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from gatekeeper.plugin import Message, RecordError, SessionInfo, Turn
from gatekeeper_formats._gemini_parts import parts_with, recorded_result, result_from, user_messages
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._steps import (
    Step,
    call_of,
    each,
    identifier,
    listed,
    mapping,
    moment,
    text_of,
    tokens,
    unknown,
)
from gatekeeper_formats._transcript import Transcript, TranscriptReader
from gatekeeper_formats._unread import passed_over

_NOTICES = ("info", "warning", "error")
_STREAM_EVENTS = ("init", "message", "tool_use", "tool_result", "result")


class GeminiCli(TranscriptReader):
    """Gemini CLI's sessions, saved chats and `stream-json` output."""

    format = "gemini-cli"
    priority = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._transcript = Transcript(self.output, name)
        # A message is written again whenever it grows, so the latest waits here for its usage and calls.
        self._latest: dict[str, Any] | None = None
        self._messages: set[str] = set()
        self._answered: dict[int, bool] = {}
        self._calls: set[int] = set()
        self._awaited: Recent[str | None, int] = Recent()
        self._tools: Recent[str | None, str] = Recent()
        self._pieces: list[str] = []

    @classmethod
    def recognises(cls, record: Any) -> bool:
        kind = record.get("type")
        if kind is None:
            turns = record.get("history", [record])
            return ("sessionId" in record and "projectHash" in record) or any(map(_is_saved_turn, turns))
        if kind == "init":
            return set(record) == {"type", "timestamp", "session_id", "model"}
        if kind == "tool_use":
            return "tool_name" in record and "tool_id" in record
        return kind == "gemini" and "id" in record and "content" in record

    def take(self, record: Any) -> None:
        if "$set" in record:
            self._restate(record["$set"].get("messages"), "messages")
        elif "$patch" in record:
            for update in [record["$patch"], *listed(record["$patch"].get("updates"), "updates")]:
                if calls := [call for call in update.get("toolCalls") or () if "name" in call]:
                    self._restate([{"id": update.get("id"), "type": "gemini", "toolCalls": calls}], "updates")
        elif "$rewindTo" in record:
            # The model forgets those calls, but they ran.
            return
        elif record.get("type") in _STREAM_EVENTS:
            self._stream_event(record)
        elif "type" in record:
            self._hold(record)
        elif "sessionId" in record or "messages" in record:
            self._start(record.get("sessionId"), record.get("kind"))
            self._add(listed(record.get("messages"), "messages"))
        elif "history" in record or "parts" in record:
            self._add(listed(record.get("history", [record]), "history"))
        else:
            self._transcript.extend(passed_over(unknown("record with the key", next(iter(record), None)), record))

    def close(self) -> None:
        latest, self._latest = self._latest, None
        if latest:
            self._add([latest])
        if self._pieces:
            self._transcript.add(Message("assistant", "".join(self._pieces)))
            self._pieces = []
        self._transcript.flush()

    def _start(self, session: Any, kind: Any = None) -> None:
        self.close()
        if (name := identifier(session) or self.name) != self._transcript.session:
            self._transcript = Transcript(self.output, name)
            self._transcript.agent = "sub-agent" if kind == "subagent" else None
            self._transcript.add(SessionInfo())
            # A resumed session may be written out again in another file.
            self._messages, self._answered, self._calls = self.memory.setdefault(name, (set(), {}, set()))

    def _hold(self, message: dict[str, Any]) -> None:
        if self._latest and (message.get("id") is None or message["id"] != self._latest.get("id")):
            self.close()
        if self._latest and self._latest.get("toolCalls") and not message.get("toolCalls"):
            message = message | {"toolCalls": self._latest["toolCalls"]}
        self._latest = message
        if message.get("toolCalls") and message.get("tokens"):
            self.close()

    def _restate(self, messages: Any, key: str) -> None:
        if messages is not None:
            self.close()
            self._add(listed(messages, key), restated=True)

    def _add(self, messages: list[Any], *, restated: bool = False) -> None:
        self._transcript.extend(each(messages, partial(self._steps, restated=restated), "a message"))

    def _steps(self, message: dict[str, Any], *, restated: bool) -> Iterator[Step]:
        kind, name = message.get("type", message.get("role")), identifier(message.get("id"))
        content = message.get("content", message.get("parts"))
        new = name not in self._messages
        if name is not None:
            self._messages.add(name)
        self._transcript.timestamp = moment(message.get("timestamp"))
        if kind == "user":
            yield from each(parts_with(content, "functionResponse"), self._late_result, "a tool's response")
            if new:
                yield from user_messages(content, from_agent=bool(self._transcript.agent))
        elif kind in ("gemini", "model"):
            if new:
                usage = message.get("tokens")
                read, written = tokens(usage, "input", "tool"), tokens(usage, "output", "thoughts")
                yield Turn(input_tokens=read, output_tokens=written)
                if text := text_of(content):
                    yield Message("assistant", text)
            calls = listed(message.get("toolCalls"), "toolCalls") or parts_with(content, "functionCall")
            yield from each(calls, partial(self._call, name, Counter(), restated), "a tool call")
        elif kind is None:
            raise RecordError("a message has no type")
        elif kind not in _NOTICES:
            yield from passed_over(unknown("message type", kind), message)

    def _call(self, message: str | None, met: Counter[int], restated: bool, entry: Any) -> Iterator[Step]:
        call, result = call_of(entry.get("name"), entry.get("args"), entry.get("id")), recorded_result(entry)
        same_call = hash((call.id, call.tool, repr(call.arguments)))
        # A person may edit the arguments between two versions of a message.
        place = hash((message, call.id)) if message and call.id else same_call
        met[place] += 1
        key = hash((message or len(self._answered), place, met[place]))
        if key not in self._answered:
            # A history that is set anew may give old calls to messages with new ids.
            if restated and call.id and same_call in self._calls:
                return
            self._answered[key] = False
            self._calls.add(same_call)
            self._awaited.put(call.id, key)
            yield call
        if result and not self._answered[key]:
            self._answered[key] = True
            result.timestamp = moment(entry.get("timestamp"))
            yield result

    def _late_result(self, answer: dict[str, Any]) -> Iterator[Step]:
        """A response in the user's next message, which may repeat the one inside the call."""
        call_id = identifier(answer.get("id"))
        key = self._awaited.get(call_id, self._awaited.get(None))
        if key is not None and (call_id not in self._awaited or call_id is None or not self._answered.get(key)):
            self._answered[key] = True
            yield result_from(answer.get("name"), call_id, answer.get("response"))

    def _stream_event(self, event: dict[str, Any]) -> None:
        kind, call_id = event["type"], identifier(event.get("tool_id"))
        if kind == "message" and event.get("role") == "assistant":
            self._pieces.append(text_of(event.get("content")) or "")
            return
        self.close()
        self._transcript.timestamp = moment(event.get("timestamp"))
        if kind == "init":
            self._start(event.get("session_id"))
        elif kind == "message":
            self._transcript.extend(user_messages(event.get("content"), from_agent=False))
        elif kind == "tool_use":
            call = call_of(event.get("tool_name"), event.get("parameters"), call_id)
            if not self._tools:
                self._transcript.start_turn()
            self._tools.put(call_id, call.tool)
            self._transcript.add(call)
        elif kind == "tool_result":
            output = mapping(event.get("error")).get("message", event.get("output"))
            self._transcript.add(result_from(self._tools.pop(call_id, None), call_id, output, event.get("status")))
        else:
            counts = {side: tokens(event.get("stats"), f"{side}_tokens") for side in ("input", "output")}
            usage = {side: count for side, count in counts.items() if count is not None}
            labels = {"outcome": event["status"]} if "status" in event else {}
            self._transcript.add(SessionInfo(labels=labels, usage=usage or None))


def _is_saved_turn(turn: Any) -> bool:
    parts = mapping(turn).get("parts")
    if not isinstance(parts, list) or turn.get("role") not in ("user", "model"):
        return False
    return any(mapping(part).keys() & {"text", "functionCall"} and "type" not in part for part in parts)
