import re
from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import HOSTS, Message, SessionInfo, ToolCall, ToolResult, Turn, Unsupported
from gatekeeper_formats._codex_exec import exec_call, exec_remarks, exec_result
from gatekeeper_formats._codex_text import cwd_in, with_outcome
from gatekeeper_formats._items import is_from_model, item_steps, kind_of
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._steps import Step, each, identifier, listed, mapping, moment, text_of, tokens, unknown, word
from gatekeeper_formats._transcript import Output, Transcript, TranscriptReader
from gatekeeper_formats._unread import inner_call, passed_over

_HOUSEKEEPING = ("compacted", "world_state", "inter_agent_communication_metadata", "token_usage_record")
_LINE_TYPES = ("session_meta", "response_item", "event_msg", "turn_context", *_HOUSEKEEPING)
_EXEC_EVENTS = ("turn.started", "turn.completed", "turn.failed", "item.started", "item.updated", "item.completed")
_ECHOES = (
    "exec_command_end", "patch_apply_end", "mcp_tool_call_end", "CommandExecution", "FileChange", "McpToolCall",
)  # fmt: skip
_TIME_ORDERED_ID = r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f-]{17}"


class _Thread(Transcript):
    """Usage is logged after a reply, so its `Turn` waits for the next one."""

    def __init__(self, output: Output, session: str) -> None:
        super().__init__(output, session)
        self.ancestors: set[str] = set()
        self.copying = False
        """A fork starts with a copy of its parent's history."""
        self.calls: Recent[str | None, None] = Recent()
        self._replying = False
        self._pending: Turn | None = None
        self._total: Any = None

    def item(self, item: Any) -> None:
        if self.copying:
            if (kind_of(item) or "").endswith("_call"):
                self.add(Unsupported("a call copied from the session that this one was forked from"))
            return
        if kind_of(item) == "ghost_snapshot":
            return
        if is_from_model(item) and not self._replying:
            self.close()
            self.start_turn()
            self._pending = Turn(timestamp=self.timestamp)
        self._replying = is_from_model(item)
        for step in each([item], self._steps, "an item"):
            self.add(step)

    def count(self, info: dict[str, Any]) -> None:
        # The same counts are logged again whenever the rate limits change.
        total = info.get("total_token_usage")
        if self._pending and info and (total is None or total != self._total):
            usage = info.get("last_token_usage", info)
            self._pending.input_tokens = tokens(usage, "input_tokens")
            self._pending.output_tokens = tokens(usage, "output_tokens")
            self._replying = False
        self._total = total or self._total

    def close(self) -> None:
        self.flush()
        if self._pending:
            self.add(self._pending)
        self._pending = None

    def _steps(self, item: dict[str, Any]) -> Iterator[Step]:
        if item.get("type") == "agent_message":
            yield Message("user", text_of(item.get("content")), source="agent")
        elif kind_of(item) == "message" and item.get("role") == "user":
            yield from self._user_messages(item.get("content"))
        else:
            for step in item_steps(item):
                if isinstance(step, ToolCall):
                    self.calls.put(step.id, None)
                yield with_outcome(step) if isinstance(step, ToolResult) else step

    def _user_messages(self, content: Any) -> Iterator[Step]:
        texts = list(filter(None, map(text_of, content if isinstance(content, list) else [content])))
        injected = [text for text in texts if HOSTS["codex"].author_of(text) == "host"]
        typed = [text for text in texts if text not in injected]
        if injected:
            self.cwd = next(filter(None, map(cwd_in, injected)), self.cwd)
            yield Message("user", "\n".join(injected), source="host")
        if typed or not injected:
            yield Message("user", "\n".join(typed) or None, source="agent" if self.agent else "human")


class Codex(TranscriptReader):
    """Codex's rollouts, old and new, and the output of `codex exec --json`."""

    format = "codex"
    priority = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._thread = _Thread(self.output, name)

    @classmethod
    def recognises(cls, record: Any) -> bool:
        kind = record.get("type")
        if kind is None:
            return (
                record.get("record_type") == "state"
                or _is_old_header(record)
                or (_is_old_header(record.get("session")) and isinstance(record.get("items"), list))
            )
        if kind == "thread.started":
            return "thread_id" in record
        if kind in ("item.started", "item.completed"):
            return "id" in record["item"]
        return kind in _LINE_TYPES and isinstance(record.get("payload"), dict)

    def take(self, record: Any) -> None:
        kind, thread = record.get("type"), self._thread
        thread.timestamp = moment(record.get("timestamp"))
        if kind == "response_item":
            thread.item(record["payload"])
        elif kind == "event_msg":
            self._event(record["payload"])
        elif kind == "session_meta":
            self._start(record["payload"])
        elif kind == "turn_context":
            thread.cwd = word(record["payload"].get("cwd")) or thread.cwd
            self._note_turn(record["payload"])
        elif kind == "thread.started":
            self._start({"id": record.get("thread_id")})
        elif kind in _EXEC_EVENTS:
            self._exec_event(kind, record)
        elif kind in _HOUSEKEEPING or kind == "error" or record.get("record_type") == "state":
            return
        elif "payload" in record:
            thread.extend(passed_over(unknown("line type", kind), None if thread.copying else record))
        else:
            self._old_record(record)

    def close(self) -> None:
        self._thread.close()

    def _old_record(self, record: dict[str, Any]) -> None:
        """Before lines had a `payload`, a rollout was a header and bare items, and before that one document."""
        if kind_of(record) is None and "items" in record:
            self._start(mapping(record.get("session")))
            for item in listed(record["items"], "items"):
                self._thread.item(item)
        elif kind_of(record) is None and "id" in record:
            self._start(record)
        else:
            self._thread.item(record)

    def _start(self, meta: dict[str, Any]) -> None:
        session, thread = identifier(meta.get("id")) or self.name, self._thread
        if session != thread.session and session not in thread.ancestors:
            thread.close()
            timestamp, thread = thread.timestamp, _Thread(self.output, session)
            self._thread, thread.timestamp = thread, timestamp
            spawned = mapping(meta.get("source")).get("subagent")
            details = mapping(mapping(spawned).get("thread_spawn")) | meta
            if spawned:
                names = (details.get("agent_role"), details.get("agent_nickname"), spawned)
                thread.agent = next(filter(None, map(word, names)), "sub-agent")
            links = {"parent_session": details.get("parent_thread_id"), "forked_from": meta.get("forked_from_id")}
            thread.add(SessionInfo(labels={key: value for key, value in links.items() if word(value)}))
        if session == thread.session:
            thread.cwd = word(meta.get("cwd")) or thread.cwd
        if origin := word(meta.get("forked_from_id")):
            thread.ancestors.add(origin)

    def _note_turn(self, payload: dict[str, Any]) -> None:
        """Ids start with the time they were made, so a turn that is older than its thread is a copy."""
        thread, turn = self._thread, word(payload.get("turn_id"))
        if thread.ancestors and turn:
            ordered = re.fullmatch(_TIME_ORDERED_ID, turn) and re.fullmatch(_TIME_ORDERED_ID, thread.session)
            thread.copying = bool(ordered) and turn[:13] < thread.session[:13]

    def _event(self, event: dict[str, Any]) -> None:
        kind, thread = event.get("type"), self._thread
        if kind == "token_count":
            thread.count(mapping(event.get("info", event)))
        elif kind in ("task_started", "turn_started"):
            self._note_turn(event)
        elif not thread.copying:
            echo = mapping(event.get("item")) if kind == "item_completed" else event
            call_id = identifier(echo.get("call_id", echo.get("id")))
            if echo.get("type") in _ECHOES and call_id not in thread.calls and echo.get("source") != "user_shell":
                thread.add(Unsupported(f"{echo['type']} with no call of its own, such as one made by a script"))
                thread.add(inner_call(call_id))

    def _exec_event(self, kind: str, event: dict[str, Any]) -> None:
        thread = self._thread
        if kind == "turn.started":
            # A resumed thread numbers its items from the start again.
            thread.calls.clear()
        elif kind == "turn.completed":
            usage = event.get("usage")
            thread.add(Turn(input_tokens=tokens(usage, "input_tokens"), output_tokens=tokens(usage, "output_tokens")))
        elif kind.startswith("item."):
            call, done = exec_call(event["item"]), kind == "item.completed"
            if call and call.id not in thread.calls and (done or call.arguments is not None):
                thread.calls.put(call.id, None)
                thread.add(call)
            if done:
                for step in [exec_result(event["item"])] if call else exec_remarks(event["item"]):
                    thread.add(step)


def _is_old_header(record: Any) -> bool:
    keys = mapping(record).keys()
    return {"id", "timestamp", "instructions"} <= keys <= {"id", "timestamp", "instructions", "git", "cwd", "model"}
