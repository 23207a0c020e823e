"""Output that Claude Code lets no hook replace: a failed tool's, and what a background task reports as a prompt."""

import re
from collections.abc import Iterable
from typing import Any

from gatekeeper._live.decision import Decision
from gatekeeper._live.live_session import LiveSession
from gatekeeper._model.events import ToolCall

_NOTIFICATION = "<task-notification"
_TASK_KEYS = ("taskId", "backgroundTaskId", "agentId")
_TASK_TOOLS = ("Monitor", "Agent", "Bash", "Workflow")
_ESCAPES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
_STAYS = "A failed tool's output is still in this conversation, and Claude Code cannot hide it. Start a new one."
_NOT_STOPPED = "a failed tool's output may have reached the model. Run gatekeeper install again to add PostToolBatch."


class UnhiddenOutput:
    """It can only be kept from the model by sending no request that holds it. Use it inside the store's `atomic`.

    `agent` is the id of the sub-agent that the event in hand is from: each has a conversation of its own.
    """

    def __init__(self, session: LiveSession, agent: str | None) -> None:
        self._session = session
        self._state = session.store.state("hook/unhidden")
        self._agent = agent or ""

    def note_result(self, decision: Decision, result: Any, *, failed: bool) -> None:
        """Remember an error that had to be hidden, or the call behind a task that will report later."""
        if failed and decision.action != "allow":
            self._state[f"error {self._agent}"] = _refusal(decision)
        call = decision.call
        for key in _TASK_KEYS if isinstance(result, dict) and call.tool in _TASK_TOOLS else ():
            if isinstance(task := result.get(key), str):
                self._state[f"task {task}"] = [call.tool, call.arguments, call.agent, call.cwd]

    def reason_to_stop(self, unjudged: Iterable[tuple[ToolCall, Any]]) -> str | None:
        """A request is about to be sent. `unjudged` are its results that no hook finished with."""
        self._state["can stop"] = True
        for call, result in unjudged:
            self.note_result(self._session.preview_result(call, result), None, failed=True)
        return self._state.get(f"error {self._agent}")

    def reason_to_refuse(self, prompt: str) -> str | None:
        if reason := self._held_by(self._agent):
            return reason
        if _NOTIFICATION not in prompt:
            return None
        text = prompt[prompt.index(_NOTIFICATION) :]
        # Up to the last closing tag, since the output could hold one.
        found = re.search(r"<(?:event|result)>(.*)</(?:event|result)>", text, re.DOTALL)
        for call in self._calls_behind(text):
            decision = self._session.preview_result(call, _unescaped(found[1])) if found else None
            # The host's own words around the output must not count against a limit on size.
            if (decision is None or decision.action == "allow") and self._session.objects_to(call, _unescaped(text)):
                decision = self._session.preview_result(call, _unescaped(text))
            if decision is not None and decision.action != "allow":
                return f"{_refusal(decision)} The background task's report was dropped."
        return None

    def reason_not_to_wake(self, call: ToolCall) -> str | None:
        """A message to a sub-agent that was stopped would send its conversation to the model."""
        to = call.arguments.get("to") if call.tool == "SendMessage" and isinstance(call.arguments, dict) else None
        held = isinstance(to, str) and to and self._held_by(to.strip())
        return "that agent was stopped over a failed tool's output, so start a new one" if held else None

    def missed_stop(self) -> str | None:
        """At a prompt that goes on: a warning, once, if the settings lack the event at which the agent is stopped."""
        return _NOT_STOPPED if self._state.pop(f"error {self._agent}", None) else None

    def _held_by(self, agent: str) -> str | None:
        reason = self._state.get(f"error {agent}")
        return f"{reason} {_STAYS}" if reason and "can stop" in self._state else None

    def _calls_behind(self, text: str) -> list[ToolCall]:
        """A task that this session did not start may be any tool's."""
        calls, tasks = [], [self._state.get(f"task {each}") for each in re.findall(r"<task-id>([^<]*)<", text)]
        for tool, arguments, agent, cwd in filter(None, tasks):
            calls.append(ToolCall(tool, arguments, agent=agent, cwd=cwd))
        return calls if tasks and all(tasks) else calls + [ToolCall(tool) for tool in _TASK_TOOLS]


def _refusal(decision: Decision) -> str:
    if decision.action == "mutate":
        return f"Result withheld by policy gate '{decision.verdict.gate}', which would have rewritten it."
    return decision.refusal


def _unescaped(text: str) -> str:
    return re.sub("|".join(_ESCAPES), lambda found: _ESCAPES[found[0]], text)
