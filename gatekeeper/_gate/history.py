"""How a stateful gate hears of what happened earlier in its session."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from gatekeeper._gate.context import Context, State
from gatekeeper._model.events import NOT_RECORDED, Gap, Message, ToolCall


class PastCall(NamedTuple):
    """A call that has been judged, with its final arguments."""

    number: int
    """Its index in the session, from 1."""
    call: ToolCall
    certain: bool = True
    """False if the verdict or the gate's `when` was unknown, so that the call may or may not count."""
    context: Context | None = None
    """For a gate that has `formulas` or `shares`."""


class Outcome(NamedTuple):
    """What came of a call, as the model would have seen it."""

    status: Literal["executed", "failed", "unknown"]
    result: Any = NOT_RECORDED
    masked: bool = False
    """Parts of the result are hidden in the capture."""
    withheld: bool = False
    """A result gate kept it from the model; `result` is then None."""


_HOOKS = {"calls": "on_call", "results": "on_result", "blocks": "on_block", "messages": "on_message"}


class HistoryReader:
    """Hooks for keeping state. A hook that raises `MissingEvidence` is followed by `on_gap`.

    Any other exception leaves the state in doubt, so the gate blocks from then on in that session.
    """

    reads_results: ClassVar[bool] = True
    """False if `on_result` looks only at the status, which no result gate changes."""
    defers: ClassVar[bool] = False
    """True if a replay may put its hooks off until its state is read. They then use none of the common settings."""

    @property
    def history(self) -> frozenset[str]:
        """Which of `calls`, `results`, `blocks` and `messages` it reads; by default, those whose hook it overrides."""
        mine = type(self)
        return frozenset(kind for kind, hook in _HOOKS.items() if getattr(mine, hook) != getattr(HistoryReader, hook))

    @property
    def watches(self) -> Sequence[str] | None:
        """Globs for the tools whose calls it hears of. With None, it hears of the calls that it applies to."""
        return None

    def on_call(self, past: PastCall, state: State) -> None:
        """A call was let through, or is waiting for approval: charge it."""

    def on_denial(self, past: PastCall, state: State) -> None:
        """A call given to `on_call` will not run as it was: undo the charge."""

    def on_result(self, past: PastCall, outcome: Outcome, state: State) -> None:
        """A call's outcome has reached the model. An `unknown` one may be followed by the real one."""

    def on_block(self, past: PastCall, state: State) -> None:
        """A call was blocked."""

    def on_message(self, message: Message, state: State) -> None:
        """The system, the user or the assistant said something."""

    def on_gap(self, gap: Gap, state: State) -> None:
        """Records were lost. Unless this is overridden, the gate answers `unknown` from then on."""
        raise NotImplementedError

    def on_shared_gap(self, gap: Gap, context: Context) -> None:
        """For a gate that `shares`, this takes the place of `on_gap`."""
        raise NotImplementedError
