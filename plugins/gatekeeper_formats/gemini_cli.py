"""Gemini CLI's logs, read as its hook would have seen the session.

A refused call is `denied`, and one to an unknown tool or with invalid arguments has failed. A result that was rewritten
or cut short is masked, and a withheld one counts as executed. Versions that log a call only when it ends have only a
hook's rewrite. A saved chat has only the model's text of a result. A session's log is preferred to its stream.
"""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

from gatekeeper.plugin import (
    Accounted,
    Event,
    Lineage,
    Message,
    RecordError,
    SessionInfo,
    ToolCall,
    Turn,
)
from gatekeeper_formats._gemini_calls import ChatHistory, as_repeat, call_in, data_in, version_to_judge
from gatekeeper_formats._gemini_family import ChatFamily, lineage_of
from gatekeeper_formats._gemini_parts import folders_listed, parts_with, user_messages, working_folder
from gatekeeper_formats._gemini_results import has_ended, recorded_result, result_from, streamed_result
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._recorded import as_list
from gatekeeper_formats._steps import (
    Broken,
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
from gatekeeper_formats._unread import accounted, passed_over

_NOTICES = ("info", "warning", "error")
_STREAM_EVENTS = ("init", "message", "tool_use", "tool_result", "result")


class GeminiCli(TranscriptReader):
    """Gemini CLI's sessions, saved chats and `stream-json` output."""

    format = "gemini-cli"
    priority = 1
    bookkeeping = r"/\.project_root|/\.gemini/tmp/(?:bin/rg|[^/]+/(?:logs\.json|shell_history|tool-outputs/.+\.txt))"

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._transcript = Transcript(self.output, name)
        self._chat, self._history = name, ChatHistory()
        self._project_hash: Any = None
        # A message is written again whenever it grows, so the latest waits here for its usage, calls and results.
        self._latest: dict[str, Any] | None = None
        self._earlier: dict[tuple[str, str], list[dict[str, Any]]] = {}
        self._awaited: Recent[str | None, int] = Recent()
        self._streamed: Recent[str | None, ToolCall] = Recent()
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

    @classmethod
    def lineage(cls, name: str, records: Iterator[Any]) -> Lineage | None:
        return lineage_of(name, records)

    @cached_property
    def _family(self) -> ChatFamily:
        return ChatFamily.of(self)

    def take(self, record: Any) -> None:
        if "$set" in record:
            self._restate(record["$set"].get("messages"), "messages")
        elif "$patch" in record:
            for update in [record["$patch"], *listed(record["$patch"].get("updates"), "updates")]:
                calls = [call for call in update.get("toolCalls") or () if "name" in call]
                if calls := calls or parts_with(update.get("content"), "functionCall"):
                    self._restate([{"id": update.get("id"), "type": "gemini", "toolCalls": calls}], "updates")
        elif "$rewindTo" in record:
            # The model forgets those calls, but they ran.
            return
        elif record.get("type") in _STREAM_EVENTS:
            self._stream_event(record)
        elif record.get("type") in _NOTICES:
            return
        elif "type" in record:
            self._hold(record)
        elif "sessionId" in record or "messages" in record:
            self._start(record.get("sessionId"), record)
            self._add(listed(record.get("messages"), "messages"))
        elif "history" in record or "parts" in record:
            self._add(listed(record.get("history", [record]), "history"))
        else:
            self._transcript.extend(passed_over(unknown("record with the key", next(iter(record), None)), record))

    def close(self) -> None:
        latest, self._latest = self._latest, None
        if latest:
            self._add([latest])
        self._earlier.clear()
        if self._pieces:
            self._transcript.add(Message("assistant", "".join(self._pieces)))
            self._pieces = []
        self._transcript.flush()

    def finish(self) -> Iterator[Event | RecordError | Accounted]:
        yield from super().finish()
        yield from self._family.finish_file()

    def _start(self, session: Any, header: dict[str, Any]) -> None:
        self.close()
        if (name := identifier(session) or self.name) == self._chat:
            return
        self._chat, self._project_hash = name, header.get("projectHash")
        self._history = self.memory.setdefault(f"chat {name}", ChatHistory())
        self._transcript = transcript = Transcript(self.output, name)
        if header.get("kind") == "subagent":
            transcript.agent = "sub-agent"
            transcript.session, transcript.parent = self._family.place_of(name, self.name)
        transcript.cwd = working_folder(as_list(header.get("directories")), self._project_hash)
        transcript.add(SessionInfo())

    def _hold(self, message: dict[str, Any]) -> None:
        if self._latest and (message.get("id") is None or message["id"] != self._latest.get("id")):
            self.close()
        earlier = self._latest.get("toolCalls") if self._latest else None
        if earlier and not message.get("toolCalls"):
            message = message | {"toolCalls": earlier}
        else:
            for entry in map(mapping, as_list(earlier)):
                if call_id := identifier(entry.get("id")):
                    self._earlier.setdefault((call_id, str(entry.get("name"))), []).append(entry)
        self._latest = message
        if message.get("toolCalls") and message.get("tokens") and all(map(has_ended, as_list(message["toolCalls"]))):
            self.close()

    def _restate(self, messages: Any, key: str) -> None:
        if messages is not None:
            self.close()
            self._add(listed(messages, key), restated=True)

    def _add(self, messages: list[Any], *, restated: bool = False) -> None:
        for step in each(messages, partial(self._steps, restated=restated), "a message"):
            self._transcript.add(step)

    def _steps(self, message: dict[str, Any], *, restated: bool) -> Iterator[Step]:
        kind, name = message.get("type", message.get("role")), identifier(message.get("id"))
        content = message.get("content", message.get("parts"))
        new = name not in self._history.messages
        if name is not None:
            self._history.messages.add(name)
        transcript = self._transcript
        transcript.timestamp = moment(message.get("timestamp"))
        if kind == "user":
            transcript.cwd = transcript.cwd or working_folder(folders_listed(content), self._project_hash)
            yield from each(parts_with(content, "functionResponse"), self._late_result, "a tool's response")
            if new:
                yield from user_messages(content, from_agent=bool(transcript.agent))
        elif kind in ("gemini", "model"):
            if new:
                # Numbers would be the same in a parent's file and in its sub-agent's.
                transcript.start_turn(name)
                usage = message.get("tokens")
                read, written = tokens(usage, "input", "tool"), tokens(usage, "output", "thoughts")
                if not _is_hosts_copy(message):
                    yield Turn(input_tokens=read, output_tokens=written)
                if text := text_of(content):
                    yield Message("assistant", text)
            entries, parts = listed(message.get("toolCalls"), "toolCalls"), parts_with(content, "functionCall")
            yield from self._calls(name, entries or parts, restated=restated or (name is not None and not entries))
            yield from each(parts if entries else (), self._quoted, "a tool call")
        elif kind is None:
            raise RecordError("a message has no type")
        elif kind not in _NOTICES:
            yield from passed_over(unknown("message type", kind), message)

    def _calls(self, message: str | None, entries: list[Any], *, restated: bool) -> Iterator[Step]:
        """All of a turn's calls come before their results, and so before the calls of the sub-agents among them."""
        endings: list[Step] = []
        yield from each(entries, partial(self._call, message, Counter(), endings, restated), "a tool call")
        yield from endings

    def _call(
        self, message: str | None, met: Counter[int], endings: list[Step], restated: bool, entry: Any
    ) -> Iterator[Step]:
        history, last, result = self._history, call_in(entry), recorded_result(entry)
        key, has_seen = history.key_of(message, last, met), history.has_seen(last)
        versions = [*self._earlier.pop((last.id or "", last.tool), ()), entry]
        history.note(versions)
        # A history that is set anew may give old calls to messages with new ids.
        if has_seen and (key in history.answered or (restated and last.id)):
            for version in versions:
                yield from as_repeat(version)
        else:
            call = call_in(judged := version_to_judge(versions))
            history.answered[key] = False
            self._awaited.put(call.id, key)
            self._family.note_call(call, self._chat)
            yield call
            for version in versions:
                yield from data_in(version) if version.get("args") == judged.get("args") else as_repeat(version)
            endings += _loss(self._family.lacks_sub_agent(call, entry, result))
        if result and history.answered.get(key) is False:
            history.answered[key] = True
            result.timestamp = moment(entry.get("timestamp"))
            endings.append(result)

    def _quoted(self, part: Any) -> Iterator[Step]:
        return as_repeat(part) if part.get("name") and self._history.has_seen(call_in(part)) else iter(())

    def _late_result(self, answer: dict[str, Any]) -> Iterator[Step]:
        """A response in the user's next message, which may repeat the one inside the call."""
        call_id, answered = identifier(answer.get("id")), self._history.answered
        key = self._awaited.get(call_id, self._awaited.get(None))
        if key is not None and (call_id not in self._awaited or call_id is None or not answered.get(key)):
            answered[key] = True
            result = result_from(answer.get("name"), call_id, answer.get("response"))
            yield from _loss(self._family.lacks_sub_agent_after(result))
            yield result

    def _stream_event(self, event: dict[str, Any]) -> None:
        kind = event["type"]
        if kind == "init":
            self._start(event.get("session_id"), {})
        elif self._family.has_log_of(self._chat):
            # The session's own log has more: whole results, and sub-agents' calls.
            if kind == "tool_use":
                self._family.note_streamed(_streamed_call(event), self._chat)
                self.output += accounted(event)
        elif kind == "message" and event.get("role") == "assistant":
            self._pieces.append(text_of(event.get("content")) or "")
        else:
            self.close()
            self._transcript.timestamp = moment(event.get("timestamp"))
            self._transcript.extend(self._streamed_steps(event))

    def _streamed_steps(self, event: dict[str, Any]) -> Iterator[Step]:
        kind, call_id = event["type"], identifier(event.get("tool_id"))
        if kind == "message":
            yield from user_messages(event.get("content"), from_agent=False)
        elif kind == "tool_use":
            if not self._streamed:
                self._transcript.start_turn()
            self._streamed.put(call_id, _streamed_call(event))
            yield self._streamed[call_id]
        elif kind == "tool_result":
            call = self._streamed.pop(call_id, None)
            result = streamed_result(call.tool if call else None, event)
            yield from _loss(self._family.lacks_sub_agent(call, {}, result)) if call else ()
            yield result
        else:
            counts = {side: tokens(event.get("stats"), f"{side}_tokens") for side in ("input", "output")}
            usage = {side: count for side, count in counts.items() if count is not None}
            labels = {"outcome": event["status"]} if "status" in event else {}
            yield SessionInfo(labels=labels, usage=usage or None)


def _is_hosts_copy(message: dict[str, Any]) -> bool:
    """It was written with a compressed history, and no model was asked for it."""
    return isinstance(message.get("content"), list) and message.keys() == {"id", "timestamp", "type", "content"}


def _loss(cause: str | None) -> list[Broken]:
    return [Broken(cause)] if cause else []


def _streamed_call(event: dict[str, Any]) -> ToolCall:
    return call_of(event.get("tool_name"), event.get("parameters"), event.get("tool_id"))


def _is_saved_turn(turn: Any) -> bool:
    parts = mapping(turn).get("parts")
    if not isinstance(parts, list) or turn.get("role") not in ("user", "model"):
        return False
    return any(mapping(part).keys() & {"text", "functionCall"} and "type" not in part for part in parts)
