"""A thread's scripts, each given as the calls that the hook saw it make."""

from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from itertools import groupby
from typing import Any, NamedTuple

from gatekeeper.plugin import ToolCall, ToolResult, to_seconds
from gatekeeper_formats._codex_calls import CallWriter
from gatekeeper_formats._codex_runs import COMMAND, Run
from gatekeeper_formats._codex_script import InnerCall, Script
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._steps import mapping
from gatekeeper_formats._transcript import Transcript


class _Unfinished(NamedTuple):
    """A command with no run when its script ended. If it was still going, the run comes later."""

    command: Any
    since: float
    until: float


class CodeMode:
    """The log does not say which script a run belongs to, so runs wait here until a script ends."""

    def __init__(self, transcript: Transcript, writer: CallWriter, *, runs_are_logged: bool) -> None:
        self._transcript, self._writer, self._runs_are_logged = transcript, writer, runs_are_logged
        self._open: dict[Script, ToolCall] = {}
        self._answered_by: Recent[str | None, Script | None] = Recent()
        self._runs: list[Run] = []
        self._unfinished: Recent[str | None, _Unfinished] = Recent()

    def take_call(self, call: ToolCall) -> bool:
        """Whether it is a script or a wait for one. No hook sees either."""
        arguments = mapping(call.arguments)
        if call.tool == "exec" and list(arguments) == ["input"] and isinstance(arguments["input"], str):
            script = Script(arguments["input"], runs_are_logged=self._runs_are_logged)
            self._open[script] = replace(call, timestamp=self._transcript.timestamp)
            self._answered_by.put(call.id, script)
        elif call.tool == "wait" and "cell_id" in arguments and self._answered_by:
            self._answered_by.put(call.id, next((s for s in self._open if s.cell == str(arguments["cell_id"])), None))
        else:
            self._answered_by.pop(call.id, None)
            return False
        return True

    def take_output(self, call_id: str | None, output: Any) -> bool:
        """Whether it answers a script or a wait."""
        script = self._answered_by.get(call_id)
        if script is not None and script in self._open and script.take_output(output):
            self._end(script)
        return call_id in self._answered_by

    def take_run(self, run: Run) -> bool:
        """Whether it may be a script's."""
        if (call_id := self._finished_by(run)) is not None:
            del self._unfinished[call_id]
            self._writer.answer(run.result(call_id))
        elif self._open:
            self._runs.append(run)
        elif self._answered_by:
            self.write_run(run)
        return bool(self._answered_by)

    def write_run(self, run: Run) -> None:
        """As a call, for one that nothing else in the log describes."""
        self._write([InnerCall(run.tool, run.arguments, None, run)], ToolCall("", id=run.id))

    def end_scripts(self, which: Callable[[Script], bool] = bool) -> None:
        """For those whose end the log does not show."""
        for script in list(filter(which, self._open)):
            self._end(script)

    def _finished_by(self, run: Run) -> str | None:
        commands = list(self._unfinished.items()) if run.tool == COMMAND else []
        if run.started is not None:
            commands = [(key, each) for key, each in commands if each.since <= run.started <= each.until]
        same = [key for key, each in commands if each.command == mapping(run.arguments).get("cmd")]
        if run.started is None:
            return same[0] if same and not self._open else None
        # A hook may have rewritten it, unless it is another script's.
        return next(iter(same or [key for key, _ in commands if not any(s.surely_made(run) for s in self._open)]), None)

    def _end(self, script: Script) -> None:
        wrapper = self._open.pop(script)
        are_own = [self._is_own(script, run) for run in self._runs]
        calls, hides_calls = script.calls([run for run, is_own in zip(self._runs, are_own, strict=True) if is_own])
        self._runs = [run for run, is_own in zip(self._runs, are_own, strict=True) if not is_own]
        if hides_calls:
            self._writer.call(replace(wrapper, hides_calls=True))
        self._write(calls, wrapper)

    def _is_own(self, script: Script, run: Run) -> bool:
        if not self._open or script.surely_made(run):
            return True
        return script.could_make(run) and not any(other.surely_made(run) for other in self._open)

    def _write(self, calls: list[InnerCall], wrapper: ToolCall) -> None:
        """A script can act on a result, so each batch is a turn."""
        time, now = wrapper.timestamp, to_seconds(self._transcript.timestamp) or 0
        for _, batch in groupby(enumerate(calls, 1), lambda each: -each[0] if each[1].batch is None else each[1].batch):
            self._transcript.start_turn()
            written = []
            for number, (tool, arguments, _, run, result) in batch:
                if run and run.started:
                    time = datetime.fromtimestamp(run.started, UTC).isoformat(timespec="milliseconds")
                call = ToolCall(tool, arguments, (run and run.id) or f"{wrapper.id}/{number}", timestamp=time)
                self._writer.call(call)
                written.append((call, run, run.result(call.id) if run else result))
            for call, run, result in written:
                self._finish(call, run, result, _Unfinished(None, to_seconds(wrapper.timestamp) or 0, now))

    def _finish(self, call: ToolCall, run: Run | None, result: ToolResult | None, span: _Unfinished) -> None:
        if result is not None:
            self._writer.finish(call, replace(result, id=call.id, timestamp=call.timestamp), run)
            return
        self._writer.postpone(call.id)
        if call.tool == COMMAND:
            self._unfinished.put(call.id, span._replace(command=mapping(call.arguments).get("cmd")))
