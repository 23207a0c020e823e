"""Holding the middleware between an adapter and a tool to the one call that was judged."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from gatekeeper._live.conversation import CallInFlight
from gatekeeper._live.plain import plain_arguments
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.sameness import same_value


class UnjudgedRun(GatekeeperError):
    """A tool was about to run in a way that the policy had not judged."""


class SingleRun:
    """Lets a judged call run once, with the `arguments` that the adapter hands on. `hint` mends the set-up."""

    def __init__(self, flight: CallInFlight, arguments: Any, hint: str) -> None:
        self._flight = flight
        self._tool = flight.decision.call.tool
        self._arguments = plain_arguments(arguments)
        self._hint = hint
        self.has_run = False
        self._refusal: UnjudgedRun | None = None

    def is_for(self, tool: str, arguments: Any) -> bool:
        return tool == self._tool and same_value(plain_arguments(arguments), self._arguments)

    def admit(self, tool: str, arguments: Any) -> None:
        """Call this just before the tool. Raises `UnjudgedRun`."""
        if self._refusal is None and (self.has_run or not self.is_for(tool, arguments)):
            what = f"tried to run {self._tool} again" if self.has_run else f"changed a call of {self._tool}"
            self._refusal = UnjudgedRun(f"middleware {what} after the policy had judged it", hint=self._hint)
            if not self.has_run:
                self._flight.conversation.off_loop.start(self._flight.withdraw, "it was changed")
        if self._refusal is not None:
            raise self._refusal
        self.has_run = True

    @contextmanager
    def enforced(self) -> Iterator[None]:
        """Around the other middleware, which may swallow the refusal as it would a tool's failure."""
        try:
            yield
        except Exception:
            if self._refusal is None:
                raise
        if self._refusal is not None:
            raise self._refusal
