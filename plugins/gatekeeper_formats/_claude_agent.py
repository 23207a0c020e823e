"""One agent's side of a Claude Code session."""

from collections import deque

from gatekeeper.plugin import Approval, ToolCall, ToolResult, Turn
from gatekeeper_formats._claude_folder import folder_after, may_move
from gatekeeper_formats._claude_values import place_path
from gatekeeper_formats._recent import Recent
from gatekeeper_formats._transcript import Output, Transcript


class ClaudeAgent(Transcript):
    """The main agent, or the sub-agent with an `id`. A reply spans lines, so its `Turn` waits for the last of them.

    A reply's calls are logged before any runs, so those after a `cd` wait for its result, which shows their folder.
    """

    def __init__(self, output: Output, session: str, id: str | None) -> None:
        super().__init__(output, session)
        self.id = id
        self.open_calls: Recent[str | None, ToolCall] = Recent()
        self._reply: str | None = None
        self._pending: Turn | None = None
        self._calls: set[str] = set()
        self._moving: ToolCall | None = None
        self._behind: deque[ToolCall] = deque()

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

    def propose(self, call: ToolCall) -> None:
        call.timestamp = self.timestamp
        self.open_calls.put(call.id, call)
        self._behind.append(call)
        self._start_calls()

    def answer(self, result: ToolResult, *, shows_folder: bool, turned_down: bool = False) -> None:
        call = self.open_calls.pop(result.id, None)
        if call is None or any(each.id == result.id for each in self._behind):
            self.flush()
        if turned_down and call is not None:
            self._output.append(Approval(False, id=call.id, session=self.session, timestamp=self.timestamp))
        self.add(result)
        if call is not None and self.id is None and not shows_folder:
            self.cwd = folder_after(call, result, self.cwd)
        if call is self._moving:
            self._moving = None
            self._start_calls()

    def flush(self) -> None:
        while self._behind:
            self._moving = None
            self._start_calls()
        self._moving = None
        super().flush()

    def close(self) -> None:
        self.flush()
        if self._pending:
            self.add(self._pending)
        self._pending = None

    def _start_calls(self) -> None:
        while self._behind and self._moving is None:
            call = self._behind.popleft()
            place_path(call, self.cwd)
            self.add(call)
            self._moving = call if self.id is None and may_move(call) else None
