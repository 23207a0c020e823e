import re
from typing import Any, Literal

from gatekeeper.plugin import HOSTS, Message, RecordError, SessionInfo, ToolCall, ToolResult, Turn, Unsupported
from gatekeeper_formats._blocks import block_steps
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._steps import identifier, mapping, moment, text_of, turn_of, unknown, word
from gatekeeper_formats._transcript import Output, Transcript, TranscriptReader
from gatekeeper_formats._unread import inner_call, passed_over_in

# Lines that hold nothing of the conversation, each with a key that shows it is Claude Code's.
_HOUSEKEEPING = {
    "summary": "leafUuid",
    "file-history-snapshot": "snapshot",
    "file-history-delta": "messageId",
    "attribution-snapshot": "messageId",
    "started": "agentId",
    "result": "num_turns",
    "system": "parentUuid",
    "progress": "parentUuid",
    "attachment": "parentUuid",
    "stream_event": "parent_tool_use_id",
    "tool_progress": "parent_tool_use_id",
    "tool_use_summary": "preceding_tool_use_ids",
    "rate_limit_event": "rate_limit_info",
} | dict.fromkeys((
    "queue-operation", "permission-mode", "mode", "agent-name", "agent-color", "agent-setting", "custom-title",
    "ai-title", "last-prompt", "tag", "pr-link", "frame-link", "relocated", "worktree-state", "bridge-session",
    "atis-latch", "content-replacement", "task-summary",
), "sessionId")  # fmt: skip
_MESSAGE_MARKS = ("sessionId", "session_id", "parentUuid", "uuid", "parent_tool_use_id")
_HOST_FLAGS = ("isMeta", "isCompactSummary", "isSynthetic", "isVisibleInTranscriptOnly")
_HOST = HOSTS["claude-code"]
_SUB_AGENT_TOOLS = ("Task", "Agent")


class _AgentTranscript(Transcript):
    """The main agent or a sub-agent. A reply spans lines, so its `Turn` waits for the last of them."""

    def __init__(self, output: Output, session: str) -> None:
        super().__init__(output, session)
        self._reply: str | None = None
        self._pending: Turn | None = None
        self._calls: set[str] = set()

    def reply(self, name: str | None, turn: Turn) -> None:
        earlier = self._pending
        if name is None or name != self._reply:
            self.close()
            self.start_turn(name)
            self._reply, self._calls = name, set()
        elif earlier is None:
            return
        else:
            turn.finish_reason = turn.finish_reason or earlier.finish_reason
            if (turn.output_tokens or 0) < (earlier.output_tokens or 0):
                turn.input_tokens, turn.output_tokens = earlier.input_tokens, earlier.output_tokens
        turn.timestamp, self._pending = self.timestamp, turn

    def is_new(self, call: ToolCall) -> bool:
        """Some versions write a reply's earlier blocks again with each new one."""
        key = repr((call.id, call.tool, call.arguments))
        new = call.id is None or key not in self._calls
        self._calls.add(key)
        return new

    def close(self) -> None:
        self.flush()
        if self._pending:
            self.add(self._pending)
        self._pending = None


class ClaudeCode(TranscriptReader):
    """Claude Code's transcripts, and its `stream-json` output."""

    format = "claude-code"
    priority = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._session: str | None = None
        self._agents: Recent[tuple[str, str | None], _AgentTranscript] = Recent()
        self._agent_of_line: Recent[str | None, str] = Recent()
        self._delegations: Recent[str | None, ToolCall] = Recent()
        self._cwd: str | None = None

    @classmethod
    def recognises(cls, record: Any) -> bool:
        kind = record.get("type")
        if kind in ("user", "assistant"):
            return "content" in mapping(record.get("message")) and any(key in record for key in _MESSAGE_MARKS)
        if kind == "system" and record.get("subtype") == "init":
            return "session_id" in record
        return _HOUSEKEEPING.get(kind) in record

    def take(self, record: Any) -> None:
        kind = record.get("type")
        if (uuid := word(record.get("parentUuid"))) in self._agent_of_line and word(record.get("uuid")):
            self._agent_of_line.put(record["uuid"], self._agent_of_line[uuid])
        if kind in ("user", "assistant"):
            self._message(record)
        elif kind == "attachment":
            self._attachment(record, mapping(record.get("attachment")))
        elif kind == "progress":
            quoted = mapping(mapping(record.get("data")).get("message"))
            self._pass_over(quoted.get("message", quoted), "a sub-agent's call, quoted from its own file")
            for step in block_steps(mapping(quoted.get("message", quoted)).get("content")):
                if isinstance(step, ToolCall):
                    self.output.append(inner_call(step.id, self._session_of(record)))
        elif kind == "system" and record.get("subtype") == "init":
            self._cwd = word(record.get("cwd"))
        elif kind == "result" and "session_id" in record:
            agent = self._agent(record)
            agent.close()
            agent.add(SessionInfo(labels={"outcome": record["subtype"]} if "subtype" in record else {}))
        elif kind not in _HOUSEKEEPING:
            # Streamed pieces and requests for permission repeat a call that has a line of its own.
            repeats = str(kind).startswith(("stream_", "control_", "tool_progress", "tool_use_summary"))
            self.output += passed_over_in(
                self._session_of(record), unknown("line type", kind), None if repeats else record
            )

    def close(self) -> None:
        for agent in self._agents.values():
            agent.close()

    def owner_of(self, damaged: str) -> str | None:
        # Inside a string the quotes would be escaped. Two different ids may be two lines run together.
        named = set(re.findall(r'"session(?:Id|_id)"\s*:\s*"([^"\\]+)"', damaged))
        return self._session if named == {self._session} else None

    def _message(self, line: dict[str, Any]) -> None:
        message = line.get("message")
        if not isinstance(message, dict) or "content" not in message:
            raise RecordError("a message has no content")
        if line.get("forkedFrom"):
            self._pass_over(message, "a call copied from the session that this one was forked from")
            return
        if uuid := word(line.get("uuid")):
            # Resuming and compacting write earlier lines again, in this file or a new one.
            key = hash((uuid, line["type"], repr(message["content"])))
            lines_read = self.memory.setdefault(word(line.get("sessionId")) or self._session or self.name, set())
            if key in lines_read:
                return
            lines_read.add(key)
        agent = self._agent(line)
        if line["type"] == "assistant":
            self._assistant(agent, line, message)
        else:
            self._user(agent, line, message["content"])

    def _assistant(self, agent: _AgentTranscript, line: dict[str, Any], message: dict[str, Any]) -> None:
        by_host = bool(line.get("isApiErrorMessage")) or message.get("model") == "<synthetic>"
        if not by_host:
            name = identifier(message.get("id")) or word(line.get("requestId")) or word(line.get("uuid"))
            agent.reply(name, turn_of(message.get("stop_reason"), message.get("usage")))
        if text := text_of(message["content"]):
            agent.add(Message("assistant", text, source="host" if by_host else "agent"))
        for step in block_steps(message["content"]):
            if isinstance(step, ToolCall):
                if not agent.is_new(step):
                    continue
                if step.tool in _SUB_AGENT_TOOLS and (prompt := word(mapping(step.arguments).get("prompt"))):
                    self._delegations.put(prompt, step)
            agent.add(step)

    def _user(self, agent: _AgentTranscript, line: dict[str, Any], content: Any) -> None:
        steps = list(block_steps(content))
        for step in steps:
            if isinstance(step, ToolResult):
                # Claude Code leaves `is_error` out when a tool worked.
                step.error = bool(step.error)
                if step.error and _was_refused(line, step.result):
                    step.status = "denied"
            agent.add(step)
        texts = [text_of(part) for part in (content if isinstance(content, list) else [content])]
        by_source: dict[Literal["human", "agent", "host"], list[str]] = {}
        for text in filter(None, texts):
            by_source.setdefault(_source(line, text, agent), []).append(text)
        if not steps and not by_source:
            by_source[_source(line, "", agent)] = []
        if "human" in by_source and not steps:
            agent.close()
        for source, parts in by_source.items():
            agent.add(Message("user", "\n".join(parts) or None, source=source))

    def _attachment(self, line: dict[str, Any], attachment: dict[str, Any]) -> None:
        """What a person types while the agent is working reaches the model as an attachment."""
        if attachment.get("type") == "queued_command" and not line.get("forkedFrom"):
            by_host = attachment.get("commandMode", "prompt") != "prompt" or attachment.get("isMeta")
            message = {"content": attachment.get("prompt")}
            self._message(
                line | {"type": "user", "message": message, "origin": attachment.get("origin"), "isMeta": by_host}
            )

    def _pass_over(self, message: Any, why: str) -> None:
        steps = block_steps(mapping(message).get("content"))
        self.output += [Unsupported(why) for step in steps if isinstance(step, ToolCall)]

    def _session_of(self, line: dict[str, Any]) -> str:
        return identifier(line.get("sessionId")) or identifier(line.get("session_id")) or self._session or self.name

    def _agent(self, line: dict[str, Any]) -> _AgentTranscript:
        session = self._session = self._session_of(line)
        parent, uuid = word(line.get("parent_tool_use_id")), word(line.get("uuid"))
        name = word(line.get("agentId")) or parent
        if name is None and line.get("isSidechain"):
            # Older versions mix sub-agents in one file, where only the chain of lines tells them apart.
            name = self._agent_of_line.get(uuid) or uuid or "sub-agent"
            self._agent_of_line.put(uuid, name)
        agent = self._agents.get((session, name))
        if agent is None:
            agent = _AgentTranscript(self.output, session)
            agent.agent, agent.parent = name, parent
            if name and (task := self._delegations.pop(text_of(mapping(line.get("message")).get("content")), None)):
                agent.agent, agent.parent = word(mapping(task.arguments).get("subagent_type")) or name, task.id
        if oldest := self._agents.put((session, name), agent):
            oldest.close()
        if name:
            agent.agent = word(line.get("attributionAgent")) or agent.agent
        agent.timestamp = moment(line.get("timestamp"))
        agent.cwd = word(line.get("cwd")) or agent.cwd or self._cwd
        return agent


def _was_refused(line: dict[str, Any], result: Any) -> bool:
    """A refusal is logged as an error. A call that was interrupted may have run."""
    if kind := word(line.get("toolDenialKind")):
        return not any(part in kind for part in ("interrupt", "cancel", "abort"))
    return _HOST.refused(result)


def _source(line: dict[str, Any], text: str, agent: _AgentTranscript) -> Literal["human", "agent", "host"]:
    origin = mapping(line.get("origin")).get("kind", "human")
    author = _HOST.author_of(text, from_agent=bool(agent.agent) or origin in ("coordinator", "peer"))
    return "host" if any(map(line.get, _HOST_FLAGS)) or (author == "human" and origin != "human") else author
