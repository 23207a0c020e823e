"""Calls that the server does not finish at once: it asks the client for more, or it starts a task."""

from dataclasses import dataclass
from typing import Any

from gatekeeper._engine.plan import Plans
from gatekeeper._hosts.mcp.results import ToolAnswer
from gatekeeper._hosts.mcp.tools import Tools
from gatekeeper._hosts.mcp.wire import Json, digest, mapping
from gatekeeper._live.decision import Decision
from gatekeeper._live.live_session import LiveSession

_MOST_PAUSED_CALLS = 1000
_UNMATCHED = "Result withheld by Gatekeeper: it is not the result of a call that this session let through."


class PausedCalls:
    """Calls that the server answered with `input_required`. Each such answer lets one retry through uncharged."""

    def __init__(self) -> None:
        self._paused: list[tuple[bytes, Decision]] = []

    def pause(self, decision: Decision, state: Any) -> None:
        self._paused.append((digest(decision.call.tool, decision.call.arguments, state), decision))
        # A client need not retry. The retry of a forgotten call is judged as a new one.
        del self._paused[:-_MOST_PAUSED_CALLS]

    def resume(self, tool: str, arguments: Json, params: Json) -> Decision | None:
        """The decision on the call that this request continues."""
        state = params.get("requestState")
        if state is None and params.get("inputResponses") is None:
            return None
        wanted = digest(tool, arguments, state)
        position = next((position for position, (key, _) in enumerate(self._paused) if key == wanted), None)
        return None if position is None else self._paused.pop(position)[1]


@dataclass
class _Task:
    decision: Decision
    """On the call, and once a result has come, on that."""
    judged: bytes | None = None


class Tasks:
    """Gates the results of tasks. One can be fetched many times, and is judged and recorded the first time."""

    def __init__(self, session: LiveSession, plans: Plans, tools: Tools) -> None:
        self._session = session
        self._tools = tools
        self._tasks: dict[str, _Task] = {}
        self._reads_results = plans.has_result_gates or any(
            "results" in listener.history for listener in plans.listeners.values()
        )

    def start(self, decision: Decision, result: Json) -> bool:
        """Whether this answer to a call is a task: nested under 2025-11-25, and flat under 2026-07-28."""
        task = result if result.get("resultType") == "task" else mapping(result.get("task"))
        if not isinstance(task_id := task.get("taskId"), str):
            return False
        self._tasks[task_id] = _Task(decision)
        return True

    def gate(self, task_id: Any, holder: Json) -> Json:
        """What the client gets of a message or a task that holds a result or an error."""
        answer = ToolAnswer(holder)
        task = self._tasks.get(task_id) if isinstance(task_id, str) else None
        judged = digest(answer.seen, answer.failed)
        if task is None or task.judged not in (None, judged):
            return answer.withheld(_UNMATCHED) if self._reads_results else holder
        if task.judged is None:
            task.decision = self._session.finish(task.decision.call, answer.seen, error=answer.failed)
            task.judged = judged
        return answer.decided(task.decision, self._tools)

    def gate_state(self, state: Any, task_id: Any = None) -> Any:
        """A task's state, with the result that it may hold gated. The very same object if nothing changes."""
        if mapping(state).get("result") is None and mapping(state).get("error") is None:
            return state
        gated = self.gate(state.get("taskId") if task_id is None else task_id, state)
        # A refusal is a result, which only a completed task has.
        return gated | {"status": "completed"} if gated is not state and "result" in gated else gated
