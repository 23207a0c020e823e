"""One of Codex's threads: the model's items, its usage, and what ran."""

from collections.abc import Iterator
from typing import Any

from gatekeeper.plugin import Gap, Message, ToolCall, ToolResult, Turn, Unsupported
from gatekeeper_formats._codex_calls import CallWriter
from gatekeeper_formats._codex_code_mode import CodeMode
from gatekeeper_formats._codex_runs import Run
from gatekeeper_formats._codex_script import is_poll
from gatekeeper_formats._codex_text import HOST, cwd_in
from gatekeeper_formats._items import is_from_model, item_steps, kind_of
from gatekeeper_formats._steps import Step, each, mapping, text_of, tokens
from gatekeeper_formats._transcript import Output, Transcript
from gatekeeper_formats._unread import accounted


class CodexThread(Transcript):
    """Usage is logged after a reply, so its `Turn` waits for the next one."""

    def __init__(self, output: Output, session: str, thread_id: str, *, is_copy: bool = False) -> None:
        super().__init__(output, session)
        self.id = thread_id
        self.writer = CallWriter(self)
        self.code_mode = CodeMode(self, self.writer, runs_are_logged=not is_copy)
        self._replying = False
        self._pending: Turn | None = None
        self._total: Any = None

    def start_turn(self, name: str | None = None) -> None:
        # The threads of one session must not seem to share a turn.
        super().start_turn(None if self.id == self.session else f"{self.id}:{self._turns + 1}")

    def item(self, item: Any) -> None:
        if kind_of(item) in ("ghost_snapshot", "additional_tools"):
            return
        if is_from_model(item) and not self._replying:
            self._end_turn()
            self.start_turn()
            self._pending = Turn(timestamp=self.timestamp)
        self._replying = is_from_model(item)
        for step in each([item], self._steps, "an item"):
            if isinstance(step, ToolCall):
                self._take_call(step, item)
            elif not isinstance(step, ToolResult):
                self.add(step)
            elif not self.code_mode.take_output(step.id, item.get("output")):
                self.writer.take_output(step)

    def run(self, run: Run, item: dict[str, Any], *, is_item: bool) -> None:
        """An item stands for a call by itself. The event of older versions only ends one that is logged apart."""
        is_placed = self.writer.take_run(run) or self.code_mode.take_run(run)
        if not is_placed and is_item:
            self.code_mode.write_run(run)
        elif not is_placed:
            self.extend([Unsupported(f"{item['type']} with no call of its own"), Gap(calls=1)])
        self.extend(accounted(item))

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
        self.code_mode.end_scripts()
        self.writer.close()
        self._end_turn()

    def _end_turn(self) -> None:
        self.flush()
        if self._pending:
            self.add(self._pending)
        self._pending = None

    def _take_call(self, call: ToolCall, item: dict[str, Any]) -> None:
        process = mapping(call.arguments).get("session_id")
        if self.code_mode.take_call(call) or (
            is_poll(call.tool, call.arguments) and self.writer.take_poll(call.id, process)
        ):
            self.extend(accounted(item))
        else:
            self.writer.call(call)

    def _steps(self, item: dict[str, Any]) -> Iterator[Step]:
        if item.get("type") == "agent_message":
            yield Message("user", text_of(item.get("content")), source="agent")
        elif kind_of(item) == "message" and item.get("role") == "user":
            yield from self._user_messages(item.get("content"))
        else:
            yield from item_steps(item)

    def _user_messages(self, content: Any) -> Iterator[Step]:
        texts = list(filter(None, map(text_of, content if isinstance(content, list) else [content])))
        injected = [text for text in texts if HOST.author_of(text) == "host"]
        typed = [text for text in texts if text not in injected]
        if injected:
            self.cwd = next(filter(None, map(cwd_in, injected)), self.cwd)
            yield Message("user", "\n".join(injected), source="host")
        if typed or not injected:
            yield Message("user", "\n".join(typed) or None, source="agent" if self.agent else "human")
