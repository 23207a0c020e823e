"""The base of gates whose globs may start at `${root}`, the session's first working folder."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gatekeeper.plugin import ArgumentGate, Context, Gap, PastCall, State, ToolCall


@dataclass(kw_only=True)
class RootedGate(ArgumentGate):
    def all_globs(self) -> Iterable[str]:
        raise NotImplementedError

    @property
    def history(self) -> frozenset[str]:
        # Without `${root}` the gate keeps no state, so a hook need not open the store.
        return frozenset(("calls", "blocks") if any("${root}" in glob for glob in self.all_globs()) else ())

    @property
    def watches(self) -> Sequence[str]:
        return ("*",)

    def prepare(self) -> None:
        super().prepare()
        self._uses_root = bool(self.history)

    def on_call(self, past: PastCall, state: State) -> None:
        if past.call.cwd and "root" not in state:
            state["root"] = past.call.cwd

    def on_block(self, past: PastCall, state: State) -> None:
        self.on_call(past, state)

    def on_gap(self, gap: Gap, state: State) -> None:
        if "root" not in state and gap.calls != 0:
            state["root"] = None  # The first call may be among those lost.

    def root(self, call: ToolCall, context: Context) -> str | None:
        return context.state.get("root", call.cwd) if self._uses_root else None
