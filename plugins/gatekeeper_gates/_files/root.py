"""The base of gates whose globs may start at `${root}`, the session's first working folder."""

from collections.abc import Iterable, Sequence

from gatekeeper.plugin import ArgumentGate, Context, Gap, PastCall, State, ToolCall


class RootedGate(ArgumentGate):
    def all_globs(self) -> Iterable[str]:
        raise NotImplementedError

    def forbidding_globs(self) -> Iterable[str]:
        return self.all_globs()

    @property
    def is_rooted(self) -> bool:
        return any("${root}" in glob for glob in self.all_globs()) or any(map(_is_relative, self.forbidding_globs()))

    @property
    def history(self) -> frozenset[str]:
        # Without a glob that starts at the root the gate keeps no state, so a hook need not open the store.
        return frozenset(("calls", "blocks") if self.is_rooted else ())

    @property
    def watches(self) -> Sequence[str]:
        return ("*",)

    def prepare(self) -> None:
        super().prepare()
        self._uses_root = self.is_rooted

    def on_call(self, past: PastCall, state: State) -> None:
        if self._uses_root and past.call.cwd and "root" not in state:
            state["root"] = past.call.cwd

    def on_block(self, past: PastCall, state: State) -> None:
        self.on_call(past, state)

    def on_gap(self, gap: Gap, state: State) -> None:
        if self._uses_root and "root" not in state and gap.calls != 0:
            state["root"] = None  # The first call may be among those lost.

    def root(self, call: ToolCall, context: Context) -> str | None:
        return context.state.get("root", call.cwd) if self._uses_root else None


def _is_relative(glob: str) -> bool:
    return not glob.startswith(("!", "**", "/", "\\", "~")) and glob[1:2] != ":" and ("/" in glob or "\\" in glob)
