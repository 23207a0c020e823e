"""Whether the calls that a Claude Code session speaks of are all in the files that were given."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from gatekeeper.plugin import Reader, RecordError, ToolCall, ToolResult
from gatekeeper_formats._claude_family import SessionFile
from gatekeeper_formats._steps import mapping, word

SUB_AGENT_TOOLS = ("Task", "Agent")

_GIVE_FOLDER = "give the transcripts' whole folder"
_NO_SUB_AGENT = f"a sub-agent's calls are not all in the files given; {_GIVE_FOLDER}"
_NO_WORKFLOW = f"a workflow's calls are not in the files given; {_GIVE_FOLDER}"
_ONLY_QUOTED = f"a tool call is quoted, but has no line of its own; if it is a sub-agent's, {_GIVE_FOLDER}"


class _Errand(NamedTuple):
    """A sub-agent that was started: its id and that of the call behind it, and how many calls it made, if known."""

    session: str
    agent: str | None
    call: str | None
    calls: int | None


class CallRoll:
    """One for a family. A loss is reported at its place where that is sure, and otherwise after the last file."""

    def __init__(self, family: Sequence[SessionFile]) -> None:
        self._filed = {agent for file in family for agent in file.agents}
        self._workflows = {file.workflow for file in family}
        self._read: set[tuple[str | None, str]] = set()
        self._quoted: dict[tuple[str | None, str], str] = {}
        self._errands: dict[str | None, _Errand] = {}
        self._calls_of: dict[str, set[str | int]] = {}
        self._agent_of_call: dict[str | None, str] = {}
        self._settled: set[str | None] = set()

    def note_agent(self, agent: str, parent: str | None) -> None:
        self._calls_of.setdefault(agent, set())
        if parent is not None:
            self._agent_of_call[parent] = agent

    def note_call(self, call: ToolCall, session: str, agent: str | None) -> None:
        self._read.add((call.id, call.tool))
        if agent is not None:
            calls = self._calls_of.setdefault(agent, set())
            calls.add(call.id or len(calls))
        if call.tool in SUB_AGENT_TOOLS and call.id not in self._settled:
            self._errands.setdefault(call.id, _Errand(session, None, call.id, None))

    def note_quote(self, call_id: str, tool: str, session: str) -> None:
        if (call_id, tool) not in self._read:
            self._quoted[call_id, tool] = session

    def note_result(
        self, call: ToolCall, result: ToolResult, shown: Any, session: str, *, inline: bool
    ) -> Iterator[RecordError]:
        """`shown` is the model's text. `inline` says that a sub-agent's lines may yet come in this same file."""
        value, text = mapping(result.result), word(shown) or ""
        if result.status != "executed":
            if not text.startswith("[Request interrupted"):
                self._errands.pop(call.id, None)
        elif call.tool == "Workflow":
            run = word(value.get("runId")) or _last(r"\bwf_[\w-]+", text)
            if run is None or run not in self._workflows:
                yield Reader.bad_item(_NO_WORKFLOW, session)
        elif call.tool in SUB_AGENT_TOOLS or (call.tool == "Skill" and "agentId" in value):
            agent = word(value.get("agentId")) or _last(r"(?m)^agentId: (\w+)", text)
            calls = value.get("totalToolUseCount", _last(r"(?m)^tool_uses: (\d{1,9})$", text))
            is_running = inline and (value.get("isAsync") or text.startswith("Async agent"))
            yield from self.expect(session, agent, call.id, calls, now=not is_running)

    def expect(
        self, session: str, agent: str | None, call: str | None, calls: Any, *, now: bool
    ) -> Iterator[RecordError]:
        """With `now`, the sub-agent's lines have been read unless they have a file of their own."""
        errand = _Errand(session, agent, call, int(calls) if str(calls).isdecimal() else None)
        if (key := call or agent) in self._settled:
            return
        self._errands[key] = errand
        has_file = agent in self._filed if agent else bool(self._filed)
        if now and not has_file and self._is_missing(errand):
            self._settled.add(key)
            del self._errands[key]
            yield Reader.bad_item(_NO_SUB_AGENT, session)

    def losses(self) -> Iterator[RecordError]:
        """Once every file has been read."""
        for errand in filter(self._is_missing, self._errands.values()):
            yield Reader.bad_item(_NO_SUB_AGENT, errand.session)
        for key, session in self._quoted.items():
            if key not in self._read:
                yield Reader.bad_item(_ONLY_QUOTED, session)

    def _is_missing(self, errand: _Errand) -> bool:
        agent = errand.agent if errand.agent in self._calls_of else self._agent_of_call.get(errand.call)
        if agent is not None:
            return len(self._calls_of[agent]) < (errand.calls or 0)
        # Older versions tie a sub-agent to its call by nothing but the prompt's wording.
        may_be_untied = errand.agent is None and len(self._calls_of) > len(set(self._agent_of_call.values()))
        return errand.calls != 0 and not may_be_untied


def _last(pattern: str, text: str) -> str | None:
    """The host's own lines come after whatever a sub-agent wrote."""
    return next(reversed(re.findall(pattern, text)), None)
