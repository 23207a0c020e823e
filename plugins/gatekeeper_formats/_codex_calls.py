"""Writing a thread's calls and results as the hook sees them, which is not quite as the model does."""

from dataclasses import replace
from typing import Any

from gatekeeper.plugin import NOT_RECORDED, ToolCall, ToolResult
from gatekeeper_formats._codex_runs import COMMAND, PATCH, Run
from gatekeeper_formats._codex_text import is_truncated, patch_in, printed_by, running_process, with_outcome
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._transcript import Transcript


class CallWriter:
    """The model's copy of a result has a header, comes in pieces, and may have been replaced by a hook."""

    def __init__(self, transcript: Transcript) -> None:
        self.calls: Recent[str | None, ToolCall] = Recent()
        self._transcript = transcript
        self._runs: Recent[str | None, Run] = Recent()
        self._postponed: dict[str | None, list[str]] = {}
        """Calls with no result yet, and what they have printed."""
        self._processes: Recent[str, str | None] = Recent()
        self._polls: Recent[str | None, str | None] = Recent()

    def call(self, call: ToolCall) -> None:
        call.coding_agent = "codex"
        self.calls.put(call.id, call)
        self._transcript.add(call)

    def take_poll(self, call_id: str | None, process: Any) -> bool:
        """Whether the process is a command's, whose result this continues."""
        if str(process) in self._processes:
            self._polls.put(call_id, self._processes[str(process)])
        return str(process) in self._processes

    def take_run(self, run: Run) -> bool:
        """Whether its call is known."""
        if run.id in self._postponed:
            self.answer(run.result(run.id))
        elif run.id in self.calls:
            self._runs.put(run.id, run)
        return run.id in self.calls or run.id in self._polls

    def take_output(self, result: ToolResult) -> None:
        result = with_outcome(result)
        printed, process = printed_by(result.result), running_process(result.result)
        if result.id in self._polls:
            if (command := self._polls.pop(result.id)) in self._postponed:
                self._postponed[command].append(str(result.result if printed is None else printed))
                if process is None:
                    self.answer(replace(result, id=command, result="".join(self._postponed[command])))
            return
        call, run = self.calls.get(result.id), self._runs.pop(result.id, None)
        if call and call.tool == COMMAND and process is not None:
            self._processes.put(process, result.id)
            if run is None:
                self._postponed[result.id] = [printed or ""]
                return
        self.finish(call, _own_result(result, printed, run), run)

    def finish(self, call: ToolCall | None, result: ToolResult, run: Run | None) -> None:
        was_applied = (run is not None and run.tool == PATCH) or result.status == "denied"
        if call and call.tool == COMMAND and was_applied and (patch := patch_in(call.arguments)):
            self.call(ToolCall(PATCH, {"input": patch}, f"{call.id}/patch", timestamp=result.timestamp))
            self._transcript.add(replace(result, id=f"{call.id}/patch"))
        self._transcript.add(result)

    def postpone(self, call_id: str | None) -> None:
        self._postponed[call_id] = []

    def answer(self, result: ToolResult) -> None:
        """Give a postponed call its result."""
        del self._postponed[result.id]
        self._transcript.add(result)

    def close(self) -> None:
        for call_id, printed in list(self._postponed.items()):
            self.answer(ToolResult("".join(printed) if printed else NOT_RECORDED, id=call_id))


def _own_result(result: ToolResult, printed: str | None, run: Run | None) -> ToolResult:
    # Where the model's copy is whole, or was cut short, it is what the hook was given.
    is_as_given = printed is not None and is_truncated(printed)
    if run is None or run.value is NOT_RECORDED or is_as_given or (run.tool == PATCH and result.error is False):
        return result if printed is None else replace(result, result=printed)
    return result if run.declined and result.status == "denied" else run.result(result.id)
