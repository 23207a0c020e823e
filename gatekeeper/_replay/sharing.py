"""What a walk keeps for policies whose budgets all sessions share."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.store import MemoryStore, SharedMemory
from gatekeeper._model.events import ToolCall
from gatekeeper._model.values import to_seconds


class Sharing:
    """Each policy's shared state, and how far a change in one session has reached into others."""

    def __init__(self, policies: Sequence[CompiledPolicy | None]) -> None:
        self._memories = [SharedMemory() for _ in policies]
        self._gates = [gate for policy in policies if policy for gate in policy.gates if gate.parts.shares]
        self._used: set[tuple[str, str | None]] = set()
        for memory in self._memories:
            memory.now, memory.used = -inf, self._used
        self._start: float | None = None
        self.in_first_window: Counter[str] = Counter()
        """By gate: the calls that came so early that what was spent before the capture would have counted."""
        self._unsettled_keys: set[tuple[str, str | None]] = set()
        self._unsettled_sessions: set[str] = set()

    def store(self, side: int) -> MemoryStore:
        return MemoryStore(self._memories[side])

    def arrive(self, call: ToolCall) -> None:
        self._used.clear()
        if (time := to_seconds(call.timestamp)) is None:
            return
        self._start = time if self._start is None else self._start
        for memory in self._memories:
            memory.now = time
        early = (gate for gate in self._gates if time - self._start < gate.parts.shares and call.tool in gate.tools)
        self.in_first_window.update({gate.id for gate in early})

    def follows_divergence(self, session: str, *, diverges: bool) -> bool:
        """For the step just taken: whether a change elsewhere may have borne on it, by way of a shared key."""
        if not self._unsettled_keys.isdisjoint(self._used):
            self._unsettled_sessions.add(session)
        follows = session in self._unsettled_sessions
        if follows or diverges:
            self._unsettled_sessions.add(session)
            self._unsettled_keys |= self._used
        self._used.clear()
        return follows
