"""One call of a guarded function, from its Python arguments to its result.

A rewrite that the function cannot take blocks the call. `SystemExit` and `KeyboardInterrupt` pass the result gates
unread.
"""

from collections.abc import Iterable
from contextlib import suppress
from threading import Lock
from typing import Any

from gatekeeper._live.asking import Reply
from gatekeeper._live.binding import Binding
from gatekeeper._live.decision import Decision, failure_verdict
from gatekeeper._live.live_session import LiveSession
from gatekeeper._live.plain import failure_text
from gatekeeper._live.unnamed import UnnamedValues
from gatekeeper._model.events import ToolCall

MOST_ASKS = 8
NEVER_APPROVED = f"it was edited {MOST_ASKS} times and never approved as it stood"
UNFIT = "the tool cannot take the changed arguments"


class GuardedCall:
    def __init__(
        self,
        session: LiveSession,
        binding: Binding,
        unnamed: UnnamedValues,
        call: ToolCall,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self.session = session
        self._binding = binding
        self._judged, self._ignored = binding.named(args, kwargs)
        self._call: tuple[Iterable[Any], dict[str, Any]] = args, kwargs
        self._asks, self._answering = 0, Lock()
        call.arguments, problem = self._judged, unnamed.problem(self._judged)
        self.decision = (
            session.check(call) if problem is None else session.told(Decision(call, failure_verdict(problem)))
        )

    def is_asking(self) -> bool:
        return self.decision.action == "ask"

    def answer(self, reply: Reply) -> None:
        self._asks += 1
        edited = None if reply.arguments is None else self._binding.with_defaults(reply.arguments)
        if reply.approved and not self._takes(self.decision.arguments if edited is None else edited):
            reply = Reply(False, why=UNFIT)
        with self._answering:
            self.decision = self.session.answer(self.decision, reply.approved, arguments=edited, why=reply.why)
        if self.is_asking() and self._asks == MOST_ASKS:
            self._withdraw(NEVER_APPROVED)

    def cancel(self) -> None:
        # After any answer that another thread is still giving.
        with self._answering:
            self._withdraw("it was cancelled")

    @property
    def is_changed(self) -> bool:
        return bool(self._asks) or self.decision.arguments is not self._judged

    def may_start(self) -> bool:
        if self.decision.proceeds and self.is_changed and not self._takes(self.decision.arguments):
            self._withdraw(UNFIT)
        return self.decision.proceeds

    def start(self) -> Any:
        args, kwargs = self._call
        return self._binding.function(*args, **kwargs)

    def finish(self, outcome: Any, failed: bool) -> Decision:
        return self.session.finish(self.decision.call, failure_text(outcome) if failed else outcome, error=failed)

    def _takes(self, arguments: Any) -> bool:
        """Make the Python call from these arguments, if the function can take them."""
        with suppress(TypeError):
            self._call = self._binding.call_of(arguments, self._ignored)
            return True
        return False

    def _withdraw(self, why: str) -> None:
        self.decision = self.session.withdraw(self.decision, why)
