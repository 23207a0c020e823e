"""Telling of each verdict once it stands: to the logger, to OpenTelemetry and to the application."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from dataclasses import dataclass
from inspect import iscoroutinefunction
from typing import Any, TypeAlias

from gatekeeper._engine.policy import Policy, compiled_of
from gatekeeper._live import telemetry
from gatekeeper._live.decision import Decision
from gatekeeper._live.plain import plain_arguments
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.verdict import Verdict

LOGGER = logging.getLogger("gatekeeper")
LOGGER.addHandler(logging.NullHandler())

Observer: TypeAlias = Callable[[Decision, str], object]
"""It is given a decision and its session's id."""

_LONGEST_NAME = 128
_HELD: ContextVar[list[tuple["Observers", Decision, str]] | None] = ContextVar("gatekeeper verdicts", default=None)


@dataclass(frozen=True)
class VerdictNotice:
    """A verdict on a call or on its result. It is a copy, so changing it changes nothing."""

    tool: str
    arguments: Any
    """The call's, as JSON and before any rewrite."""
    session: str
    id: str | None
    verdict: Verdict


VerdictCallback: TypeAlias = Callable[[VerdictNotice], object]


def callback_observers(callback: VerdictCallback | None) -> list[Observer]:
    if callback is None:
        return []
    if not callable(callback) or iscoroutinefunction(callback):
        raise GatekeeperError("`on_verdict` must be a plain function that takes the notice")

    def notify(decision: Decision, session: str) -> None:
        call = decision.call
        callback(
            VerdictNotice(call.tool, plain_arguments(call.arguments), session, call.id, deepcopy(decision.verdict))
        )

    return [notify]


class HeldVerdicts:
    """Around a step. Its verdicts are told after it, outside its locks, and not at all if it fails and is undone."""

    __slots__ = ("_held", "_start", "_token")

    def __enter__(self) -> None:
        outer = _HELD.get()
        self._held = [] if outer is None else outer
        self._token, self._start = _HELD.set(self._held) if outer is None else None, len(self._held)

    def __exit__(self, failure: object, *_: object) -> None:
        if failure is not None:
            del self._held[self._start :]
        if self._token is not None:
            _HELD.reset(self._token)
            for observers, decision, session in self._held:
                observers.tell(decision, session)


class Observers:
    """Of one policy's verdicts. Whatever an observer raises is logged, and changes nothing."""

    holding = HeldVerdicts

    def __init__(self, policy: Policy, others: Sequence[Observer] = ()) -> None:
        self._policy, self._plans, self._others = policy, compiled_of(policy).every_gate, tuple(others)
        self._named_tools = {name.casefold() for gate in self._plans.gates for name in gate.tools.written}

    def trace_id(self) -> str | None:
        with suppress(Exception):
            return telemetry.current_trace_id()
        return None

    def tell(self, decision: Decision, session: str) -> None:
        if (held := _HELD.get()) is not None:
            held.append((self, decision, session))
            return
        if decision.is_told or (decision.verdict.stage == "result" and self._is_formality(decision)):
            return
        decision.is_told = True
        for observer in (self._log, self._trace, *self._others):
            try:
                observer(decision, session)
            except (Exception, SystemExit) as failure:
                with suppress(Exception):
                    # Not its message, which may quote a value.
                    LOGGER.warning("an observer of verdicts raised %s", type(failure).__name__)

    def _is_formality(self, decision: Decision) -> bool:
        """A result that no gate looks at has had no verdict."""
        return decision.action == "allow" and not self._plans.of(decision.call).results.gates

    def _log(self, decision: Decision, session: str) -> None:
        verdict = decision.verdict
        level = logging.WARNING if verdict.error else logging.DEBUG if verdict.action == "allow" else logging.INFO
        if LOGGER.isEnabledFor(level):
            about = verdict.action, verdict.stage, _short(decision.call.tool), _short(session), verdict.gate
            LOGGER.log(
                level, "%s: %s of %r in session %r, gate %r: %r", *about, verdict.reason, extra=self._whole(decision)
            )

    def _trace(self, decision: Decision, session: str) -> None:
        if telemetry.is_loaded():
            attributes = self._bounded(decision)
            try:
                telemetry.count(attributes)
            finally:
                telemetry.add_event(self._whole(decision))

    def _bounded(self, decision: Decision) -> dict[str, Any]:
        """Attributes with few values. A model can make up any number of tools, so only the policy's are named."""
        verdict, tool = decision.verdict, _short(decision.call.tool)
        attributes = {
            "gatekeeper.action": verdict.action,
            "gatekeeper.stage": verdict.stage,
            "gatekeeper.gate": verdict.gate,
            "gatekeeper.error": verdict.error,
            "gatekeeper.tool": tool.casefold() if tool.casefold() in self._named_tools else None,
            "gatekeeper.policy.name": self._policy.name,
            "gatekeeper.observed.action": verdict.observed and verdict.observed.action,
            "gatekeeper.observed.gate": verdict.observed and verdict.observed.gate,
        }
        return {name: value for name, value in attributes.items() if value is not None}

    def _whole(self, decision: Decision) -> dict[str, Any]:
        return self._bounded(decision) | {
            "gatekeeper.tool": _short(decision.call.tool),
            "gatekeeper.rule": decision.verdict.provenance.rule,
            "gatekeeper.reason": decision.verdict.reason,
            "gatekeeper.policy.fingerprint": self._policy.fingerprint,
        }


def _short(name: object) -> str:
    return str(name)[:_LONGEST_NAME]
