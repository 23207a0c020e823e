"""One agent run under one policy."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from threading import Lock
from time import time
from typing import Any, TypeVar, cast

from gatekeeper._engine.compiled import CompiledPolicy
from gatekeeper._engine.context import NO_HISTORY
from gatekeeper._engine.judgement import Judgement
from gatekeeper._engine.ledger import LaterVerdict, Ledger
from gatekeeper._engine.mode import SessionMode
from gatekeeper._engine.pipeline import decide
from gatekeeper._engine.store import MemoryStore, ScratchStore, Store, TwinStore
from gatekeeper._gate.answer import MissingEvidence
from gatekeeper._model.errors import GatekeeperError
from gatekeeper._model.events import NOT_RECORDED, Approval, Gap, Message, ToolCall, ToolResult, copy_of
from gatekeeper._model.sameness import same_value
from gatekeeper._model.values import parse_arguments
from gatekeeper._model.verdict import Provenance, Verdict

_T = TypeVar("_T")
_OPENING_LEDGERS = Lock()
_BLOCKED = {"action": "block"}


class Session:
    """Judges the calls of one agent run, and holds their state. Get one from `Policy.session`. Safe under threads."""

    __slots__ = ("_caller", "_ledgers", "_live", "_mode", "_plans", "_policy", "_unlisted", "id")

    def __init__(
        self,
        policy: CompiledPolicy,
        id: str,
        mode: SessionMode,
        store: Store | None = None,
        caller: dict[str, Any] | None = None,
    ) -> None:
        self.id = id
        self._caller = caller if policy.reads_caller else None
        self._policy = policy
        self._plans = policy.enforced
        self._mode = mode
        self._live = mode.live
        self._unlisted = 0
        # Most sessions under a stateless policy never need ledgers, and a replay has very many of them.
        needs_ledgers = store is not None or policy.keeps_history or mode.follow_results
        needs_ledgers = needs_ledgers or (mode.live and policy.needs_live_detail)
        self._ledgers = _Ledgers(policy, store or MemoryStore(), mode, id) if needs_ledgers else None

    def check(self, call: ToolCall) -> Verdict:
        """Decide on a call and, unless it is blocked, charge it to the session's budgets, in one atomic step."""
        if type(call.arguments) is not dict and call.arguments is not None:
            call = replace(call, arguments=parse_arguments(call.arguments))
        if self._caller is not None and call.caller is None:
            call = replace(call, caller=self._caller)
        ledgers = self._ledgers
        if ledgers is None and call.hides_calls:
            ledgers = self._open_ledgers()
        elif ledgers is None:
            plan = self._plans[call.tool] if call.coding_agent is None else self._plans.of(call)
            verdict = decide(plan.calls, call, NO_HISTORY, self._live)
            if verdict.action != "ask":
                self._unlisted += 1
                return verdict
            ledgers = self._open_ledgers()
        if self._live:
            call = with_live_detail(self._policy, call)
        if ledgers.observed is None:
            with ledgers.store.atomic():
                return ledgers.enforced.check(call)
        return _with_observed(*self._checked(ledgers, call))

    def preview(self, call: ToolCall) -> Verdict:
        """What `check` would say now. It changes nothing."""
        store = MemoryStore() if self._ledgers is None else self._ledgers.store
        with store.atomic():
            return Session(self._policy, self.id, self._mode, ScratchStore(store), self._caller).check(call)

    def record_message(self, message: Message) -> None:
        """Tell the session what the system, the user or the assistant said."""
        if self._ledgers is not None:
            self._ledgers.each(Ledger.message, message)

    def record_approval(self, approval: Approval) -> Verdict | None:
        """Answer an `ask`. A denial releases its charge. Edited arguments are judged again: obey that verdict."""
        if self._ledgers is None or not self._ledgers.each(Ledger.is_asking, approval.id)[0]:
            raise GatekeeperError("no call with this id is waiting for an approval")
        judged = self._later(Ledger.approval, approval)
        return None if judged is None else judged.verdict

    def record_result(self, result: ToolResult) -> Verdict:
        """Tell the session what a tool returned. Show the model the verdict's `result`, unless it is a block."""
        judged = self._later(Ledger.result, result)
        if judged is not None:
            return judged.verdict
        if self._plans.has_result_gates and result.status != "denied":
            reason = "the result answers no call that this session let through"
            return Verdict("block", Provenance("unmatched_result"), reason=reason, stage="result")
        shown = None if result.result is NOT_RECORDED else {"result": result.result}
        return Verdict("allow", Provenance("no_objection"), arguments=shown, stage="result")

    def _checked(self, ledgers: "_Ledgers", call: ToolCall) -> tuple[Judgement, Judgement | None]:
        return ledgers.each(Ledger.check, call)

    def _open_ledgers(self) -> "_Ledgers":
        with _OPENING_LEDGERS:
            if self._ledgers is None:
                ledgers = _Ledgers(self._policy, MemoryStore(), self._mode, self.id)
                ledgers.each(Ledger.skip, self._unlisted)
                self._ledgers = ledgers
            return self._ledgers

    def _later(self, step: Callable[[Ledger, Any], LaterVerdict | None], event: object) -> LaterVerdict | None:
        if self._ledgers is None:
            return None
        judged, observed = self._ledgers.each(step, event)
        if judged is not None and observed is not None:
            _with_observed(judged.verdict, observed.verdict)
        return judged


class CapturedSession(Session):
    """A session of a capture, where an approval or a result may answer a call that this policy judged otherwise."""

    __slots__ = ()

    def judge(self, call: ToolCall) -> Judgement:
        return cast("Judgement", self.check(call))

    def is_asking(self, call_id: str | None) -> bool:
        return self._ledgers is not None and self._ledgers.enforced.is_asking(call_id)

    def awaits(self, call_id: str | None) -> bool:
        """Whether a result with this id would answer a call. Exact only with `follow_results`."""
        return self._ledgers is not None and self._ledgers.enforced.awaits(call_id)

    def resume(self, calls: int) -> None:
        """Go on counting after `calls` calls whose state has been freed."""
        self._unlisted = calls
        if self._ledgers is not None:
            self._ledgers.each(Ledger.skip, calls)

    def follow(self, event: ToolResult | Approval | Message | Gap) -> LaterVerdict | None:
        """Take in an event other than a call. A result or an edit gets a verdict."""
        return self._later(_STEPS[type(event)], event)


class EnforcedSession(Session):
    """A live session, in a host that may run something else than was decided. Use it inside its store's `atomic`."""

    __slots__ = ()

    def reserve(self, call: ToolCall | None) -> None:
        """With a call, its shared keys are locked from here on."""
        self._open_ledgers().each(Ledger.reserve, call)

    def _checked(self, ledgers: "_Ledgers", call: ToolCall) -> tuple[Judgement, Judgement | None]:
        assert ledgers.observed is not None
        verdict = ledgers.enforced.check(call)
        # As a replay of the recording knows, a call that is blocked here will have no result there either.
        return verdict, ledgers.observed.check(replace(call, verdict=_BLOCKED) if verdict.action == "block" else call)

    def _later(self, step: Callable[[Ledger, Any], LaterVerdict | None], event: object) -> LaterVerdict | None:
        if self._policy.shares:
            self.reserve(None)
        return super()._later(step, event)

    def number_of(self, call_id: str | None) -> int | None:
        return self._open_ledgers().enforced.number_of(call_id)

    def charge_as_run(self, call: ToolCall, number: int | None) -> None:
        self._open_ledgers().enforced.charge_as_run(call, number)

    def preview_result(self, call: ToolCall, result: Any) -> Verdict:
        return self._open_ledgers().enforced.judge_result(call, ToolResult(result))


_STEPS: dict[type, Callable[[Ledger, Any], LaterVerdict | None]] = {
    ToolResult: Ledger.result,
    Approval: Ledger.approval,
    Message: Ledger.message,
    Gap: Ledger.gap,
}


def with_live_detail(policy: CompiledPolicy, call: ToolCall) -> ToolCall:
    """The call with its time and whatever the gates look up on this machine, as a recording must hold it."""
    if call.timestamp is None:
        call = copy_of(call)
        call.timestamp = time()
    plan = policy.every_gate.of(call) if policy.annotators else None
    for gate in (*plan.calls.gates, *plan.results.gates) if plan else ():
        if gate.annotates:
            # A call that cannot be annotated is one that the gate's own `check` will stop.
            with suppress(MissingEvidence):
                call = gate.annotated(call)
    return call


class _Ledgers:
    """The ledger of what is enforced and, if some gates only observe, one of what would have happened."""

    __slots__ = ("enforced", "observed", "store")

    def __init__(self, policy: CompiledPolicy, store: Store, mode: SessionMode, session: str) -> None:
        self.store = store
        self.enforced = Ledger(policy.enforced, store, mode, session)
        self.observed = None
        if policy.observed is not None:
            # An observing gate keeps its usual state, so that enforcing it later refills nothing.
            observers = {gate.owner for gate in policy.gates} - {gate.owner for gate in policy.enforced.gates}
            self.observed = Ledger(
                policy.observed, TwinStore(store, "observed", observers), mode._replace(shadow=True), session
            )

    def each(self, step: Callable[[Ledger, Any], _T], event: object) -> tuple[_T, _T | None]:
        with self.store.atomic():
            return step(self.enforced, event), None if self.observed is None else step(self.observed, event)


def _with_observed(verdict: Judgement, observed: Judgement | None) -> Judgement:
    if observed is not None:
        verdict.with_observers = observed
        same_outcome = (observed.action, observed.gate) == (verdict.action, verdict.gate)
        if not (same_outcome and same_value(observed.arguments, verdict.arguments)):
            verdict.observed = observed
    return verdict
