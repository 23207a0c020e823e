"""Which of Gemini CLI's files are one session, and whether all the calls that they speak of are among them."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from gatekeeper.plugin import Lineage, Reader, RecordError, ToolCall, ToolResult
from gatekeeper_formats._recorded import as_list
from gatekeeper_formats._steps import OPENING_RECORDS, identifier, mapping, moment, word

_NO_SUB_AGENT = "a sub-agent's calls are not all in the files given; give the whole folder of chats"
_ONLY_STREAMED = "a streamed call is missing from its session's own log"


class ChatFile(Lineage):
    """With what the readers of the family's other files need to know of this one."""

    kind: str
    """main, subagent or stream."""
    agents: frozenset[str]
    """The sub-agents that it says it started."""


def lineage_of(name: str, records: Iterator[Any]) -> ChatFile | None:
    headers, agents = [], set[str]()
    for record in map(mapping, islice(records, OPENING_RECORDS)):
        if record.get("type") == "init" or ("sessionId" in record and "type" not in record):
            headers.append(record)
        for message in [record, *as_list(record.get("messages"))]:
            entries = map(mapping, as_list(mapping(message).get("toolCalls")))
            agents.update(filter(None, (word(entry.get("agentId")) for entry in entries)))
    sessions = [each for header in headers if (each := identifier(header.get("sessionId", header.get("session_id"))))]
    if not sessions:
        return None
    first = headers[0]
    kind = "stream" if "type" in first else "subagent" if first.get("kind") == "subagent" else "main"
    folder = _folders_of(name)[-1:] if kind == "subagent" else []
    started = moment(first.get("startTime", first.get("timestamp")))
    file = ChatFile(sessions[0], (*sessions[1:], *sorted(agents), *folder), started)
    file.kind, file.agents = kind, frozenset(agents)
    return file


class ChatFamily:
    """A loss is reported at its place where that is sure, and otherwise after the last file."""

    def __init__(self, lineages: Sequence[Lineage]) -> None:
        self.lineages = lineages
        files = [each for each in lineages if isinstance(each, ChatFile)]
        self._unfinished = len(files)
        self._logged = {file.session for file in files if file.kind != "stream"}
        self._sub_agents = {file.session for file in files if file.kind == "subagent"}
        self._starters = {agent: file.session for file in files for agent in file.agents}
        self._sessions: dict[str, str] = {}
        self._started_by: dict[str, ToolCall] = {}
        self._calls_made: Counter[str] = Counter()
        self._calls_quoted: dict[str, int] = {}
        self._unnamed_errands: list[ToolCall] = []
        self._unanswered: dict[str | None, ToolCall] = {}
        self._has_stream = len(self._logged) < len(files)
        self._read: set[tuple[str | None, str]] = set()
        self._streamed: dict[tuple[str | None, str], str] = {}

    @classmethod
    def of(cls, reader: Reader) -> "ChatFamily":
        known = reader.memory.get("family")
        if known is None or not reader.family or known.lineages is not reader.family:
            known = reader.memory["family"] = cls(reader.family)
        return known

    def has_log_of(self, session: str) -> bool:
        return session in self._logged

    def place_of(self, agent: str, file: str) -> tuple[str, str | None]:
        """A sub-agent's session, which is its parent's, and the id of the call that started it."""
        call, (outer, folder) = self._started_by.get(agent), ["", "", *_folders_of(file)][-2:]
        is_filed = folder in self._logged or outer == "chats"
        parent = call.session if call else self._starters.get(agent) or (folder if is_filed else agent)
        self._sessions[agent] = self._sessions.get(parent, parent)
        return self._sessions[agent], call.id if call else None

    def note_call(self, call: ToolCall, maker: str) -> None:
        self._calls_made[maker] += 1
        if self._has_stream:
            self._read.add((call.id, call.tool))

    def note_streamed(self, call: ToolCall, session: str) -> None:
        self._streamed[call.id, call.tool] = session

    def lacks_sub_agent(self, call: ToolCall, entry: dict[str, Any], result: ToolResult | None) -> str | None:
        """Note the sub-agent that a call started, if it did. Gives the loss if there can be no file of it."""
        agent, progress = word(entry.get("agentId")), mapping(entry.get("resultDisplay"))
        may_have_run = result is None or result.status == "executed"
        if not (agent or progress.get("isSubagentProgress") or (call.tool == "invoke_agent" and may_have_run)):
            return None
        if result is None and not agent:
            self._unanswered[call.id] = call
            return None
        if not (agent in self._sub_agents if agent else self._sub_agents):
            return _NO_SUB_AGENT
        if agent:
            steps = map(mapping, as_list(progress.get("recentActivity")))
            self._calls_quoted[agent] = sum(step.get("type") == "tool_call" for step in steps)
            self._started_by[agent] = call
        else:
            self._unnamed_errands.append(call)
        return None

    def lacks_sub_agent_after(self, result: ToolResult) -> str | None:
        """The same, for a result that came apart from its call."""
        call = self._unanswered.pop(result.id, None)
        return self.lacks_sub_agent(call, {}, result) if call else None

    def finish_file(self) -> Iterator[RecordError]:
        self._unfinished -= 1
        if self._unfinished > 0:
            return
        short = [
            call for agent, call in self._started_by.items() if self._calls_made[agent] < self._calls_quoted[agent]
        ]
        unnamed = [*self._unnamed_errands, *self._unanswered.values()]
        for call in short + unnamed[len(self._sub_agents - self._started_by.keys()) :]:
            yield Reader.bad_item(_NO_SUB_AGENT, call.session)
        for key, session in self._streamed.items():
            if key not in self._read:
                yield Reader.bad_item(_ONLY_STREAMED, session)


def _folders_of(file: str) -> list[str]:
    """A sub-agent's file is in a folder that is named after its parent's session."""
    return re.split(r"[/\\]+", file)[:-1]
