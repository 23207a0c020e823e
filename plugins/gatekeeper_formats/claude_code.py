"""Claude Code's logs, read as its hook would have seen the session.

A refusal at a request for permission is a denied approval, and a call that the host rejected as invalid has `failed`.
Result gates answer `unknown` for a `Monitor`'s result, and do not judge a background task's report, which is the host's
message. Copied history is judged in the copy only if the original is not given.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from gatekeeper.plugin import (
    Accounted,
    Event,
    Lineage,
    Message,
    RecordError,
    SessionInfo,
    ToolCall,
    ToolResult,
    parse_json,
    to_seconds,
)
from gatekeeper_formats._blocks import block_steps
from gatekeeper_formats._claude_agent import ClaudeAgent
from gatekeeper_formats._claude_family import (
    LinesRead,
    SessionFile,
    agent_of_file,
    lineage_of,
    origin_of,
    place_in,
    session_of,
)
from gatekeeper_formats._claude_lines import HOUSEKEEPING, is_agent_note, is_workflow_note, objects_in, quoted_calls
from gatekeeper_formats._claude_prompts import is_caveat, user_messages
from gatekeeper_formats._claude_roll import SUB_AGENT_TOOLS, CallRoll
from gatekeeper_formats._claude_values import complete_result, own_value, was_turned_down
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._steps import call_of, identifier, mapping, moment, text_of, turn_of, unknown, word
from gatekeeper_formats._transcript import TranscriptReader
from gatekeeper_formats._unread import accounted, passed_over_in

_MESSAGE_MARKS = ("sessionId", "session_id", "parentUuid", "uuid", "parent_tool_use_id")
# In seconds: far less than the millisecond that lines are timed to.
_MOMENT = 1e-6


class _FamilyMemory:
    """What the readers of one family's files share."""

    def __init__(self, files: Sequence[SessionFile]) -> None:
        self.files = files
        self.unfinished = len(files)
        self.lines = LinesRead()
        self.roll = CallRoll(files)
        self.delegations: Recent[str | None, ToolCall] = Recent()
        """By their prompts."""
        self.notes: dict[str | None, dict[str, Any]] = {}
        """By sub-agent."""


class ClaudeCode(TranscriptReader):
    """Claude Code's transcripts, and its `stream-json` output."""

    format = "claude-code"
    priority = 1

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._session: str | None = None
        self._agents: Recent[tuple[str, str | None], ClaudeAgent] = Recent()
        self._agent_of_line: Recent[str | None, str] = Recent()
        self._origin_of_call: Recent[str | None, str] = Recent()
        self._rewrites: Recent[str | None, Any] = Recent()
        self._cwd: str | None = None
        self._main_agent: str | None = None
        self._after_caveat = False
        self._unplaced: list[dict[str, Any]] | None = []
        """Prompts in what may be a fork's copy of another session. Only the reply after them says so."""
        self._waited_until: float | None = 0
        """None once the file has made a call of its own, and so is past any history that it copied."""

    @classmethod
    def recognises(cls, record: Any) -> bool:
        kind = record.get("type")
        if kind in ("user", "assistant"):
            return "content" in mapping(record.get("message")) and any(key in record for key in _MESSAGE_MARKS)
        if kind == "system" and record.get("subtype") == "init":
            return "session_id" in record
        return HOUSEKEEPING.get(kind) in record or is_agent_note(record) or is_workflow_note(record)

    @classmethod
    def lineage(cls, name: str, records: Iterator[Any]) -> Lineage:
        return lineage_of(name, records)

    def read(self, record: Any) -> Iterator[Event | RecordError | Accounted]:
        if self._place and self._waited_until is not None:
            yield from self._wait_for_original(mapping(record))
        yield from super().read(record)

    def take(self, record: Any) -> None:
        kind, session = record.get("type"), self._session_of(record)
        if (uuid := word(record.get("parentUuid"))) in self._agent_of_line and word(record.get("uuid")):
            self._agent_of_line.put(record["uuid"], self._agent_of_line[uuid])
        for quote, call_id, tool in quoted_calls(record):
            if word(call_id) and word(tool):
                self._shared.roll.note_quote(call_id, tool, session)
                self.output += accounted(quote)
        if kind in ("user", "assistant"):
            self._message(record)
        elif kind == "attachment":
            self._attachment(record, mapping(record.get("attachment")))
        elif kind == "system":
            self._system(record, session)
        elif kind == "result" and "session_id" in record:
            self._place_prompts(None)
            agent = self._agent(record, session)
            agent.close()
            agent.add(SessionInfo(labels={"outcome": record["subtype"]} if "subtype" in record else {}))
        elif kind == "agent-setting":
            self._main_agent = word(record.get("agentSetting"))
        elif is_agent_note(record):
            self._shared.notes[agent_of_file(self.name)] = record
        elif is_workflow_note(record) or (kind in ("started", "result") and "agentId" in record):
            self._workflow(record)
        elif kind not in HOUSEKEEPING:
            # A request for permission, and its answer, repeat a call that has a line of its own.
            repeats = str(kind).startswith(("stream_", "control_"))
            self.output += passed_over_in(session, unknown("line type", kind), None if repeats else record)

    def close(self) -> None:
        self._place_prompts(None)
        for agent in self._agents.values():
            agent.close()
        self._shared.unfinished -= 1
        if self._shared.unfinished <= 0:
            self.output += self._shared.roll.losses()
            if self._shared.files:
                del self.memory[self._shared.files[0].name]

    def owner_of(self, damaged: str) -> str | None:
        # Inside a string the quotes would be escaped. Two different ids may be two lines run together.
        named = set(re.findall(r'"(?:session|requestSession)(?:Id|_id)"\s*:\s*"([^"\\]+)"', damaged))
        return self._session if named == {self._session} else None

    @cached_property
    def _shared(self) -> _FamilyMemory:
        files = [each for each in self.family if isinstance(each, SessionFile)]
        if not files:
            return _FamilyMemory(files)
        if files[0].name not in self.memory:
            self.memory[files[0].name] = _FamilyMemory(files)
        shared: _FamilyMemory = self.memory[files[0].name]
        return shared

    @cached_property
    def _place(self) -> int:
        return place_in(self._shared.files, self.name)

    def _wait_for_original(self, line: dict[str, Any]) -> Iterator[SessionInfo]:
        """Files take turns by their events' times, so an empty event just after a line lets the others go first."""
        if line.get("type") not in ("user", "assistant") or "content" not in mapping(line.get("message")):
            return
        time = to_seconds(moment(line.get("timestamp"))) or 0
        session = self._session_of(line)
        if time > (self._waited_until or 0) and not self._shared.lines.has(line, session):
            self._waited_until = time
            yield SessionInfo(session=session, timestamp=time + self._place * _MOMENT)

    def _message(self, line: dict[str, Any]) -> None:
        message = line.get("message")
        if not isinstance(message, dict) or "content" not in message:
            raise RecordError("a message has no content")
        self._session = session = self._session_of(line)
        steps = list(block_steps(message["content"]))
        if steps:
            self.output.append(Accounted(own_value(line)))
        if not self._shared.lines.add(line, session):
            self._pass_over_copy(line, steps)
        elif line["type"] == "assistant":
            # A fork whose original is absent: live, the original's session was charged for these calls.
            origin = origin_of(line) if self._unplaced is not None or "forkedFrom" in line else None
            self._place_prompts(origin)
            self._unplaced = self._unplaced if origin else None
            self._assistant(self._agent(line, origin or session), line, steps)
        elif steps or self._unplaced is None or line.get("isSidechain") or "sessionId" not in line:
            self._place_prompts(None)
            origins = [self._origin_of_call.get(step.id) for step in steps if isinstance(step, ToolResult)]
            self._user(self._agent(line, next(filter(None, origins), origin_of(line) or session)), line, steps)
        else:
            self._unplaced.append(line)

    def _pass_over_copy(self, line: dict[str, Any], steps: list[Any]) -> None:
        self.output += map(Accounted, objects_in(line["message"]["content"]))
        for step in steps:
            if isinstance(step, ToolCall) and (agent := word(line.get("agentId"))):
                self._shared.roll.note_call(step, self._session_of(line), agent)

    def _place_prompts(self, origin: str | None) -> None:
        while self._unplaced:
            line = self._unplaced.pop(0)
            self._user(self._agent(line, origin or origin_of(line) or self._session_of(line)), line, [])

    def _assistant(self, agent: ClaudeAgent, line: dict[str, Any], steps: list[Any]) -> None:
        message = line["message"]
        by_host = bool(line.get("isApiErrorMessage")) or message.get("model") == "<synthetic>"
        if not by_host:
            name = identifier(message.get("id")) or word(line.get("requestId")) or word(line.get("uuid"))
            agent.reply(name, turn_of(message.get("stop_reason"), message.get("usage")))
        if text := text_of(message["content"]):
            agent.add(Message("assistant", text, source="host" if by_host else "agent"))
        for step in steps:
            if not isinstance(step, ToolCall):
                agent.add(step)
                continue
            # A call may be given later, and with its path made absolute.
            blocks = objects_in(message["content"])
            self.output += [Accounted(each) for each in blocks if each.get("input", self) is step.arguments]
            if agent.is_new(step):
                self._call(agent, step)

    def _call(self, agent: ClaudeAgent, call: ToolCall) -> None:
        if call.tool in SUB_AGENT_TOOLS and (prompt := word(mapping(call.arguments).get("prompt"))):
            self._shared.delegations.put(prompt, call)
        if agent.session == self._session:
            self._waited_until = None
        else:
            self._origin_of_call.put(call.id, agent.session)
        self._shared.roll.note_call(call, agent.session, agent.id)
        agent.propose(call)

    def _user(self, agent: ClaudeAgent, line: dict[str, Any], steps: list[Any]) -> None:
        results = [step for step in steps if isinstance(step, ToolResult)]
        for step in steps:
            if isinstance(step, ToolResult):
                self._result(agent, step, line, own_value(line) if len(results) == 1 else None)
            else:
                agent.add(step)
        messages = user_messages(line, from_agent=agent.id is not None, after_caveat=self._after_caveat)
        self._after_caveat = is_caveat(line)
        if not steps and any(message.source == "human" for message in messages):
            agent.close()
        for message in messages:
            if message.text is not None or not steps:
                agent.add(message)

    def _result(self, agent: ClaudeAgent, result: ToolResult, line: dict[str, Any], value: Any) -> None:
        call, shown = agent.open_calls.get(result.id), result.result
        self.output.append(Accounted(shown))
        complete_result(result, call, line, value, rebuild=agent.id is not None)
        ran_with = self._rewrites.pop(result.id, None)
        if call is not None and ran_with not in (None, call.arguments) and result.status != "denied":
            # As in the hook: the call that was proposed never ran, and another did.
            agent.answer(ToolResult(id=call.id, error=True, status="denied"), shows_folder=True)
            agent.propose(call := call_of(call.tool, ran_with, call.id))
        agent.answer(result, shows_folder=word(line.get("cwd")) is not None, turned_down=was_turned_down(line, result))
        if call is not None:
            self.output += self._shared.roll.note_result(
                call, result, shown, agent.session, inline="sessionId" not in line
            )

    def _attachment(self, line: dict[str, Any], attachment: dict[str, Any]) -> None:
        kind = attachment.get("type")
        if kind == "queued_command":
            # What a person types while the agent is working.
            by_host = attachment.get("commandMode", "prompt") != "prompt" or attachment.get("isMeta")
            message = {"content": attachment.get("prompt")}
            self._message(
                line | {"type": "user", "message": message, "origin": attachment.get("origin"), "isMeta": by_host}
            )
        elif kind == "hook_success" and "gatekeeper-hook" not in str(attachment.get("command")):
            # Gatekeeper's own rewrite is for the policy in hand to make again, or not.
            with suppress(ValueError, TypeError, LookupError):
                answer = parse_json(word(attachment.get("stdout")) or "")["hookSpecificOutput"]
                self._rewrites.put(word(attachment.get("toolUseID")), dict(answer["updatedInput"]))

    def _system(self, line: dict[str, Any], session: str) -> None:
        subtype, task, call = line.get("subtype"), word(line.get("task_id")), word(line.get("tool_use_id"))
        if subtype == "init":
            self._cwd = word(line.get("cwd"))
            if main := self._agents.get((session, None)):
                main.cwd = self._cwd
        elif subtype == "task_started" and line.get("task_type") == "local_agent":
            self._shared.notes.setdefault(task, {"agentType": line.get("subagent_type"), "toolUseId": call})
            self.output += self._shared.roll.expect(session, task, call, None, now=False)
        elif subtype == "task_notification" and task in self._shared.notes:
            calls = mapping(line.get("usage")).get("tool_uses")
            self.output += self._shared.roll.expect(session, task, call, calls, now=True)

    def _workflow(self, record: dict[str, Any]) -> None:
        """Its journal and its summary name the sub-agents that it started, and hold what they returned."""
        file = next((each for each in self._shared.files if each.name == self.name), None)
        session = file.session if file else self._session_of(record)
        self.output += [Accounted(record.get(key)) for key in ("result", "args")]
        # Away from its workflow's folder, a journal's line belongs to no session and tells of no call.
        started = [record] if record.get("type") == "started" and file and file.workflow else []
        for each in objects_in(record.get("workflowProgress", started)):
            if agent := word(each.get("agentId")):
                self.output += self._shared.roll.expect(session, agent, None, each.get("toolCalls"), now=False)

    def _session_of(self, line: dict[str, Any]) -> str:
        return session_of(line) or self._session or self.name

    def _agent(self, line: dict[str, Any], session: str) -> ClaudeAgent:
        parent, uuid = word(line.get("parent_tool_use_id")), word(line.get("uuid"))
        name = word(line.get("agentId")) or (parent and word(line.get("agent_id"))) or parent
        if name is None and line.get("isSidechain"):
            # Older versions mix sub-agents in one file, where only the chain of lines tells them apart.
            name = self._agent_of_line.get(uuid) or uuid or "sub-agent"
            self._agent_of_line.put(uuid, name)
        agent = self._agents.get((session, name))
        if agent is None:
            agent = ClaudeAgent(self.output, session, name)
            main = self._agents.get((session, None))
            agent.cwd = self._cwd if main is None else main.cwd
            if name is not None:
                self._introduce(agent, name, parent, text_of(mapping(line.get("message")).get("content")))
        if oldest := self._agents.put((session, name), agent):
            oldest.close()
        named = word(line.get("attributionAgent")) or word(line.get("subagent_type"))
        agent.agent = named or agent.agent if name else self._main_agent
        agent.timestamp = moment(line.get("timestamp"))
        agent.cwd = word(line.get("cwd")) or agent.cwd
        return agent

    def _introduce(self, agent: ClaudeAgent, name: str, parent: str | None, prompt: str | None) -> None:
        """A sub-agent goes by its type, as in the hook."""
        note, task = self._shared.notes.get(name, {}), self._shared.delegations.pop(prompt, None)
        asked_for = word(mapping(task.arguments).get("subagent_type")) if task else None
        agent.agent = word(note.get("agentType")) or asked_for or name
        agent.parent = parent or word(note.get("toolUseId")) or (task.id if task else None)
        self._shared.roll.note_agent(name, agent.parent)
